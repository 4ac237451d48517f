//! C's pointers, strings and milliseconds, to Rust and back.

use std::ffi::{CStr, CString, c_char};
use std::mem::MaybeUninit;
use std::ptr;
use std::time::Duration;

use crate::boundary::{Failure, Result};

/// An out-parameter, which C sees as a plain pointer.
pub fn out<'a, T>(
    what: &str,
    place: Option<&'a mut MaybeUninit<T>>,
) -> Result<&'a mut MaybeUninit<T>> {
    place.ok_or_else(|| Failure::null(&format!("the place for the {what}")))
}

/// # Safety
/// `string` is NULL, or ends in NUL and lasts for `'a`.
pub unsafe fn optional_text<'a>(what: &str, string: *const c_char) -> Result<Option<&'a str>> {
    // SAFETY: by this function's contract.
    let string = (!string.is_null()).then(|| unsafe { CStr::from_ptr(string) });
    // The message leaves the text out, since a URL may hold a password.
    (string.map(CStr::to_str).transpose())
        .map_err(|cause| Failure::invalid(&format!("{what} is not valid UTF-8: {cause}")))
}

/// # Safety
/// As for [`optional_text`].
pub unsafe fn text<'a>(what: &str, string: *const c_char) -> Result<&'a str> {
    // SAFETY: by this function's contract.
    unsafe { optional_text(what, string) }?.ok_or_else(|| Failure::null(what))
}

/// What another program stored as its holder may have a NUL in it.
pub fn c_string(text: &str) -> CString {
    CString::new(text.replace('\0', "\u{fffd}")).unwrap_or_default()
}

pub fn pointer_or_null(string: Option<&CStr>) -> *const c_char {
    string.map_or(ptr::null(), CStr::as_ptr)
}

pub fn duration(what: &str, ms: i64) -> Result<Duration> {
    let negative = |_| Failure::invalid(&format!("{what} is {ms} ms, but must not be negative"));
    u64::try_from(ms).map(Duration::from_millis).map_err(negative)
}

/// A field in which 0 stands for the default.
pub fn optional_duration(what: &str, ms: i64) -> Result<Option<Duration>> {
    (ms != 0).then(|| duration(what, ms)).transpose()
}

/// Rounds up, since 0 would stand for the default.
pub fn milliseconds(duration: Duration) -> i64 {
    duration.as_nanos().div_ceil(1_000_000).try_into().unwrap_or(i64::MAX)
}
