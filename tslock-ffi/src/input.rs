//! From C to Rust: pointers, strings, milliseconds and option structs.

use std::ffi::{CStr, c_char};
use std::mem::MaybeUninit;
use std::slice;
use std::time::Duration;

use crate::error::{CallError, Result};

/// A duration of zero, for a field in which 0 means the default. As wait_ms, it tries only once.
pub const TSLOCK_ZERO: i64 = 9_223_372_036_854_775_805;

/// An out-parameter, which C sees as a plain pointer.
pub fn out<'a, T>(
    what: &str,
    place: Option<&'a mut MaybeUninit<T>>,
) -> Result<&'a mut MaybeUninit<T>> {
    place.ok_or_else(|| CallError::null(&format!("the place for the {what}")))
}

/// # Safety
/// `string` is NULL, or ends in NUL and lasts for `'a`.
pub unsafe fn optional_text<'a>(what: &str, string: *const c_char) -> Result<Option<&'a str>> {
    // SAFETY: by this function's contract.
    let string = (!string.is_null()).then(|| unsafe { CStr::from_ptr(string) });
    // The message leaves the text out, since a URL may hold a password.
    (string.map(CStr::to_str).transpose())
        .map_err(|cause| CallError::invalid(&format!("{what} is not valid UTF-8: {cause}")))
}

/// # Safety
/// As for [`optional_text`].
pub unsafe fn text<'a>(what: &str, string: *const c_char) -> Result<&'a str> {
    // SAFETY: by this function's contract.
    unsafe { optional_text(what, string) }?.ok_or_else(|| CallError::null(what))
}

pub fn duration(what: &str, ms: i64) -> Result<Duration> {
    let negative = |_| CallError::invalid(&format!("{what} is {ms} ms, but must not be negative"));
    u64::try_from(if ms == TSLOCK_ZERO { 0 } else { ms })
        .map(Duration::from_millis)
        .map_err(negative)
}

/// A field in which 0 stands for the default.
pub fn optional_duration(what: &str, ms: i64) -> Result<Option<Duration>> {
    (ms != 0).then(|| duration(what, ms)).transpose()
}

/// A struct that C fills in, and that starts with its own size.
///
/// # Safety
/// All zeroes is a valid value of the type.
pub unsafe trait Growable: Sized {
    const NAME: &str;
    /// Its size in the oldest header that is supported.
    const OLDEST_SIZE: usize;
}

/// Copies a struct of any release's size. The fields that it lacks are zero, which means their
/// default. One from a newer header may set no field that we lack, since ignoring an option could
/// let a job run twice.
///
/// # Safety
/// `given` is NULL, or starts with a `usize` and has that many bytes.
pub unsafe fn growable<T: Growable>(given: *const T) -> Result<T> {
    /// A larger size is more likely a struct that was never initialized.
    const LARGEST: usize = 4096;

    let mut copy = MaybeUninit::<T>::zeroed();
    // SAFETY: by this function's contract.
    if let Some(&size) = unsafe { given.cast::<usize>().as_ref() } {
        let (name, known) = (T::NAME, size.min(size_of::<T>()));
        if !(T::OLDEST_SIZE..=LARGEST).contains(&size) || size % align_of::<T>() != 0 {
            return Err(CallError::invalid(&format!(
                "{name} has the size {size}, which no supported release has\n  hint: start from {}_INIT",
                name.to_ascii_uppercase(),
            )));
        }
        // SAFETY: `given` has `size` bytes, and both have `known`.
        let newer = unsafe {
            copy.as_mut_ptr().cast::<u8>().copy_from_nonoverlapping(given.cast(), known);
            slice::from_raw_parts(given.cast::<u8>().add(known), size - known)
        };
        if newer.iter().any(|&byte| byte != 0) {
            return Err(CallError::invalid(&format!(
                "{name} sets a field that libtslock {} does not have\n  \
                 hint: use a library as new as the header",
                env!("CARGO_PKG_VERSION"),
            )));
        }
    }
    // SAFETY: each field is the caller's or zero, which `Growable` allows.
    Ok(unsafe { copy.assume_init() })
}
