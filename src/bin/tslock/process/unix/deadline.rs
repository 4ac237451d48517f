//! When the lock runs out, in memory that tslock shares with its supervisor.
//!
//! A tslock that is stopped renews nothing, and can't end the command either. So both processes
//! watch the deadline, and whichever sees it pass first sends the command its one SIGTERM.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::{Duration, Instant};
use std::{io, ptr, thread};

use tslock::binding::without_signals;

const NEVER: u64 = u64::MAX;
const SHORTEST_PAUSE: Duration = Duration::from_millis(5);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

/// All zeroes is a valid value.
struct Shared {
    /// Milliseconds from `origin`, or 0 until there is a deadline.
    at: AtomicU64,
    is_sigterm_claimed: AtomicBool,
}

pub struct Deadline {
    shared: *const Shared,
    origin: Instant,
    kill_after: Duration,
}

// SAFETY: the pointer is to atomics, which any thread may use.
unsafe impl Send for Deadline {}
// SAFETY: the same.
unsafe impl Sync for Deadline {}

impl Deadline {
    /// It must be made before the fork.
    pub fn new(kill_after: Duration) -> io::Result<Self> {
        let (access, kind) =
            (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_SHARED | libc::MAP_ANON);
        // SAFETY: a new mapping at an address of the kernel's choice disturbs nothing.
        let memory =
            unsafe { libc::mmap(ptr::null_mut(), size_of::<Shared>(), access, kind, -1, 0) };
        if memory == libc::MAP_FAILED {
            return Err(io::Error::last_os_error());
        }
        Ok(Self { shared: memory.cast(), origin: Instant::now(), kill_after })
    }

    fn shared(&self) -> &Shared {
        // SAFETY: the mapping is aligned, starts as zeroes, and stays until this is dropped.
        unsafe { &*self.shared }
    }

    /// Keeps it up with the lock's renewals, on a thread that nothing else can hold up.
    pub fn follow(
        self: &Arc<Self>,
        time_left: impl Fn() -> Duration + Send + 'static,
    ) -> io::Result<()> {
        let this = Arc::downgrade(self);
        let update = move || {
            let this = this.upgrade()?;
            // The clock is read first, so that a stop in between can't make the deadline later.
            let (now, left) = (this.origin.elapsed(), time_left());
            this.shared().at.fetch_max((now + left).as_millis() as u64 + 1, Ordering::SeqCst);
            (!left.is_zero()).then(|| (left / 4).clamp(SHORTEST_PAUSE, LONGEST_PAUSE))
        };
        let mut pause = update();
        let keep_up = move || {
            while let Some(length) = pause {
                thread::sleep(length);
                pause = update();
            }
        };
        without_signals(|| thread::Builder::new().spawn(keep_up)).map(drop)
    }

    pub fn cancel(&self) {
        self.shared().at.store(NEVER, Ordering::SeqCst);
    }

    /// Until the job must get SIGTERM, and until it must get SIGKILL.
    pub fn time_left(&self) -> (Duration, Duration) {
        let now = self.origin.elapsed();
        let at = Duration::from_millis(match self.shared().at.load(Ordering::SeqCst) {
            0 => NEVER,
            at => at,
        });
        (at.saturating_sub(now), (at + self.kill_after).saturating_sub(now))
    }

    /// True for the first caller, in either process.
    pub fn claim_sigterm(&self) -> bool {
        !self.shared().is_sigterm_claimed.swap(true, Ordering::SeqCst)
    }

    pub fn is_sigterm_claimed(&self) -> bool {
        self.shared().is_sigterm_claimed.load(Ordering::SeqCst)
    }
}

impl Drop for Deadline {
    fn drop(&mut self) {
        // SAFETY: `new` mapped it, and nothing else refers to it.
        unsafe { libc::munmap(self.shared.cast_mut().cast(), size_of::<Shared>()) };
    }
}
