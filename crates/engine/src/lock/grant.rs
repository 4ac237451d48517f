//! One share of a lock, from the store's grant until the result is recorded and the lock released.

use std::mem;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use tslock_rules::error::{Error, Result};
use tslock_rules::ledger::{Conclusion, Ending};
use tslock_rules::options::Options;
use tslock_rules::outcome::Skip;
use tslock_rules::{Backoff, Instant};

use super::fence::next_fence;
use super::handle::{LockHandle, RunInfo};
use super::held::Held;
use crate::job::Job;

/// A result that isn't stored looks like a crash, and its work may be repeated. So the caller goes
/// on trying for this long, and then the background does.
const RECORDING: Duration = Duration::from_secs(2 * 60);
const RECORDING_IN_BACKGROUND: Duration = Duration::from_secs(10 * 60);

/// Dropping it does in the background whatever `end` has not done.
pub struct Grant {
    pub lock: LockHandle,
    job: Option<Box<Job>>,
    pub conclusion: Conclusion,
    /// How many of the lock's shares are this one's. A job has two, so that an unlock inside its
    /// task waits until the result is recorded.
    shares: usize,
}

impl Grant {
    /// The caller has added one share to `held`.
    pub fn new(lock: LockHandle) -> Self {
        Self { lock, job: None, conclusion: Conclusion::of(Ending::NotStarted), shares: 1 }
    }

    fn held(&self) -> &Arc<Held> {
        &self.lock.held
    }

    /// Does what must be done under the lock before the work starts. After a skip, `end` it.
    pub async fn prepare(
        &mut self,
        options: &Options,
        job: Option<Box<Job>>,
    ) -> Result<Option<Skip>> {
        let held = self.held().clone();
        if options.fence == Some(true) && self.lock.fence().is_none() {
            let token = held.peek(|state| state.record.token);
            let fence = next_fence(held.link(), held.name(), &held.key, token).await?;
            held.update(|state, _| state.fence = Some(fence));
        }
        if let Some(job) = job {
            let token = held.update(|state, _| {
                state.shares += 1;
                state.record.token
            });
            self.shares += 1;
            let job = self.job.insert(job);
            if let Some(skip) = job.start(token, held.slot).await? {
                return Ok(Some(skip));
            }
            if let Some(run) = job.run() {
                let (occurrence, due) = (run.stored.occurrence.clone(), run.occurrence.due_time());
                let (attempt, is_recorded) = (run.stored.attempt, false.into());
                self.lock.run = Some(RunInfo { occurrence, due, attempt, is_recorded }.into());
                held.watch(job.journal_key()?);
            }
        }
        self.check_held().map(|()| None)
    }

    /// Not *lost*, which would tell the caller that its task had run.
    pub fn check_held(&self) -> Result<()> {
        if self.lock.holds() {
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
        self.held().locker.check_open().inspect_err(|_| self.held().discard_in_background())?;
        Ok(self.lock.clone())
    }

    /// Notes how the task ended, and what it knew of its lock by then.
    pub fn conclude(&mut self, ending: Ending) {
        self.conclusion = self.held().update(|state, _| {
            let (was_lost, was_stopped) = (state.lease.ever_lost(), state.is_stopped);
            let was_told = state.is_heeded && (was_lost || was_stopped);
            Conclusion { ending, was_lost, was_stopped, was_told }
        });
    }

    /// Records the result, and then releases the lock if this was its last share.
    pub async fn end(mut self) {
        let Ok(link) = self.lock.own().map(|held| held.link()) else { return };
        if self.job.is_some() {
            let give_up = link.host.now() + RECORDING;
            if !Box::pin(self.record(give_up)).await {
                return;
            }
        }
        self.release().await;
    }

    /// The same with one try, for a start that is taken back. After an error, it can be tried again.
    pub async fn withdraw(&mut self) -> Result<()> {
        if let Some(job) = &mut self.job {
            job.end(&self.conclusion).await?;
        }
        self.job = None;
        self.release().await;
        Ok(())
    }

    /// False if it is worth trying again after `give_up`.
    async fn record(&mut self, mut give_up: Instant) -> bool {
        let (link, mut has_warned) = (self.held().locker.link.clone(), false);
        let mut backoff = Backoff::new(Duration::from_millis(20), Duration::from_secs(1));
        while let Some(job) = &mut self.job
            && let Err(error) = job.end(&self.conclusion).await
        {
            let failed = format!("recording the result of {:?} failed", self.lock.name());
            let is_hopeless = !error.is_transient() || !job.has_occurrence();
            // A backup may lock the table for longer than any outage, while the lock is still renewed.
            if error.is_busy() && self.lock.holds() {
                give_up = give_up.max(link.host.now() + RECORDING);
            }
            if is_hopeless || link.host.now() >= give_up {
                link.notifier.warn(format!("{failed}: {error}"));
                self.job.take_if(|_| is_hopeless);
                return is_hopeless;
            } else if !mem::replace(&mut has_warned, true) {
                link.notifier.warn(format!("{failed}; retrying: {error}"));
            }
            link.host.sleep(backoff.pause(link.host.random())).await;
        }
        self.job = None;
        self.lock.run.iter().for_each(|run| run.is_recorded.store(true, Ordering::Relaxed));
        true
    }

    async fn release(&mut self) {
        if self.is_last_to_end() {
            self.held().leave().await;
        }
    }

    /// Gives up its shares. True if the lock has none left, and must be released.
    fn is_last_to_end(&mut self) -> bool {
        let is_last = self.lock.held.remove_shares(mem::take(&mut self.shares));
        if is_last && self.conclusion.ending == Ending::NotStarted {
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
        let conclusion = self.conclusion.clone();
        let mut rest = Self { lock: self.lock.clone(), job, conclusion, shares };
        let give_up = self.held().link().host.now() + RECORDING_IN_BACKGROUND;
        self.held().link().spawn_cleanup(async move {
            rest.record(give_up).await;
            rest.job = None;
            rest.release().await;
        });
    }
}
