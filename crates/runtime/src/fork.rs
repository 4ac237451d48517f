//! State that a forked child must not share with its parent.

use std::mem::ManuallyDrop;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};

use once_cell::race::OnceBox;

use super::os;

static GENERATION: AtomicU32 = AtomicU32::new(0);

/// Changes in the child at every `fork`. Unlike the process id, it costs no system call.
pub fn generation() -> u32 {
    extern "C" fn in_child() {
        GENERATION.fetch_add(1, Ordering::Relaxed);
    }
    // No lock here, since a fork could catch it held. Registering twice does no harm.
    static WATCHING: AtomicBool = AtomicBool::new(false);
    if !WATCHING.load(Ordering::Acquire) {
        // SAFETY: the handler only changes an atomic, which is safe in a forked child.
        unsafe { os::on_fork(in_child) };
        WATCHING.store(true, Ordering::Release);
    }
    GENERATION.load(Ordering::Relaxed)
}

/// A value that each process makes for itself on first use.
///
/// A child never locks or drops an inherited value: its threads are gone, perhaps holding its
/// mutexes, and its sockets still serve the parent.
pub struct PerProcess<T>(OnceBox<Slot<T>>);

struct Slot<T> {
    generation: u32,
    value: ManuallyDrop<T>,
    child: PerProcess<T>,
}

impl<T> PerProcess<T> {
    /// Empty until [`get`](Self::get).
    #[expect(clippy::new_without_default, reason = "statics need a const function")]
    pub const fn new() -> Self {
        Self(OnceBox::new())
    }

    /// This process's value. `make` sees the inherited one, if any. Racing threads may each call
    /// it, and one result is kept.
    pub fn get(&self, make: impl Fn(Option<&T>) -> T) -> &T {
        let generation = generation();
        let (mut cell, mut inherited) = (self, None);
        loop {
            let slot = cell.0.get_or_init(|| {
                let value = ManuallyDrop::new(make(inherited));
                Box::new(Slot { generation, value, child: Self::new() })
            });
            if slot.generation == generation {
                return &slot.value;
            }
            (cell, inherited) = (&slot.child, Some(&*slot.value));
        }
    }
}

impl<T> Drop for Slot<T> {
    fn drop(&mut self) {
        if self.generation == generation() {
            // SAFETY: the slot is going away, so the value is not used again.
            unsafe { ManuallyDrop::drop(&mut self.value) };
        }
    }
}
