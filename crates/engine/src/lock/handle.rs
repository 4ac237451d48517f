//! What every surface's lock object wraps.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use tslock_rules::duration::check_positive;
use tslock_rules::error::{Error, ErrorKind, Result};
use tslock_rules::options::Options;
use tslock_rules::time::DueTime;
use tslock_rules::{Change, Instant};
use tslock_runtime::{UserCode, may_block};

use super::held::{Held, State};

/// A lock. Dropping a handle neither unlocks nor stops renewal. In a forked child, an inherited
/// handle reads as lost, and touches nothing.
///
/// The calls are those of `Lock`, and dropping their futures is safe.
#[derive(Clone)]
pub struct LockHandle {
    pub(crate) held: Arc<Held>,
    pub(super) run: Option<Arc<RunInfo>>,
}

/// What a task that keeps a history is told of its run.
pub(super) struct RunInfo {
    pub occurrence: Option<String>,
    pub due: Option<DueTime>,
    pub attempt: u32,
    pub is_recorded: AtomicBool,
}

impl LockHandle {
    pub fn name(&self) -> &str {
        self.held.name()
    }

    pub fn occurrence(&self) -> Option<&str> {
        self.run.as_ref()?.occurrence.as_deref()
    }

    pub fn due(&self) -> Option<&DueTime> {
        self.run.as_ref()?.due.as_ref()
    }

    pub fn attempt(&self) -> Option<u32> {
        self.run.as_ref().map(|run| run.attempt)
    }

    /// After `Task::finish`, whether the task has an occurrence whose result could not be stored.
    pub fn lacks_result(&self) -> bool {
        let run = self.run.as_ref().filter(|run| run.occurrence.is_some());
        run.is_some_and(|run| !run.is_recorded.load(Ordering::Relaxed))
    }

    pub fn fence(&self) -> Option<u64> {
        self.own().ok()?.peek(|state| state.fence)
    }

    pub fn slot(&self) -> u32 {
        self.held.slot
    }

    /// The holder's own question. It has been told of a loss that makes the answer false.
    pub fn is_held(&self) -> bool {
        self.own().is_ok_and(|held| {
            held.update(|state, _| {
                state.is_heeded |= state.lease.ever_lost() && !state.lease.is_held();
                state.lease.is_held()
            })
        })
    }

    /// The holder's own question. It has been told if the answer is true.
    pub fn is_lost(&self) -> bool {
        let has_fired = self.has_fired();
        if has_fired {
            self.mark_told();
        }
        has_fired
    }

    /// The same for tslock's own use, which tells the holder nothing.
    pub fn has_fired(&self) -> bool {
        self.own().map_or(true, |held| held.fired().is_some())
    }

    /// The *lost* error, once the signal has fired.
    pub fn loss(&self) -> Option<Error> {
        self.own().map_or_else(Some, |held| Some(Error::lost(self.name(), held.fired()?)))
    }

    /// Notes that the holder knows of the signal, or will as soon as it fires. Its task has then
    /// not done its occurrence if it ends after that.
    pub fn mark_told(&self) {
        self.own().iter().for_each(|held| held.update(|state, _| state.is_heeded = true));
    }

    /// Whether an operator has asked the run to stop. The lock is held all the same.
    pub fn is_stopped(&self) -> bool {
        self.read(|state| state.is_stopped)
    }

    /// Whether another may have had the lock, which a `stop` doesn't bring about.
    pub fn was_lost(&self) -> bool {
        self.own().is_err() || self.read(|state| state.lease.ever_lost())
    }

    /// How long the holder can rely on the lock if no renewal gets through, and its grace.
    pub fn time_left(&self) -> (Duration, Duration) {
        let left = |state: &mut State, now: Instant| {
            (now.until(state.lease.deadline()), state.lease.grace())
        };
        self.own().map(|held| held.update(left)).unwrap_or_default()
    }

    /// The holder's own callback.
    pub fn on_lost(&self, callback: impl FnOnce() + Send + 'static) {
        self.mark_told();
        self.on_fired(callback);
    }

    /// The same for tslock's own use, which tells the holder nothing.
    pub fn on_fired(&self, callback: impl FnOnce() + Send + 'static) {
        let Ok(held) = self.own() else { return callback() };
        let mut callback = Some(callback);
        held.update(|state, _| {
            if state.fired.is_none() {
                state
                    .on_lost
                    .extend(callback.take().map(|callback| UserCode::new(Box::new(callback) as _)));
            }
        });
        if let Some(callback) = callback {
            callback();
        }
    }

    pub async fn lost(&self) {
        if let Ok(held) = self.own() {
            held.lost.wait().await;
            self.mark_told();
        }
    }

    pub async fn unlock(&self) -> Result<bool> {
        match self.releasable() {
            Some(held) => held.unlock().await,
            None => Ok(!self.was_lost()),
        }
    }

    /// Unlocks at the end of a scope: a failure is logged.
    pub async fn leave(&self) {
        if let Some(held) = self.releasable() {
            held.leave().await;
        }
    }

    /// The same, with nothing to wait for.
    pub fn leave_in_background(&self) {
        if let Some(held) = self.releasable() {
            held.leave_in_background();
        }
    }

    /// Gives back, with no minimum, a lock whose caller was cancelled before it got it.
    pub async fn discard(&self) {
        if let Ok(held) = self.own() {
            held.discard().await;
        }
    }

    /// The same, with nothing to wait for.
    pub fn discard_in_background(&self) {
        if let Ok(held) = self.own() {
            held.discard_in_background();
        }
    }

    /// The user's last reference was garbage-collected. Warns if the lock will now never end.
    pub fn collected(&self) {
        if self.read(|state| state.lease.renews_for_ever() && state.shares == 0) {
            self.held.link().notifier.warn(format!(
                "lock {:?} was dropped without an unlock, and is held until this process ends",
                self.name()
            ));
        }
    }

    pub async fn extend(&self, duration: Duration) -> Result<()> {
        check_positive("duration", duration)?;
        self.rewrite(Change::Extend(duration)).await
    }

    /// An `extend` that replaces the minimum too, as TSLock's does.
    pub async fn restart(&self, limit: Duration, minimum: Duration) -> Result<()> {
        Options::new().lock_at_most_for(limit).lock_at_least_for(minimum).check()?;
        self.rewrite(Change::Restart { limit, minimum }).await
    }

    pub async fn renew(&self, duration: Duration) -> Result<()> {
        check_positive("duration", duration)?;
        let held = self.own()?.clone();
        self.to_the_end(async move { held.renew(Change::Extend(duration)).await }).await
    }

    pub async fn auto_renew(&self, interval: Duration, max_lifetime: Duration) -> Result<()> {
        check_positive("interval", interval)?;
        check_positive("max_lifetime", max_lifetime)?;
        self.rewrite(Change::AutoRenew { interval, max_lifetime }).await
    }

    async fn rewrite(&self, change: Change) -> Result<()> {
        let held = self.own()?.clone();
        let deadline = held.link().deadline();
        let written = self.to_the_end(async move { held.rewrite(change, deadline).await });
        written.await.inspect_err(|error| {
            if error.kind() == ErrorKind::Lost {
                self.mark_told();
            }
        })
    }

    /// A write holds up the lock's renewals, so it must not depend on its caller to poll it: that
    /// may be cancelled, or be on a blocked event loop.
    async fn to_the_end(
        &self,
        write: impl Future<Output = Result<()>> + Send + 'static,
    ) -> Result<()> {
        if may_block().await {
            return write.await;
        }
        let (sender, result) = futures_channel::oneshot::channel();
        self.held.link().spawn(async move { drop(sender.send(write.await)) });
        self.held.link().catch_up();
        result.await.unwrap_or_else(|_| Err(Error::store("the write ended with no outcome")))
    }

    pub(super) fn own(&self) -> Result<&Arc<Held>> {
        if self.held.link().is_inherited() {
            return Err(Error::lost(self.name(), "it belongs to the parent process"));
        }
        Ok(&self.held)
    }

    /// While nested tasks share a lock, it is left for the last of them to release.
    fn releasable(&self) -> Option<&Arc<Held>> {
        self.own().ok().filter(|held| held.peek(|state| state.shares <= 1))
    }

    /// `is_held` for tslock's own use, which tells the holder nothing.
    pub fn holds(&self) -> bool {
        self.read(|state| state.lease.is_held())
    }

    fn read(&self, test: impl FnOnce(&State) -> bool) -> bool {
        self.own().is_ok_and(|held| held.update(|state, _| test(state)))
    }
}

impl fmt::Debug for LockHandle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("LockHandle")
            .field("name", &self.name())
            .field("held", &self.holds())
            .finish()
    }
}
