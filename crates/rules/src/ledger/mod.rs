//! The ledger: every decision about an occurrence, as a state machine with no I/O.
//!
//! The engine reads a job's [`Books`], asks its [`Call`] for a [`Verdict`], and stores what `start`
//! and `end` have changed. A [`Waiter`] says whether and when to ask again.
//!
//! One record decides whether an occurrence has started or is done: the job's for a due time or a
//! tick, and the key's own for `once`. Everything else follows from that write.

mod archive;
mod call;
mod catch_up;
mod control;
mod decision;
mod due_times;
mod entries;
#[cfg(test)]
mod exhaustive_tests;
mod naming;
mod record;
mod run;
mod tally;
#[cfg(test)]
mod tests;
mod waiter;
mod zones;

pub use archive::{PAGES, Page, PastRun};
pub use call::{Books, Call};
pub use catch_up::CatchUp;
pub use decision::{Prior, Sighting, Verdict};
pub use due_times::Interval;
pub use entries::OpenRun;
pub use record::{JobRecord, StoredPause};
pub use run::{Conclusion, Ending, RunId, StoredRun};
pub use tally::{OnceRecord, Tally};
pub use waiter::{Patience, Waiter};

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
