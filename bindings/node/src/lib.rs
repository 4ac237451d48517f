//! The native half of the npm package. `node/src/addon.js` is its only caller and gives its types.
//!
//! It converts values and runs the core's futures on the JavaScript thread, while their I/O
//! happens on the core's threads. Promises, classes and the checking of types are in JavaScript.

mod client;
mod convert;
mod driver;
mod lock;
mod mailbox;
mod warnings;

use std::panic::{AssertUnwindSafe, catch_unwind};

/// For code that Node runs with no JavaScript to throw to, where a panic would abort the process.
fn contain(work: impl FnOnce()) {
    let _ = catch_unwind(AssertUnwindSafe(work));
}
