//! Calling C from our threads, and ceasing to.

use std::ffi::c_void;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};

use tslock::binding::PerProcess;
use tslock::binding::os::thread_id;

/// A pointer that is only ever handed back to C.
pub struct UserData(*mut c_void);

// SAFETY: it is never dereferenced here, and the header says which threads hand it back.
unsafe impl Send for UserData {}
// SAFETY: as above.
unsafe impl Sync for UserData {}

impl UserData {
    pub fn new(pointer: *mut c_void) -> Self {
        Self(pointer)
    }

    pub fn get(&self) -> *mut c_void {
        self.0
    }
}

/// Lets an owner's callbacks run until the owner is freed.
pub struct CallbackTracker {
    is_stopped: AtomicBool,
    /// A forked child must not wait for threads that stayed with its parent.
    running: PerProcess<Running>,
}

#[derive(Default)]
struct Running {
    /// A thread is listed once for each callback that it is in.
    threads: Mutex<Vec<usize>>,
    one_ended: Condvar,
}

impl Running {
    fn threads(&self) -> MutexGuard<'_, Vec<usize>> {
        self.threads.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl CallbackTracker {
    pub fn new() -> Self {
        Self { is_stopped: AtomicBool::new(false), running: PerProcess::new() }
    }

    /// Runs `callback`, unless callbacks were stopped. True if it ran.
    pub fn run(&self, callback: impl FnOnce()) -> bool {
        let me = thread_id();
        let mut threads = self.running().threads();
        if self.is_stopped.load(Ordering::Relaxed) {
            return false;
        }
        threads.push(me);
        drop(threads);

        callback();

        let mut threads = self.running().threads();
        if let Some(place) = threads.iter().position(|&thread| thread == me) {
            threads.swap_remove(place);
        }
        if self.is_stopped.load(Ordering::Relaxed) {
            self.running().one_ended.notify_all();
        }
        true
    }

    /// Lets no more callbacks start, and waits for those on other threads. One on this thread is
    /// our caller.
    pub fn stop(&self) {
        let (running, me) = (self.running(), thread_id());
        let threads = running.threads();
        self.is_stopped.store(true, Ordering::Relaxed);
        drop(running.one_ended.wait_while(threads, |all| all.iter().any(|&thread| thread != me)));
    }

    fn running(&self) -> &Running {
        self.running.get(|_| Running::default())
    }
}
