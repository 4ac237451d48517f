//! One share of a lock, from the store's grant until the result is recorded and the lock released.

use std::mem;
use std::sync::Arc;
use std::time::Duration;

use tslock_rules::error::{Error, Result};
use tslock_rules::options::Options;
use tslock_rules::outcome::Skip;
use tslock_rules::tally::Ending;
use tslock_rules::{Backoff, Instant};
use tslock_store::dispatch::Io;

use super::handle::{LockHandle, RunInfo};
use super::held::Held;
use super::job::Job;

/// A result that isn't stored looks like a crash, and its work may be repeated. So the caller goes
/// on trying for this many timeouts, and then the background does.
const TIMEOUTS_TO_RECORD: u32 = 5;
const RECORDING_IN_BACKGROUND: Duration = Duration::from_secs(10 * 60);

/// Dropping it does in the background whatever `end` has not done.
pub struct Grant {
    pub lock: LockHandle,
    job: Option<Box<Job>>,
    ending: Ending,
    /// Whether the lock had been lost when the task ended.
    was_lost: bool,
    /// How many of the lock's shares are this one's. A job whose result others act on has two, so
    /// that an unlock inside its task waits until the result is recorded.
    shares: usize,
}

impl Grant {
    /// The caller has added one share to `held`.
    pub fn new(lock: LockHandle) -> Self {
        Self { lock, job: None, ending: Ending::NotStarted, was_lost: false, shares: 1 }
    }

    fn held(&self) -> &Arc<Held> {
        &self.lock.held
    }

    /// Does what must be done under the lock before the work starts. After a skip, `end` it.
    pub async fn prepare(
        &mut self,
        io: Io,
        options: &Options,
        job: Option<Box<Job>>,
    ) -> Result<Option<Skip>> {
        let held = self.held().clone();
        if options.fence == Some(true) && self.lock.fence().is_none() {
            let fence = held.engine.next_fence(io, held.name()).await?;
            held.update(|state, _| state.fence = Some(fence));
        }
        if let Some(job) = job {
            let extra = usize::from(job.tracks_results());
            let token = held.update(|state, _| {
                state.shares += extra;
                state.record.token
            });
            self.shares += extra;
            let job = self.job.insert(job);
            if let Some(skip) = job.start(io, token, held.slot).await? {
                return Ok(Some(skip));
            }
            let info = job
                .run()
                .map(|run| RunInfo { occurrence: run.occurrence.clone(), attempt: run.attempt });
            self.lock.run = info.map(Arc::new);
        }
        self.check_held().map(|()| None)
    }

    /// Not *lost*, which would tell the caller that its task had run.
    pub fn check_held(&self) -> Result<()> {
        if self.lock.is_held() {
            return Ok(());
        }
        let message = format!("lock {:?} ended before its task could start", self.lock.name());
        Err(Error::store(message).with_hint("lengthen the lease or the limit"))
    }

    /// For `try_lock` and `acquire`, whose caller ends the lock itself.
    pub fn into_handle(mut self) -> Result<LockHandle> {
        self.job = None;
        self.lock.held.remove_shares(mem::take(&mut self.shares));
        // Either `close` finds the lock with no shares, or this finds the client closed.
        self.held().engine.check_open().inspect_err(|_| self.held().discard_in_background())?;
        Ok(self.lock.clone())
    }

    pub fn set_ending(&mut self, ending: Ending) {
        (self.ending, self.was_lost) = (ending, self.job.is_some() && self.lock.is_lost());
    }

    /// Records the result, and then releases the lock if this was its last share.
    pub async fn end(mut self, io: Io) {
        let Ok(engine) = self.lock.own().map(|held| &held.engine) else { return };
        if self.job.is_some() {
            let give_up = engine.host.now() + engine.settings.timeout * TIMEOUTS_TO_RECORD;
            if !Box::pin(self.record(io, give_up)).await {
                return;
            }
        }
        self.release(io).await;
    }

    /// False if it is worth trying again after `give_up`.
    async fn record(&mut self, io: Io, give_up: Instant) -> bool {
        let engine = self.held().engine.clone();
        let mut backoff = Backoff::new(Duration::from_millis(20), Duration::from_secs(1));
        while let Some(job) = &mut self.job
            && let Err(error) = job.end(io, &self.ending, self.was_lost).await
        {
            let is_hopeless = !error.is_transient() || !job.tracks_results();
            if is_hopeless || engine.host.now() >= give_up {
                let name = self.lock.name();
                engine.notifier.warn(format!("recording the result of {name:?} failed: {error}"));
                self.job.take_if(|_| is_hopeless);
                return is_hopeless;
            }
            engine.host.sleep(backoff.pause(engine.host.random())).await;
        }
        self.job = None;
        true
    }

    async fn release(&mut self, io: Io) {
        if self.is_last_to_end() {
            self.held().leave(io).await;
        }
    }

    /// Gives up its shares. True if the lock has none left, and must be released.
    fn is_last_to_end(&mut self) -> bool {
        let is_last = self.lock.held.remove_shares(mem::take(&mut self.shares));
        if is_last && self.ending == Ending::NotStarted {
            self.held().update(|state, _| state.lease.handle_discard());
        }
        is_last
    }
}

impl Drop for Grant {
    fn drop(&mut self) {
        if self.shares == 0 || self.lock.own().is_err() {
            return;
        }
        if self.job.is_none() {
            if self.is_last_to_end() {
                self.held().leave_in_background();
            }
            return;
        }
        let (job, shares) = (self.job.take(), mem::take(&mut self.shares));
        let mut rest =
            Self { lock: self.lock.clone(), job, shares, ending: self.ending.clone(), ..*self };
        let give_up = self.held().engine.host.now() + RECORDING_IN_BACKGROUND;
        self.held().engine.spawn_cleanup(async move {
            rest.record(Io::Background, give_up).await;
            rest.job = None;
            rest.release(Io::Background).await;
        });
    }
}
