//! How a call can end.

use std::ffi::CString;

use tslock::ErrorKind;
use tslock::binding::Skip;

use crate::output::c_string;

/// How a call ended. Errors are below 0, and more of them may come.
#[repr(i32)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum tslock_result {
    /// The call did what it says.
    TSLOCK_OK = 0,
    /// The call was skipped. tslock_last_reason says why, and tslock_last_holder names the holder.
    TSLOCK_UNAVAILABLE = 1,
    /// The lock ran out, changed hands or was unlocked.
    TSLOCK_LOST = 2,
    /// An argument was refused. Nothing was stored.
    TSLOCK_INVALID_INPUT = -1,
    /// The store failed or did not answer in time. This never means that the lock is held.
    TSLOCK_STORE_ERROR = -2,
    /// The client was closed.
    TSLOCK_CLOSED = -3,
    /// A bug in tslock.
    TSLOCK_INTERNAL_ERROR = -4,
    /// The task ran, but its work is not done: it returned something other than 0, or it had been
    /// told that its lock was lost or that it should stop.
    TSLOCK_TASK_FAILED = -5,
}

pub type Result<T> = std::result::Result<T, CallError>;

/// Any ending but `TSLOCK_OK`.
pub struct CallError {
    pub code: tslock_result,
    pub message: CString,
    pub holder: CString,
    pub reason: CString,
    pub skip_is_failure: bool,
    pub lock_lost: bool,
}

impl CallError {
    pub fn new(code: tslock_result, message: &str) -> Self {
        let (holder, reason, skip_is_failure, lock_lost) = Default::default();
        Self { code, message: c_string(message), holder, reason, skip_is_failure, lock_lost }
    }

    pub fn invalid(message: &str) -> Self {
        Self::new(tslock_result::TSLOCK_INVALID_INPUT, message)
    }

    pub fn null(what: &str) -> Self {
        Self::invalid(&format!("{what} is NULL"))
    }

    pub fn lost(name: &str, when: &str) -> Self {
        Self::new(tslock_result::TSLOCK_LOST, &format!("lock {name:?} was lost {when}"))
    }

    pub fn skipped(name: &str, skip: &Skip) -> Self {
        let error = skip.to_error(name);
        let message = c_string(&format!("{error}, so its task was not run"));
        Self { message, skip_is_failure: skip.is_failure, ..error.into() }
    }
}

impl From<tslock::Error> for CallError {
    fn from(error: tslock::Error) -> Self {
        let code = match error.kind() {
            ErrorKind::Unavailable => tslock_result::TSLOCK_UNAVAILABLE,
            ErrorKind::Lost => tslock_result::TSLOCK_LOST,
            ErrorKind::InvalidInput => tslock_result::TSLOCK_INVALID_INPUT,
            ErrorKind::Store => tslock_result::TSLOCK_STORE_ERROR,
            ErrorKind::Closed => tslock_result::TSLOCK_CLOSED,
            _ => tslock_result::TSLOCK_INTERNAL_ERROR,
        };
        let holder = c_string(error.holder().unwrap_or_default());
        let reason = c_string(error.reason().map_or("", |reason| reason.as_str()));
        Self { holder, reason, ..Self::new(code, &error.to_string()) }
    }
}
