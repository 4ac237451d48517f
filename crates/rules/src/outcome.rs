//! What calls report.

use std::time::SystemTime;

use serde::Serialize;

use crate::error::Error;
use crate::reason::Reason;
use crate::time;

/// How a task went.
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use = "the task may have been skipped, or have returned an error"]
#[non_exhaustive]
pub struct Outcome<T> {
    /// Whether the task ran.
    pub executed: bool,
    /// What the task returned, if it ran.
    pub value: Option<T>,
    /// Who had the lock or the occurrence, if the task was skipped.
    pub holder: Option<String>,
    /// Why it was skipped, if it was.
    pub reason: Option<Reason>,
    /// Whether the lock was lost before the task ended, so that another run may have overlapped.
    pub lock_lost: bool,
    /// Whether the work is left undone, with nobody known to do it: the task failed or was told to
    /// stop, or the call was skipped and no other holder has done or started its occurrence.
    pub is_failure: bool,
}

/// How a task that ran came out.
#[derive(Clone, Copy, Debug)]
pub struct Finished {
    /// Whether the lock was lost before the task ended.
    pub lock_lost: bool,
    /// Whether it failed, or returned without doing its occurrence because it was told to stop.
    pub is_failure: bool,
}

impl<T> Outcome<T> {
    #[doc(hidden)]
    pub fn of(attempt: Attempt<(T, Finished)>) -> Self {
        match attempt {
            Attempt::Won((value, Finished { lock_lost, is_failure })) => {
                let (value, holder, reason) = (Some(value), None, None);
                Self { executed: true, value, holder, reason, lock_lost, is_failure }
            }
            Attempt::Skipped(Skip { reason, holder, is_failure }) => {
                let (value, holder, reason) = (None, Some(holder), Some(reason));
                Self { executed: false, value, holder, reason, lock_lost: false, is_failure }
            }
        }
    }
}

/// How an attempt on a lock ended, if the store answered.
#[derive(Debug)]
pub enum Attempt<T> {
    /// The lock is ours.
    Won(T),
    /// It is not.
    Skipped(Skip),
}

/// Why a call did not get its lock.
#[derive(Clone, Debug)]
pub struct Skip {
    /// What stood in the way.
    pub reason: Reason,
    /// Who has the lock, or last ran the occurrence.
    pub holder: String,
    /// Whether the work is left undone with nobody known to do it, so that this must not look like
    /// success.
    pub is_failure: bool,
}

impl Skip {
    #[doc(hidden)]
    pub fn new(reason: Reason, holder: impl Into<String>) -> Self {
        Self { reason, holder: holder.into(), is_failure: false }
    }

    /// For a call that must wait, though nobody is known to be in its way.
    #[doc(hidden)]
    pub fn unexplained() -> Self {
        Self::new(Reason::Held, "unknown")
    }

    /// The *unavailable* error for the lock `name`.
    pub fn to_error(&self, name: &str) -> Error {
        let Self { reason, holder, .. } = self;
        let message = match reason {
            Reason::Held => format!("lock {name:?} is held by {holder}"),
            Reason::Running => format!("job {name:?} is running on {holder}"),
            Reason::Done => format!("job {name:?} was already done by {holder}"),
            Reason::Missed => format!("job {name:?} missed its due time; {holder} had its lock"),
            Reason::Paused => format!("job {name:?} was paused by {holder}"),
            Reason::Exhausted => {
                format!("job {name:?} has exhausted its attempts, the last of them on {holder}")
            }
        };
        Error::unavailable(message, *reason, holder.clone())
    }
}

/// What `force_unlock` found.
#[derive(Clone, Copy, Debug)]
pub struct Cleared {
    /// Whether the lock, or any of its slots, was held.
    pub was_held: bool,
    /// Whether a tick was on record.
    pub had_tick: bool,
}

/// A held lock, as the store shows it. With `slots`, it shows the lowest slot that is held.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Status {
    /// The lock's name.
    pub name: String,
    /// Who holds it, or `unknown` if what is stored doesn't say.
    pub holder: String,
    /// When it was taken, if what is stored says.
    #[serde(serialize_with = "time::serialize")]
    pub acquired_at: Option<SystemTime>,
    /// When it ends unless it is extended, if the store tells.
    #[serde(serialize_with = "time::serialize")]
    pub expires_at: Option<SystemTime>,
    /// How many of its slots are held, which is 1 for a plain lock.
    pub slots_held: u32,
}

impl Status {
    #[doc(hidden)]
    pub fn new(name: &str, holder: String, slots_held: u32) -> Self {
        Self { name: name.to_owned(), holder, acquired_at: None, expires_at: None, slots_held }
    }
}
