//! tslock's rules and the types that they speak of, as plain state and arithmetic.
//!
//! Time and chance come in as arguments. The crate can't reach the runtime or a store, and its
//! `clippy.toml` forbids the standard library's clocks, files, sockets and threads.

#![forbid(unsafe_code)]

mod backoff;
pub mod duration;
pub mod error;
pub mod event;
pub mod fence;
pub mod foreign_lease;
pub mod health;
pub mod history;
mod instant;
mod lease;
#[cfg(test)]
mod lease_tests;
pub mod names;
pub mod occurrence;
pub mod options;
pub mod outcome;
pub mod queue;
pub mod reason;
pub mod runs;
#[cfg(test)]
mod runs_tests;
pub mod schedule;
#[cfg(test)]
mod schedule_tests;
pub mod tally;
pub mod tick;

pub use backoff::Backoff;
pub use duration::parse_duration;
pub use error::{Error, Result};
pub use instant::Instant;
pub use lease::{Change, Lease, Loss, Write};
pub use options::Options;
