//! The lock's rules, as plain state and arithmetic. Time and chance come in as arguments, and
//! there is no I/O.

mod backoff;
pub mod fence;
pub mod health;
mod instant;
mod lease;
#[cfg(test)]
mod lease_tests;
pub mod occurrence;
pub mod queue;
pub mod runs;
pub mod schedule;
pub mod tally;
pub mod tick;

pub use backoff::Backoff;
pub use instant::Instant;
pub use lease::{Change, Lease, Loss, Write};
