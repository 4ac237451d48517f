//! A task under a lock, and tasks nested in it.

use std::cell::RefCell;
use std::sync::Arc;

use super::acquire::Purpose;
use super::{Attempt, Engine, Io, LockHandle};
use crate::rules::Instant;
use crate::{Error, Event, EventKind, Options, Result};

/// The tasks that some code runs inside, innermost first. A binding carries it in its runtime's
/// context; Rust and C keep it in the thread.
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

    fn locks(&self) -> impl Iterator<Item = &LockHandle> {
        std::iter::successors(self.0.as_deref(), |(_, outer)| outer.0.as_deref())
            .map(|(lock, _)| lock)
    }

    /// Leaves out tasks that have ended, or a job that schedules its own next run would grow its
    /// scope for ever.
    fn with(&self, lock: LockHandle) -> Self {
        let is_running = |lock: &&LockHandle| {
            lock.own().is_ok_and(|held| held.update(|state, _| state.tasks > 0))
        };
        let mut locks: Vec<_> = self.locks().filter(is_running).cloned().collect();
        locks.reverse();
        locks
            .into_iter()
            .chain([lock])
            .fold(Self(None), |outer, lock| Self(Some(Arc::new((lock, outer)))))
    }
}

/// A running task's share of a lock. The last share to end releases the lock; dropping one ends
/// it in the background.
#[derive(Debug)]
pub struct Task {
    lock: LockHandle,
    scope: Scope,
    /// `None` once it has ended.
    started: Option<Instant>,
}

impl Engine {
    pub(super) async fn begin_task(
        self: &Arc<Self>,
        io: Io,
        name: &str,
        options: &Options,
        outer: &Scope,
    ) -> Result<Attempt<Task>> {
        options.check()?;
        let lock = match outer.locks().find(|lock| self.join(lock, name)) {
            Some(lock) => lock.clone(),
            None => match self.acquire(io, name, options, Purpose::Task).await? {
                Attempt::Won(lock) => lock,
                Attempt::HeldBy(holder) => return Ok(Attempt::HeldBy(holder)),
            },
        };
        self.notifier.event(EventKind::TaskStarted, name, |event| event);
        let (scope, started) = (outer.with(lock.clone()), Some(self.host.now()));
        Ok(Attempt::Won(Task { lock, scope, started }))
    }

    /// Takes a share of an outer task's lock, if it is this one and is still running and held.
    fn join(self: &Arc<Self>, outer: &LockHandle, name: &str) -> bool {
        Arc::ptr_eq(&outer.0.engine, self)
            && outer.name() == name
            && outer.0.update(|state, _| {
                let joins = state.tasks > 0 && state.lease.is_held();
                state.tasks += usize::from(joins);
                joins
            })
    }
}

impl Task {
    pub fn lock(&self) -> &LockHandle {
        &self.lock
    }

    /// The scope that the task's code must run in.
    pub fn scope(&self) -> &Scope {
        &self.scope
    }

    /// For a runtime that may have kept the task waiting since its lock was granted. After an
    /// error, the task must be finished without being run.
    pub fn check_start(&self) -> Result<()> {
        if self.lock.is_held() {
            return Ok(());
        }
        // Not *lost*, which would tell the caller that its task had run.
        let message = format!("lock {:?} ended before its task could start", self.lock.name());
        Err(Error::store(message).with_hint("lengthen the lease or the limit"))
    }

    /// Ends the task. True if the lock was lost. A failed release is logged.
    pub async fn finish(mut self, io: Io) -> bool {
        if self.end() {
            self.lock.leave(io).await;
        }
        self.lock.is_lost()
    }

    /// Ends a task whose caller was cancelled before it could start, so no minimum applies.
    pub async fn discard(mut self, io: Io) {
        if self.end() {
            self.lock.discard(io).await;
        }
    }

    /// The same, with nothing to wait for.
    pub fn discard_in_background(mut self) {
        if self.end() {
            self.lock.discard_in_background();
        }
    }

    /// True if this was the lock's last task.
    fn end(&mut self) -> bool {
        let (Some(started), Ok(held)) = (self.started.take(), self.lock.own()) else {
            return false;
        };
        let engine = &held.engine;
        engine.notifier.event(EventKind::TaskFinished, self.lock.name(), |event| Event {
            elapsed: Some(started.until(engine.host.now())),
            ..event
        });
        held.update(|state, _| {
            state.tasks -= 1;
            state.tasks == 0
        })
    }
}

impl Drop for Task {
    fn drop(&mut self) {
        if self.end() {
            self.lock.leave_in_background();
        }
    }
}
