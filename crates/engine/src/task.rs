//! The life cycle of a task under a lock: begin, start and finish. Every surface goes through it.

use std::cell::RefCell;
use std::future::poll_fn;
use std::panic::{AssertUnwindSafe, resume_unwind};
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures_lite::FutureExt;
use tslock_rules::error::{Argument, Error, Result};
use tslock_rules::event::{Event, EventKind};
use tslock_rules::ledger::{Conclusion, Ending, Waiter};
use tslock_rules::names::check_name;
use tslock_rules::options::Options;
use tslock_rules::outcome::{Attempt, Finished};
use tslock_rules::{Instant, Loss};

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
        self.locks().any(|lock| lock.name() == name && lock.holds())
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
        name: &str,
        options: &Options,
        outer: &Scope,
    ) -> Result<Attempt<Task>> {
        options.check()?;
        check_name(name)?;
        let job = Job::new(self, name, options, true)?;
        let attempt = match outer.locks().find(|lock| self.join(lock, name)) {
            Some(lock) => Box::pin(self.nest(Grant::new(lock.clone()), options, job)).await?,
            None => self.acquire_or_wait(name, options, job, || outer.has(name)).await?,
        };
        let grant = match attempt {
            Attempt::Won(grant) => grant,
            Attempt::Skipped(skip) => return Ok(Attempt::Skipped(skip)),
        };
        self.notifier.event(EventKind::TaskStarted, name, |event| describe_run(event, &grant.lock));
        let (lock, started) = (grant.lock.clone(), self.host.now());
        Ok(Attempt::Won(Task {
            scope: outer.with(lock.clone()),
            grant: Some(grant),
            lock,
            started,
        }))
    }

    /// The whole life cycle, for a task that is Rust's to call. A panic is a failure, and goes on
    /// its way once that is recorded. A task that is waiting when its lock is lost is dropped.
    pub async fn run_task<T, F: Future<Output = (T, Ending)>>(
        self: &Arc<Self>,
        name: &str,
        options: &Options,
        work: impl FnOnce(LockHandle) -> F,
    ) -> Result<Attempt<(T, Finished)>> {
        let task = match self.begin_task(name, options, &Scope::current()).await? {
            Attempt::Won(task) => task,
            Attempt::Skipped(skip) => return Ok(Attempt::Skipped(skip)),
        };
        let lock = match task.start() {
            Ok(lock) => lock,
            Err(error) => {
                task.finish(Ending::NotStarted).await;
                return Err(error);
            }
        };
        let ended = {
            let mut work = pin!(async { work(lock).await });
            let in_scope = poll_fn(|cx| task.scope.enter(|| work.as_mut().poll(cx)));
            let cancelled = async {
                if !options.cancels_on_loss() {
                    std::future::pending::<()>().await;
                }
                task.lock.lost().await;
                None
            };
            async { Some(AssertUnwindSafe(in_scope).catch_unwind().await) }.or(cancelled).await
        };
        let Some(ended) = ended else {
            let error = task.lock.loss().unwrap_or_else(|| Error::lost(name, Loss::Gone));
            task.finish(Ending::Failed("cancelled".to_owned())).await;
            return Err(error);
        };
        let (value, ending) = match ended {
            Ok((value, ending)) => (Ok(value), ending),
            Err(panic) => (Err(panic), Ending::Failed("panic".to_owned())),
        };
        let finished = task.finish(ending).await;
        Ok(Attempt::Won((value.unwrap_or_else(|panic| resume_unwind(panic)), finished)))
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
        mut grant: Grant,
        options: &Options,
        job: Option<Box<Job>>,
    ) -> Result<Attempt<Grant>> {
        let is_named = options.has_occurrence() && options.tick.is_none();
        let mut job =
            job.filter(|job| is_named && job.label().as_deref() != grant.lock.occurrence());
        job.iter_mut().for_each(|job| job.call.is_nested = true);
        if job.is_some() && options.once.is_none() && grant.lock.held.has_siblings {
            // The holder of another slot would take this run for one that had crashed.
            let name = Argument(if options.due.is_some() { "due" } else { "schedule" });
            let message =
                format!("{name} can't be used inside a task that has {}", Argument("slots"));
            return Err(Error::invalid(message).with_hint("give the inner task a name of its own"));
        }
        let Some(mut skip) = grant.prepare(options, job.clone()).await? else {
            return Ok(Attempt::Won(grant));
        };
        let waiter = Waiter::new(options, None, self.host.now());
        self.announce_skip(grant.lock.name(), &waiter, job.as_deref(), &mut skip, Duration::ZERO);
        grant.end().await;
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

    /// Records how the task ended, and releases the lock. Failures are
    /// logged, and dropping the future leaves the rest to the background.
    pub fn finish(mut self, ending: Ending) -> impl Future<Output = Finished> + Send + use<> {
        let (grant, lock) = (self.end(|| ending), self.lock.clone());
        // A plain lock's task has no occurrence to leave undone.
        let is_failure = grant.as_ref().is_none_or(|grant| match &grant.conclusion {
            Conclusion { ending: Ending::Succeeded(_), .. } if lock.occurrence().is_none() => false,
            conclusion => !conclusion.is_done(),
        });
        async move {
            if let Some(grant) = grant {
                grant.end().await;
            }
            Finished { lock_lost: lock.was_lost(), is_failure }
        }
    }

    /// Ends a task whose caller was cancelled before it could start, with nothing to wait for.
    pub fn discard_in_background(mut self) {
        self.end(|| Ending::NotStarted);
    }

    fn end(&mut self, ending: impl FnOnce() -> Ending) -> Option<Grant> {
        let (mut grant, engine) = (self.grant.take()?, &self.lock.own().ok()?.engine);
        grant.conclude(ending());
        engine.notifier.event(EventKind::TaskFinished, self.lock.name(), |event| {
            describe_run(event, &self.lock);
            event.elapsed = Some(self.started.until(engine.host.now()));
            event.result = grant.conclusion.result().map(|(result, _)| result);
        });
        Some(grant)
    }
}

fn describe_run(event: &mut Event, lock: &LockHandle) {
    (event.occurrence, event.attempt) = (lock.occurrence().map(str::to_owned), lock.attempt());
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
