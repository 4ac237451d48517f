//! The life cycle of a task under a lock: begin, start and finish. Every surface goes through it.

use std::future::poll_fn;
use std::panic::{AssertUnwindSafe, resume_unwind};
use std::pin::pin;

use futures_lite::FutureExt;
use tslock_rules::error::{Error, Result};
use tslock_rules::event::{Event, EventKind};
use tslock_rules::ledger::{Conclusion, Ending};
use tslock_rules::options::Options;
use tslock_rules::outcome::Finished;
use tslock_rules::{Instant, Loss};

use super::grant::Grant;
use super::handle::LockHandle;
use super::scope::Scope;

/// A task's share of a lock. The last share to end releases the lock. Dropping a task ends it as
/// cancelled, in the background.
pub struct Task {
    /// `None` once it has ended.
    grant: Option<Grant>,
    lock: LockHandle,
    scope: Scope,
    started: Instant,
}

impl Task {
    pub(crate) fn begin(grant: Grant, outer: &Scope) -> Self {
        let (lock, link) = (grant.lock.clone(), grant.lock.held.link());
        link.notifier
            .event(EventKind::TaskStarted, lock.name(), |event| describe_run(event, &lock));
        Self { started: link.host.now(), scope: outer.with(lock.clone()), grant: Some(grant), lock }
    }

    /// The rest of the life cycle, for a task that is Rust's to call. A panic is a failure, and goes
    /// on its way once that is recorded. A task that is waiting when its lock is lost is dropped.
    pub(crate) async fn run<T, F: Future<Output = (T, Ending)>>(
        self,
        options: &Options,
        work: impl FnOnce(LockHandle) -> F,
    ) -> Result<(T, Finished)> {
        let lock = match self.start() {
            Ok(lock) => lock,
            Err(error) => {
                self.finish(Ending::NotStarted).await;
                return Err(error);
            }
        };
        let ended = {
            let mut work = pin!(async { work(lock).await });
            let in_scope = poll_fn(|cx| self.scope.enter(|| work.as_mut().poll(cx)));
            let cancelled = async {
                if !options.cancels_on_loss() {
                    std::future::pending::<()>().await;
                }
                self.lock.lost().await;
                None
            };
            async { Some(AssertUnwindSafe(in_scope).catch_unwind().await) }.or(cancelled).await
        };
        let Some(ended) = ended else {
            let error =
                self.lock.loss().unwrap_or_else(|| Error::lost(self.lock.name(), Loss::Gone));
            self.finish(Ending::Failed("cancelled".to_owned())).await;
            return Err(error);
        };
        let (value, ending) = match ended {
            Ok((value, ending)) => (Ok(value), ending),
            Err(panic) => (Err(panic), Ending::Failed("panic".to_owned())),
        };
        let finished = self.finish(ending).await;
        Ok((value.unwrap_or_else(|panic| resume_unwind(panic)), finished))
    }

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
        let (mut grant, link) = (self.grant.take()?, self.lock.own().ok()?.link());
        grant.conclude(ending());
        link.notifier.event(EventKind::TaskFinished, self.lock.name(), |event| {
            describe_run(event, &self.lock);
            event.elapsed = Some(self.started.until(link.host.now()));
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
