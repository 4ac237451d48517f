//! From Rust to C: strings, times, and results that own what they point to.

use std::any::Any;
use std::ffi::{CStr, CString, c_char};
use std::ptr;
use std::rc::Rc;
use std::time::{Duration, SystemTime};

/// What another program stored as its holder may have a NUL in it.
pub fn c_string(text: &str) -> CString {
    CString::new(text).or_else(|_| CString::new(text.replace('\0', "\u{fffd}"))).unwrap_or_default()
}

pub fn pointer_or_null(string: Option<&CStr>) -> *const c_char {
    string.map_or(ptr::null(), CStr::as_ptr)
}

/// Rounds up, since 0 would stand for the default.
pub fn milliseconds(duration: Duration) -> i64 {
    duration.as_nanos().div_ceil(1_000_000).try_into().unwrap_or(i64::MAX)
}

/// Unix time in milliseconds, or -1 for none.
pub fn unix_ms(time: Option<SystemTime>) -> i64 {
    let since = time.and_then(|time| time.duration_since(SystemTime::UNIX_EPOCH).ok());
    since.and_then(|since| since.as_millis().try_into().ok()).unwrap_or(-1)
}

/// Owns what a result points to. Unlike a `Box`, an `Rc` may move while there are pointers into it.
#[derive(Default)]
pub struct Arena(Vec<Rc<dyn Any>>);

impl Arena {
    fn keep<T: 'static>(&mut self, value: T) -> Rc<T> {
        let value = Rc::new(value);
        self.0.push(value.clone());
        value
    }

    pub fn value<T: 'static>(&mut self, value: T) -> *const T {
        Rc::as_ptr(&self.keep(value))
    }

    pub fn text(&mut self, text: &str) -> *const c_char {
        CStr::as_ptr(&self.keep(c_string(text)))
    }

    pub fn text_or_null(&mut self, text: Option<&str>) -> *const c_char {
        text.map_or(ptr::null(), |text| self.text(text))
    }

    /// An array of pointers. An array of structs would change its layout when they grow.
    pub fn array<S, T: 'static>(
        &mut self,
        sources: &[S],
        convert: impl Fn(&mut Self, &S) -> *const T,
    ) -> *const *const T {
        let items = sources.iter().map(|source| convert(self, source)).collect::<Vec<_>>();
        Vec::as_ptr(&self.keep(items))
    }
}

/// A result with all that it points to. C gets a pointer to the first field.
#[repr(C)]
pub struct Owned<T> {
    pub result: T,
    arena: Arena,
}

impl<T> Owned<T> {
    pub fn new(build: impl FnOnce(&mut Arena) -> T) -> Self {
        let mut arena = Arena::default();
        Self { result: build(&mut arena), arena }
    }
}

/// Builds a result for C to own, until it passes it to [`free`].
pub fn give<T>(build: impl FnOnce(&mut Arena) -> T) -> *mut T {
    Box::into_raw(Box::new(Owned::new(build))).cast()
}

/// # Safety
/// `result` is NULL, or came from [`give`] and has not been freed.
pub unsafe fn free<T>(result: *mut T) {
    if !result.is_null() {
        // SAFETY: by this function's contract.
        drop(unsafe { Box::from_raw(result.cast::<Owned<T>>()) });
    }
}
