//! Writes that keep a lock going: renewals, `extend`, `auto_renew` and `renew`.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use async_lock::SemaphoreGuard;
use futures_lite::future::or;
use tslock_rules::error::{Error, ErrorKind, Result};
use tslock_rules::event::EventKind;
use tslock_rules::outcome::Attempt;
use tslock_rules::{Change, Instant, Loss};
use tslock_store::api::{Answer, Failure, FailureKind, Op, Reply, Request, Written};

use super::claim::Claim;
use super::fence::next_fence;
use super::held::{Held, Release};
use super::sweep::Leftover;

/// Counts itself for as long as it lives.
struct Counted<'a>(&'a AtomicUsize);

impl<'a> Counted<'a> {
    fn new(count: &'a AtomicUsize) -> Self {
        count.fetch_add(1, Ordering::Relaxed);
        Self(count)
    }
}

impl Drop for Counted<'_> {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Ordering::Relaxed);
    }
}

impl Held {
    /// Waits for the write in flight, if there is one.
    pub async fn turn_to_write(&self, deadline: Instant) -> Result<SemaphoreGuard<'_>, Failure> {
        if let Some(turn) = self.writing.try_acquire() {
            return Ok(turn);
        }
        let _counted = Counted::new(&self.writers);
        let turn = self.link().host.timeout_at(deadline, self.writing.acquire()).await;
        turn.ok_or_else(Failure::timed_out)
    }

    /// A renewal waits for its answer far longer than the timeout, but keeps no other write waiting
    /// for more than half of that.
    async fn give_way(&self) -> Answer {
        let (host, timeout) = (&self.link().host, self.link().timeout);
        loop {
            host.timeout_at(host.now() + timeout / 2, std::future::pending::<()>()).await;
            if self.writers.load(Ordering::Relaxed) > 0 {
                return Err(Failure::timed_out());
            }
        }
    }

    /// Extends the lock if it is still ours. The future must be run to its end.
    pub async fn rewrite(self: &Arc<Self>, change: Change, deadline: Instant) -> Result<()> {
        let (link, name) = (self.link(), self.name());
        let _turn = self.turn_to_write(deadline).await.map_err(|failure| self.failed(failure))?;
        let (write, request) = self.update(|state, now| {
            state.lease.check_held(name)?;
            let write = state.lease.plan(change, now)?;
            state.lease.handle_sending(&write);
            state.longest_ttl = state.longest_ttl.max(write.stored_for());
            let (record, receipt) = (state.record.clone(), state.receipt.take());
            let op = Op::Extend { token: record.token, record, ttl: write.stored_for() };
            Ok::<_, Error>((write, Request { receipt, ..Request::new(&self.key, op) }))
        })?;

        let mut unanswered = false;
        let call = link.call(request, deadline, &mut unanswered);
        let answer = if matches!(change, Change::None) {
            or(call, self.give_way()).await
        } else {
            call.await
        };
        let answer = answer.and_then(Reply::extended);
        self.update(|state, now| {
            if unanswered {
                state.lease.handle_unanswered(&write);
                // Only during the minimum does a release leave a record for this to extend.
                state.stray |= now < state.lease.minimum();
            }
            match &answer {
                Ok(Written::Done(receipt)) => {
                    state.receipt = *receipt;
                    state.lease.handle_confirmed(&write);
                }
                Ok(Written::Refused) => state.lease.handle_loss(Loss::Gone),
                Err(_) => {}
            }
        });
        answer.map_err(|mut failure| {
            // A renewal doesn't go by the timeout, which the usual message names.
            if failure.kind == FailureKind::TimedOut && matches!(change, Change::None) {
                failure.message = "did not answer a renewal in time".into();
                failure.kind = FailureKind::Other;
            }
            self.failed(failure)
        })?;
        self.check_held()?;
        link.notifier.event(EventKind::Renewed, name, |_| ());
        Ok(())
    }

    fn failed(self: &Arc<Self>, failure: Failure) -> Error {
        self.update(|state, now| state.lease.handle_failed(now));
        self.link().report(&self.key, failure)
    }

    /// Extends the lock, or takes it again. The future must be run to its end.
    pub async fn renew(self: &Arc<Self>, change: Change) -> Result<()> {
        let deadline = self.link().deadline();
        match self.rewrite(change, deadline).await {
            Err(error) if error.kind() == ErrorKind::Lost => {}
            result => return result,
        }
        let turn = self.turn_to_write(deadline).await;
        let _turn = turn.map_err(|failure| self.link().report(&self.key, failure))?;
        self.retake(change, deadline).await?;
        self.check_held()
    }

    /// Does nothing unless the lock is lost and not yet unlocked.
    async fn retake(self: &Arc<Self>, change: Change, deadline: Instant) -> Result<()> {
        let link = self.link();
        let Some((write, token, is_fenced)) = self.update(|state, now| {
            let is_lost = !state.lease.is_held() && !state.lease.is_unlocked();
            is_lost
                .then(|| (state.lease.plan(change, now), state.record.token, state.fence.is_some()))
        }) else {
            return Ok(());
        };
        let write = write?;
        self.locker.check_open()?;

        // The store keeps a lock a little longer than its holder counts on, so ours may be there.
        let mut claim = Claim::new(&self.locker, &self.key, &write);
        let receipt = match claim.take_over(token, deadline).await? {
            Attempt::Won(receipt) => receipt,
            Attempt::Skipped(skip) => return Err(skip.to_error(self.name())),
        };

        // Others may have held it meanwhile, with higher tokens.
        let fence = match is_fenced {
            true => Some(next_fence(link, self.name(), &self.key, claim.token()).await?),
            false => None,
        };

        let (record, stray) = claim.keep();
        let leftovers = self.update(|state, _| {
            let old = state
                .stray
                .then(|| Leftover { minimum: Instant::default(), ..self.leftover(state, true) });
            state.lease.handle_retaken(&write);
            (state.record, state.receipt, state.stray, state.fence) =
                (record, receipt, stray, fence);
            state.longest_ttl = state.longest_ttl.max(write.stored_for());
            // An unlock that gave up meanwhile knew only of the old record.
            [old, (state.release != Release::Open).then(|| self.leftover(state, stray))]
        });
        leftovers.into_iter().flatten().for_each(|leftover| self.locker.sweeper.sweep(leftover));
        self.locker.check_open().inspect_err(|_| self.close_in_background())?;
        link.notifier.event(EventKind::Renewed, self.name(), |_| ());
        Ok(())
    }
}
