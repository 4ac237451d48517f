//! The clock and the signal mask.

use std::time::Duration;
use std::{io, mem, ptr, thread};

use tslock_rules::Instant;

// Both keep counting while the machine is suspended, as the store's clock does.
#[cfg(any(target_os = "linux", target_os = "android"))]
const CLOCK: libc::clockid_t = libc::CLOCK_BOOTTIME;
#[cfg(not(any(target_os = "linux", target_os = "android")))]
const CLOCK: libc::clockid_t = libc::CLOCK_MONOTONIC;

/// Reads the monotonic clock.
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

/// Starts a thread that nobody joins, so it never keeps the host from exiting.
pub fn spawn(name: &str, work: impl FnOnce() + Send + 'static) -> io::Result<()> {
    without_signals(|| thread::Builder::new().name(name.to_owned()).spawn(work)).map(drop)
}
