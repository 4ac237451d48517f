//! The life cycle of a task under a lock: begin, start and finish. Every surface goes through it.

use std::cell::RefCell;
use std::future::poll_fn;
use std::panic::{AssertUnwindSafe, resume_unwind};
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures_lite::FutureExt;
use tslock_rules::Instant;
use tslock_rules::error::{Argument, Error, Result};
use tslock_rules::event::EventKind;
use tslock_rules::options::Options;
use tslock_rules::outcome::Attempt;
use tslock_rules::tally::Ending;
use tslock_store::dispatch::Io;

use super::grant::Grant;
use super::handle::LockHandle;
use super::job::Job;
use super::state::Engine;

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

    /// Whether one of its tasks has a lock of this name, through any client.
    pub(super) fn has(&self, name: &str) -> bool {
        self.locks().any(|lock| lock.name() == name && lock.is_held())
    }

    fn locks(&self) -> impl Iterator<Item = &LockHandle> {
        std::iter::successors(self.0.as_deref(), |(_, outer)| outer.0.as_deref())
            .map(|(lock, _)| lock)
    }

    /// Leaves out tasks that have ended, or a job that schedules its own next run would grow its
    /// scope for ever.
    fn with(&self, lock: LockHandle) -> Self {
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

/// A task's share of a lock. The last share to end releases the lock. Dropping a task ends it as
/// cancelled, in the background.
pub struct Task {
    /// `None` once it has ended.
    grant: Option<Grant>,
    lock: LockHandle,
    scope: Scope,
    started: Instant,
}

impl Engine {
    pub async fn begin_task(
        self: &Arc<Self>,
        io: Io,
        name: &str,
        options: &Options,
        outer: &Scope,
    ) -> Result<Attempt<Task>> {
        options.check()?;
        let job = Job::new(self, name, options, true)?;
        let attempt = match outer.locks().find(|lock| self.join(lock, name)) {
            Some(lock) => Box::pin(self.nest(io, Grant::new(lock.clone()), options, job)).await?,
            None => self.acquire_or_wait(io, name, options, job, || outer.has(name)).await?,
        };
        let grant = match attempt {
            Attempt::Won(grant) => grant,
            Attempt::Skipped(skip) => return Ok(Attempt::Skipped(skip)),
        };
        self.notifier.event(EventKind::TaskStarted, name, |_| ());
        let (lock, started) = (grant.lock.clone(), self.host.now());
        Ok(Attempt::Won(Task {
            scope: outer.with(lock.clone()),
            grant: Some(grant),
            lock,
            started,
        }))
    }

    /// The whole life cycle, for a task that is Rust's to call. Gives its value, and whether the
    /// lock was lost. A panic is a failure, and goes on its way once that is recorded.
    pub async fn run_task<T, F: Future<Output = (T, Ending)>>(
        self: &Arc<Self>,
        io: Io,
        name: &str,
        options: &Options,
        work: impl FnOnce(LockHandle) -> F,
    ) -> Result<Attempt<(T, bool)>> {
        let task = match self.begin_task(io, name, options, &Scope::current()).await? {
            Attempt::Won(task) => task,
            Attempt::Skipped(skip) => return Ok(Attempt::Skipped(skip)),
        };
        let lock = match task.start() {
            Ok(lock) => lock,
            Err(error) => {
                task.finish(io, Ending::NotStarted).await;
                return Err(error);
            }
        };
        let ended = {
            let mut work = pin!(async { work(lock).await });
            let in_scope = poll_fn(|cx| task.scope.enter(|| work.as_mut().poll(cx)));
            AssertUnwindSafe(in_scope).catch_unwind().await
        };
        let (value, ending) = match ended {
            Ok((value, ending)) => (Ok(value), ending),
            Err(panic) => (Err(panic), Ending::Failed("panic".to_owned())),
        };
        let lock_lost = task.finish(io, ending).await;
        Ok(Attempt::Won((value.unwrap_or_else(|panic| resume_unwind(panic)), lock_lost)))
    }

    /// Takes a share of an outer task's lock, if it is this one and is still running and held.
    fn join(self: &Arc<Self>, outer: &LockHandle, name: &str) -> bool {
        Arc::ptr_eq(&outer.held.engine, self)
            && outer.name() == name
            && outer.held.update(|state, _| {
                let joins = state.shares > 0 && state.lease.is_held();
                state.shares += usize::from(joins);
                joins
            })
    }

    /// A nested task just runs, as part of the outer one. But a due time or `once` key of its own
    /// still counts, or nesting could repeat a migration.
    async fn nest(
        &self,
        io: Io,
        mut grant: Grant,
        options: &Options,
        job: Option<Box<Job>>,
    ) -> Result<Attempt<Grant>> {
        let is_named = options.schedule.is_some() || options.once.is_some();
        let job = job.filter(|job| is_named && job.label().as_deref() != grant.lock.occurrence());
        if job.is_some() && grant.lock.held.has_siblings {
            // The holder of another slot would take this run for one that had crashed.
            let name = Argument(if options.once.is_some() { "once" } else { "schedule" });
            let message =
                format!("{name} can't be used inside a task that has {}", Argument("slots"));
            return Err(Error::invalid(message).with_hint("give the inner task a name of its own"));
        }
        let Some(mut skip) = grant.prepare(io, options, job).await? else {
            return Ok(Attempt::Won(grant));
        };
        self.announce_skip(grant.lock.name(), options, &mut skip, Duration::ZERO);
        grant.end(io).await;
        Ok(Attempt::Skipped(skip))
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

    /// Call it just before the task's code, since a runtime may have kept that waiting past the
    /// lock's end. After an error, finish the task as `NotStarted`.
    pub fn start(&self) -> Result<LockHandle> {
        self.grant.iter().try_for_each(Grant::check_held).map(|()| self.lock.clone())
    }

    /// Records how the task ended, and releases the lock. True if that was lost. Failures are
    /// logged, and dropping the future leaves the rest to the background.
    pub fn finish(mut self, io: Io, ending: Ending) -> impl Future<Output = bool> + Send + use<> {
        let (grant, lock) = (self.end(|| ending), self.lock.clone());
        async move {
            if let Some(grant) = grant {
                grant.end(io).await;
            }
            lock.is_lost()
        }
    }

    /// Ends a task whose caller was cancelled before it could start, with nothing to wait for.
    pub fn discard_in_background(mut self) {
        self.end(|| Ending::NotStarted);
    }

    fn end(&mut self, ending: impl FnOnce() -> Ending) -> Option<Grant> {
        let (mut grant, engine) = (self.grant.take()?, &self.lock.own().ok()?.engine);
        grant.set_ending(ending());
        engine.notifier.event(EventKind::TaskFinished, self.lock.name(), |event| {
            event.elapsed = Some(self.started.until(engine.host.now()));
        });
        Some(grant)
    }
}

impl Drop for Task {
    fn drop(&mut self) {
        self.end(|| Ending::Failed("cancelled".to_owned()));
    }
}

impl std::fmt::Debug for Task {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Task").field("lock", &self.lock).finish_non_exhaustive()
    }
}
