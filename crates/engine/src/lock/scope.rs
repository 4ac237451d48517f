//! The tasks that some code runs inside.

use std::cell::RefCell;
use std::sync::Arc;

use super::handle::LockHandle;

/// Innermost first. A binding carries it in its runtime's context; Rust and C keep it in the thread.
#[derive(Clone, Debug, Default)]
pub struct Scope(Option<Arc<(LockHandle, Scope)>>);

thread_local! {
    static CURRENT: RefCell<Scope> = const { RefCell::new(Scope(None)) };
}

impl Scope {
    /// This thread's scope.
    pub fn current() -> Self {
        CURRENT.try_with(|current| current.borrow().clone()).unwrap_or_default()
    }

    /// Makes this the thread's scope while `work` runs.
    pub fn enter<T>(&self, work: impl FnOnce() -> T) -> T {
        struct Restore(Scope);
        impl Drop for Restore {
            fn drop(&mut self) {
                let _ = CURRENT.try_with(|current| current.replace(std::mem::take(&mut self.0)));
            }
        }
        let _restore = CURRENT.try_with(|current| Restore(current.replace(self.clone())));
        work()
    }

    /// Whether one of its tasks has a lock of this name, through any client.
    pub(crate) fn has(&self, name: &str) -> bool {
        self.locks().any(|lock| lock.name() == name && lock.holds())
    }

    pub(super) fn locks(&self) -> impl Iterator<Item = &LockHandle> {
        std::iter::successors(self.0.as_deref(), |(_, outer)| outer.0.as_deref())
            .map(|(lock, _)| lock)
    }

    /// Leaves out tasks that have ended, or a job that schedules its own next run would grow its
    /// scope for ever.
    pub(super) fn with(&self, lock: LockHandle) -> Self {
        let is_running = |lock: &&LockHandle| {
            lock.own().is_ok_and(|held| held.update(|state, _| state.shares > 0))
        };
        let mut locks: Vec<_> = self.locks().filter(is_running).cloned().collect();
        locks.reverse();
        locks
            .into_iter()
            .chain([lock])
            .fold(Self(None), |outer, lock| Self(Some(Arc::new((lock, outer)))))
    }
}
