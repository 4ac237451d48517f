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
#[cfg(test)]
mod runs_tests;
pub mod schedule;
#[cfg(test)]
mod schedule_tests;
pub mod tally;
pub mod tick;

pub use backoff::Backoff;
pub use instant::Instant;
pub use lease::{Change, Lease, Loss, Write};
