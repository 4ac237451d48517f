//! The native half of the npm package. `node/src/addon.js` is its only caller and gives its types.
//!
//! It converts values and runs the core's futures on the JavaScript thread. Promises, classes
//! and the checking of types are in JavaScript.

mod client;
mod convert;
mod driver;
mod kept;
mod lease;
mod lock;
mod logger;
mod options;
mod panics;
mod queue;
mod task;
mod testing;
