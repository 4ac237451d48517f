//! What every call passes through: a failure becomes a code and a message, and nothing unwinds.

use std::cell::RefCell;
use std::ffi::{CStr, c_char};
use std::panic::{AssertUnwindSafe, catch_unwind};

use tslock::binding::os::without_cancellation;

use crate::error::{CallError, Result, tslock_result};

thread_local! {
    static LAST: RefCell<Option<CallError>> = const { RefCell::new(None) };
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
        Err(CallError::new(tslock_result::TSLOCK_INTERNAL_ERROR, &message))
    });
    result.map_err(|error| {
        let code = error.code;
        let _ = LAST.try_with(|last| last.replace(Some(error)));
        code
    })
}

fn last<T>(part: impl FnOnce(&CallError) -> T) -> Option<T> {
    LAST.try_with(|last| last.borrow().as_ref().map(part)).ok().flatten()
}

fn last_text(part: fn(&CallError) -> &CStr) -> *const c_char {
    last(|error| part(error).as_ptr()).unwrap_or(c"".as_ptr())
}

/// Why this thread's last call that did not end in TSLOCK_OK ended so, or "" if there was none or
/// the thread is exiting. A second line may give a hint.
///
/// The string is tslock's, and lasts until the next such call on this thread. Each thread has its
/// own.
#[unsafe(no_mangle)]
pub extern "C" fn tslock_last_error() -> *const c_char {
    last_text(|error| &error.message)
}

/// Who had the lock, if the call that tslock_last_error tells of ended in TSLOCK_UNAVAILABLE, or
/// else "".
///
/// The string is tslock's, and lasts as long as that message. Each thread has its own.
#[unsafe(no_mangle)]
pub extern "C" fn tslock_last_holder() -> *const c_char {
    last_text(|error| &error.holder)
}

/// Why that call was skipped, if it ended in TSLOCK_UNAVAILABLE, or else "". More reasons may come.
///
/// - "held"       someone else has the lock
/// - "running"    this occurrence is running elsewhere
/// - "done"       this occurrence has succeeded
/// - "exhausted"  every allowed attempt at it has failed or crashed
/// - "missed"     the lock was still held when the next due time came
/// - "paused"     the job is paused
///
/// The string is tslock's, and lasts as long as that call's message. Each thread has its own.
#[unsafe(no_mangle)]
pub extern "C" fn tslock_last_reason() -> *const c_char {
    last_text(|error| &error.reason)
}

/// Whether that call skipped a task whose work is left undone, which a program should report as a
/// failure: its attempts are exhausted, say, or its wait ended before the occurrence was done.
///
/// Each thread has its own answer.
#[unsafe(no_mangle)]
pub extern "C" fn tslock_last_skip_is_failure() -> bool {
    last(|error| error.skip_is_failure).unwrap_or(false)
}

/// Whether that call ran a task whose lock was lost, so that another run may have overlapped it.
///
/// Each thread has its own answer.
#[unsafe(no_mangle)]
pub extern "C" fn tslock_last_lock_lost() -> bool {
    last(|error| error.lock_lost).unwrap_or(false)
}

/// Whether a program should report this result as a failure: it is an error, a failed task, or a
/// skip that leaves the work undone. Pass what tslock_run, tslock_execute_with_lock or
/// tslock_catch_up has just returned.
///
/// Call it on the thread that made that call.
#[unsafe(no_mangle)]
pub extern "C" fn tslock_is_failure(result: i32) -> bool {
    let is_skip = result == tslock_result::TSLOCK_UNAVAILABLE as i32;
    result < 0 || (is_skip && tslock_last_skip_is_failure())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_becomes_a_code_and_a_message() {
        assert_eq!(call(|| panic!("out of order")), tslock_result::TSLOCK_INTERNAL_ERROR);
        // SAFETY: the message lasts until this thread's next failure.
        let message = unsafe { CStr::from_ptr(tslock_last_error()) };
        assert_eq!(message, c"a bug in tslock: out of order");
    }
}
