//! What calls report.

use std::time::SystemTime;

/// How `execute_with_lock` went.
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use = "the task may have been skipped, or have returned an error"]
#[non_exhaustive]
pub struct Outcome<T> {
    /// Whether the task ran.
    pub executed: bool,
    /// What the task returned, if it ran.
    pub value: Option<T>,
    /// Who had the lock or the tick, if the task was skipped.
    pub holder: Option<String>,
    /// Whether the lock was lost before the task ended, so that another run may have overlapped.
    pub lock_lost: bool,
}

impl<T> Outcome<T> {
    pub(crate) fn ran(value: T, lock_lost: bool) -> Self {
        Self { executed: true, value: Some(value), holder: None, lock_lost }
    }

    pub(crate) fn skipped(holder: String) -> Self {
        Self { executed: false, value: None, holder: Some(holder), lock_lost: false }
    }
}

/// A held lock, as the store shows it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Status {
    /// The lock's name.
    pub name: String,
    /// Who holds it, or `unknown` if what is stored doesn't say.
    pub holder: String,
    /// When it was taken, if what is stored says.
    pub acquired_at: Option<SystemTime>,
    /// When it ends unless it is extended, if the store tells.
    pub expires_at: Option<SystemTime>,
}
