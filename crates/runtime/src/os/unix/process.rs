//! The clock, and what a library must know of the process that loaded it.

use std::ffi::c_int;
use std::time::Duration;
use std::{mem, ptr};

use rustix::io::{retry_on_intr, write};
use rustix::stdio::stderr;
use tslock_rules::Instant;

// Both keep counting while the machine is suspended, as the store's clock does.
#[cfg(any(target_os = "linux", target_os = "android"))]
const CLOCK: libc::clockid_t = libc::CLOCK_BOOTTIME;
#[cfg(not(any(target_os = "linux", target_os = "android")))]
const CLOCK: libc::clockid_t = libc::CLOCK_MONOTONIC;

/// Reads the monotonic clock. It asks the C library, so that `faketime` moves this clock with the rest.
pub fn now() -> Instant {
    // SAFETY: all zeroes is a valid timespec, and the call writes only to it.
    let time = unsafe {
        let mut time: libc::timespec = mem::zeroed();
        libc::clock_gettime(CLOCK, &mut time);
        time
    };
    Instant::default() + Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

/// Runs `start_threads` with signals blocked. The threads inherit that, so the host's signals
/// never land on them.
pub fn without_signals<T>(start_threads: impl FnOnce() -> T) -> T {
    struct Restore(libc::sigset_t);
    impl Drop for Restore {
        fn drop(&mut self) {
            // SAFETY: the set was filled in by pthread_sigmask below.
            unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, &self.0, ptr::null_mut()) };
        }
    }
    // SAFETY: all zeroes is a valid sigset_t, and the calls touch only these two sets.
    let _restore = unsafe {
        let (mut blocked, mut before) = (mem::zeroed(), mem::zeroed());
        libc::sigfillset(&mut blocked);
        // A fault in a callback must still reach the host's crash handler.
        for fault in [libc::SIGSEGV, libc::SIGBUS, libc::SIGFPE, libc::SIGILL] {
            libc::sigdelset(&mut blocked, fault);
        }
        libc::pthread_sigmask(libc::SIG_BLOCK, &blocked, &mut before);
        Restore(before)
    };
    start_threads()
}

/// Has the child of every `fork` call `in_child`.
///
/// # Safety
///
/// `in_child` must be async-signal-safe.
pub unsafe fn on_fork(in_child: extern "C" fn()) {
    // SAFETY: the caller vouches for the handler.
    unsafe { libc::pthread_atfork(None, None, Some(in_child)) };
}

/// Keeps this code mapped for its threads. Here the linker's `-z nodelete` has seen to that.
pub fn stay_loaded() {}

/// Unlike Rust's id, this needs no thread-local storage, which is gone by the time of `atexit`.
pub fn thread_id() -> usize {
    // SAFETY: the call has no preconditions.
    unsafe { libc::pthread_self() as usize }
}

/// Bypasses Rust's `stderr`, whose mutex a fork could catch held.
pub fn write_to_stderr(text: &str) {
    let mut rest = text.as_bytes();
    while let Ok(count @ 1..) = retry_on_intr(|| write(stderr(), rest)) {
        rest = &rest[count..];
        if rest.is_empty() {
            return;
        }
    }
}

/// `pthread_cancel` unwinds its thread, and the process aborts if that meets Rust's frames.
pub fn without_cancellation<T>(work: impl FnOnce() -> T) -> T {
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
