//! tslock's rules and the types that they speak of, as plain state and arithmetic.
//!
//! Time and chance come in as arguments. The crate can't reach the runtime or a store, and its
//! `clippy.toml` forbids the standard library's clocks, files, sockets and threads. All
//! that it looks up for itself is a time zone's rules.

#![forbid(unsafe_code)]

mod backoff;
mod cron;
pub mod description;
pub mod due;
pub mod duration;
pub mod error;
pub mod event;
pub mod fence;
pub mod foreign_lease;
pub mod history;
mod instant;
mod lease;
#[cfg(test)]
mod lease_tests;
pub mod ledger;
pub mod names;
pub mod occurrence;
pub mod options;
pub mod outcome;
pub mod queue;
pub mod reason;
pub mod schedule;
#[cfg(test)]
mod schedule_tests;
pub mod task_output;
pub mod tick;
pub mod time;
pub mod view;

pub use backoff::Backoff;
pub use duration::parse_duration;
pub use error::{Error, Result};
pub use instant::Instant;
pub use lease::{Change, Lease, Loss, Write, default_grace};
pub use options::Options;
