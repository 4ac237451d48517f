//! Calling C from our threads, and ceasing to.

use std::ffi::c_void;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};

use tslock::binding::PerProcess;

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
pub struct Gate {
    is_shut: AtomicBool,
    /// A forked child must not wait for threads that stayed with its parent.
    inside: PerProcess<Inside>,
}

#[derive(Default)]
struct Inside {
    /// A thread is listed once for each callback that it is in.
    threads: Mutex<Vec<usize>>,
    one_left: Condvar,
}

impl Inside {
    fn threads(&self) -> MutexGuard<'_, Vec<usize>> {
        self.threads.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Gate {
    pub fn new() -> Self {
        Self { is_shut: AtomicBool::new(false), inside: PerProcess::new() }
    }

    /// Runs `callback`, unless the gate is shut. True if it ran.
    pub fn pass(&self, callback: impl FnOnce()) -> bool {
        let me = this_thread();
        let mut threads = self.inside().threads();
        if self.is_shut.load(Ordering::Relaxed) {
            return false;
        }
        threads.push(me);
        drop(threads);

        callback();

        let mut threads = self.inside().threads();
        if let Some(place) = threads.iter().position(|&thread| thread == me) {
            threads.swap_remove(place);
        }
        if self.is_shut.load(Ordering::Relaxed) {
            self.inside().one_left.notify_all();
        }
        true
    }

    /// Lets no more callbacks start, and waits for those on other threads. One on this thread is
    /// our caller.
    pub fn shut(&self) {
        let (inside, me) = (self.inside(), this_thread());
        let threads = inside.threads();
        self.is_shut.store(true, Ordering::Relaxed);
        drop(inside.one_left.wait_while(threads, |all| all.iter().any(|&thread| thread != me)));
    }

    fn inside(&self) -> &Inside {
        self.inside.get(|_| Inside::default())
    }
}

/// Unlike Rust's id, this needs no thread-local storage, which is gone by the time of `atexit`.
fn this_thread() -> usize {
    // SAFETY: the call has no preconditions.
    unsafe { libc::pthread_self() as usize }
}
