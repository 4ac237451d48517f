//! Writes that keep a lock going: renewals, `extend`, `auto_renew` and `renew`.

use std::sync::Arc;

use async_lock::SemaphoreGuard;

use super::held::Held;
use super::sweep::{Claim, Leftover};
use super::{Attempt, Io};
use crate::rules::{Change, Instant, Loss};
use crate::store::api::{Failure, FailureKind, Op, Reply, Request};
use crate::{Error, ErrorKind, EventKind, Result};

impl Held {
    /// Waits for the write in flight, if there is one.
    pub async fn turn_to_write(&self, deadline: Instant) -> Result<SemaphoreGuard<'_>, Failure> {
        self.engine
            .host
            .timeout_at(deadline, self.writing.acquire())
            .await
            .ok_or_else(Failure::timed_out)
    }

    /// Extends the lock if it is still ours. The future must be run to its end.
    pub async fn rewrite(
        self: &Arc<Self>,
        io: Io,
        change: Change,
        deadline: Instant,
    ) -> Result<()> {
        let (engine, name) = (&self.engine, &self.key.name);
        let _turn = self.turn_to_write(deadline).await.map_err(|failure| self.failed(failure))?;
        let (write, request) = self.update(|state, now| {
            state.lease.check_held(name)?;
            let write = state.lease.plan(change, now)?;
            state.lease.handle_sending(&write);
            let (record, receipt) = (state.record.clone(), state.receipt.take());
            let op = Op::Extend { token: record.token, record, ttl: write.ttl };
            Ok::<_, Error>((write, Request { receipt, ..Request::new(&self.key, op) }))
        })?;

        let mut unanswered = false;
        let answer = engine.call(io, request, deadline, &mut unanswered).await;
        self.update(|state, now| {
            if unanswered {
                state.lease.handle_unanswered(&write);
                // Only during the minimum does a release leave a record for this to extend.
                state.stray |= now < state.lease.minimum();
            }
            match &answer {
                Ok(Reply::Done(receipt)) => {
                    state.receipt = *receipt;
                    state.lease.handle_confirmed(&write);
                }
                Ok(_) => state.lease.handle_loss(Loss::Gone),
                Err(_) => {}
            }
        });
        answer.map_err(|mut failure| {
            // A renewal is given less than the timeout, which the usual message names.
            if failure.kind == FailureKind::TimedOut && matches!(change, Change::None) {
                failure.message = "did not answer a renewal in time".into();
                failure.kind = FailureKind::Other;
            }
            self.failed(failure)
        })?;
        self.check_held()?;
        engine.notifier.event(EventKind::Renewed, name, |event| event);
        Ok(())
    }

    fn failed(self: &Arc<Self>, failure: Failure) -> Error {
        self.update(|state, now| state.lease.handle_failed(now));
        self.engine.report(&self.key, failure)
    }

    /// Extends the lock, or takes it again. The future must be run to its end.
    pub async fn renew(self: &Arc<Self>, io: Io, change: Change) -> Result<()> {
        let deadline = self.engine.deadline();
        match self.rewrite(io, change, deadline).await {
            Err(error) if error.kind() == ErrorKind::Lost => {}
            result => return result,
        }
        let turn = self.turn_to_write(deadline).await;
        let _turn = turn.map_err(|failure| self.engine.report(&self.key, failure))?;
        self.retake(io, change, deadline).await?;
        self.check_held()
    }

    /// Does nothing unless the lock is lost and not yet unlocked.
    async fn retake(self: &Arc<Self>, io: Io, change: Change, deadline: Instant) -> Result<()> {
        let engine = &self.engine;
        let Some((write, token)) = self.update(|state, now| {
            let is_lost = !state.lease.is_held() && !state.lease.is_unlocked();
            is_lost.then(|| (state.lease.plan(change, now), state.record.token))
        }) else {
            return Ok(());
        };
        let write = write?;
        engine.check_open()?;

        // The store keeps a lock a little longer than its holder counts on, so ours may be there.
        let mut claim = Claim::new(engine, &self.key);
        let swap = Op::Extend { token, record: claim.record.clone(), ttl: write.ttl };
        let receipt = match claim.store(io, swap, &write, deadline).await? {
            Reply::Done(receipt) => receipt,
            _ => match claim.take(io, &write, deadline).await? {
                Attempt::Won(receipt) => receipt,
                Attempt::HeldBy(holder) => return Err(Error::unavailable(&self.key.name, holder)),
            },
        };

        let (record, stray) = claim.keep();
        let (old, old_stray) = self.update(|state, _| {
            state.lease.handle_retaken(&write);
            state.receipt = receipt;
            let old = std::mem::replace(&mut state.record, record);
            (old, std::mem::replace(&mut state.stray, stray))
        });
        if old_stray {
            let (key, minimum) = (self.key.clone(), Instant::default());
            engine.sweep(Leftover { key, record: old, minimum, may_land_late: true });
        }
        engine.check_open().inspect_err(|_| self.close_in_background())?;
        engine.notifier.event(EventKind::Renewed, &self.key.name, |event| event);
        Ok(())
    }
}
