//! What every call passes through: a failure becomes a code and a message, and nothing unwinds.

use std::cell::RefCell;
use std::ffi::{CString, c_char, c_int};
use std::panic::{AssertUnwindSafe, catch_unwind};

use tslock::ErrorKind;

use crate::convert::c_string;

/// How a call ended. Errors are below 0, and more of them may come.
#[repr(i32)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum tslock_result {
    /// The call did what it says.
    TSLOCK_OK = 0,
    /// Another holder has the lock, or has run this tick; tslock_last_holder names it.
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
}

pub type Result<T> = std::result::Result<T, Failure>;

/// Any ending but `TSLOCK_OK`.
pub struct Failure {
    code: tslock_result,
    message: CString,
    holder: CString,
}

impl Failure {
    fn new(code: tslock_result, message: &str) -> Self {
        Self { code, message: c_string(message), holder: CString::default() }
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

    pub fn skipped(name: &str, holder: &str) -> Self {
        let message = format!("lock {name:?} is held by {holder}, so its task was not run");
        Self { holder: c_string(holder), ..Self::new(tslock_result::TSLOCK_UNAVAILABLE, &message) }
    }
}

impl From<tslock::Error> for Failure {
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
        Self { holder, ..Self::new(code, &error.to_string()) }
    }
}

thread_local! {
    static LAST: RefCell<Option<Failure>> = const { RefCell::new(None) };
}

/// Runs the body of a call that returns a result.
pub fn call(body: impl FnOnce() -> Result<()>) -> tslock_result {
    ask(body).err().unwrap_or(tslock_result::TSLOCK_OK)
}

/// Runs the body of any call. A failure is kept as this thread's last.
pub fn ask<T>(body: impl FnOnce() -> Result<T>) -> std::result::Result<T, tslock_result> {
    let ended = without_cancellation(|| catch_unwind(AssertUnwindSafe(body)));
    let result = ended.unwrap_or_else(|panic| {
        let formatted = panic.downcast_ref::<String>().map(String::as_str);
        let cause = formatted.or_else(|| panic.downcast_ref().copied()).unwrap_or("a panic");
        let message = format!("a bug in tslock: {cause}");
        Err(Failure::new(tslock_result::TSLOCK_INTERNAL_ERROR, &message))
    });
    result.map_err(|failure| {
        let code = failure.code;
        let _ = LAST.try_with(|last| last.replace(Some(failure)));
        code
    })
}

/// `pthread_cancel` unwinds its thread, and the process aborts if that meets Rust's frames.
fn without_cancellation<T>(work: impl FnOnce() -> T) -> T {
    // The libc crate has neither of these on Linux.
    const PTHREAD_CANCEL_DISABLE: c_int = if cfg!(target_vendor = "apple") { 0 } else { 1 };
    unsafe extern "C" {
        safe fn pthread_setcancelstate(state: c_int, old: &mut c_int) -> c_int;
    }
    let mut before = 0;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &mut before);
    let value = work();
    pthread_setcancelstate(before, &mut 0);
    value
}

fn last(part: fn(&Failure) -> &CString) -> *const c_char {
    let found = LAST.try_with(|last| last.borrow().as_ref().map(|failure| part(failure).as_ptr()));
    found.ok().flatten().unwrap_or(c"".as_ptr())
}

/// Why this thread's last call that did not end in TSLOCK_OK ended so, or "" if there was none or
/// the thread is exiting. A second line may give a hint.
///
/// The string is tslock's, and lasts until the next such call on this thread. Each thread has its
/// own.
#[unsafe(no_mangle)]
pub extern "C" fn tslock_last_error() -> *const c_char {
    last(|failure| &failure.message)
}

/// Who had the lock, if the call that tslock_last_error tells of ended in TSLOCK_UNAVAILABLE, or
/// else "".
///
/// The string is tslock's, and lasts as long as that message. Each thread has its own.
#[unsafe(no_mangle)]
pub extern "C" fn tslock_last_holder() -> *const c_char {
    last(|failure| &failure.holder)
}

#[cfg(test)]
mod tests {
    use std::ffi::CStr;

    use super::*;

    #[test]
    fn a_panic_becomes_a_code_and_a_message() {
        assert_eq!(call(|| panic!("out of order")), tslock_result::TSLOCK_INTERNAL_ERROR);
        // SAFETY: the message lasts until this thread's next failure.
        let message = unsafe { CStr::from_ptr(tslock_last_error()) };
        assert_eq!(message, c"a bug in tslock: out of order");
    }
}
