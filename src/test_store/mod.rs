//! The testing kit's core, which every language wraps: real clients on a table in memory and a
//! clock that the test moves.

mod action;
mod backend;
mod store;
mod waiting;

pub use store::TestStore;
