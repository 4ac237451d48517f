//! Taking a lock, and waiting for one.

use std::sync::Arc;
use std::time::Duration;

use futures_lite::future::or;

use super::held::Held;
use super::sweep::Claim;
use super::{Attempt, Engine, Io, LockHandle};
use crate::duration::format_duration;
use crate::rules::tick::Tick;
use crate::rules::{Backoff, Instant, Write};
use crate::store::api::{Failure, Key, Op, Receipt, Reply, Request};
use crate::{Error, Event, EventKind, Options, Result};

const FIRST_RETRY: Duration = Duration::from_millis(10);
const DEFAULT_RETRY_INTERVAL: Duration = Duration::from_millis(500);

/// What a lock is taken for. `close` leaves a task's lock alone.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    Handle,
    Task,
}

impl Engine {
    pub(super) async fn acquire(
        self: &Arc<Self>,
        io: Io,
        name: &str,
        options: &Options,
        purpose: Purpose,
    ) -> Result<Attempt<LockHandle>> {
        options.check()?;
        let key = self.key(name)?;
        self.check_open()?;
        let started = self.host.now();
        self.notifier.event(EventKind::Attempt, name, |event| event);
        let attempt = self.contend(io, &key, options, purpose, started + options.wait).await?;
        let (kind, holder) = match &attempt {
            Attempt::Won(_) => (EventKind::Acquired, &*self.holder),
            Attempt::HeldBy(holder) => (EventKind::Skipped, holder.as_str()),
        };
        self.notifier.event(kind, name, |event| Event {
            holder: Some(holder.to_owned()),
            elapsed: Some(started.until(self.host.now())),
            ..event
        });
        Ok(attempt)
    }

    async fn contend(
        self: &Arc<Self>,
        io: Io,
        key: &Arc<Key>,
        options: &Options,
        purpose: Purpose,
        give_up: Instant,
    ) -> Result<Attempt<LockHandle>> {
        let tick = options.tick.map(|period| Tick::new(self.host.wall_clock(), period));
        let ceiling = options.retry_interval.unwrap_or(DEFAULT_RETRY_INTERVAL);
        let mut backoff = Backoff::new(FIRST_RETRY, ceiling);
        loop {
            // Read without the lock: a lagging replica that took it just to look could make the
            // next tick's callers skip.
            if let Some(tick) = &tick
                && let Some(holder) = Box::pin(self.who_spent(io, &key.name, tick)).await?
            {
                return Ok(Attempt::HeldBy(holder));
            }
            let holder = match (self.take(io, key, options, purpose).await?, &tick) {
                (Attempt::Won(lock), Some(tick)) => {
                    return Box::pin(self.spend(io, lock, tick)).await;
                }
                (Attempt::Won(lock), None) => return Ok(Attempt::Won(lock)),
                (Attempt::HeldBy(holder), _) => holder,
            };
            let now = self.host.now();
            if now >= give_up {
                return Ok(Attempt::HeldBy(holder));
            }
            let retry = (now + backoff.pause(self.host.random())).min(give_up);
            or(self.host.sleep_until(retry), async { *self.closed.wait().await }).await;
            self.check_open()?;
        }
    }

    async fn take(
        self: &Arc<Self>,
        io: Io,
        key: &Arc<Key>,
        options: &Options,
        purpose: Purpose,
    ) -> Result<Attempt<LockHandle>> {
        let mut claim = Claim::new(self, key);
        let write = Write::first(options, self.host.now());
        Ok(match claim.take(io, &write, write.sent + self.settings.timeout).await? {
            Attempt::Won(receipt) => {
                Attempt::Won(Held::start(claim, &write, receipt, purpose).map(LockHandle)?)
            }
            Attempt::HeldBy(holder) => Attempt::HeldBy(holder),
        })
    }

    pub(super) fn check_open(&self) -> Result<()> {
        if self.closed.is_initialized() { Err(Error::closed()) } else { Ok(()) }
    }
}

impl Claim<'_> {
    /// Stores the record if the lock is free.
    pub(super) async fn take(
        &mut self,
        io: Io,
        write: &Write,
        deadline: Instant,
    ) -> Result<Attempt<Option<Receipt>>> {
        let take = Op::Take { record: self.record.clone(), ttl: write.ttl };
        match self.store(io, take, write, deadline).await? {
            Reply::Done(receipt) => Ok(Attempt::Won(receipt)),
            Reply::Held(entry) => Ok(Attempt::HeldBy(entry.holder)),
            _ => Err(self.engine.report(self.key, Failure::contended())),
        }
    }

    /// Sends `op`, which writes this record. `Done` means that it is granted, and in time.
    pub(super) async fn store(
        &mut self,
        io: Io,
        op: Op,
        write: &Write,
        deadline: Instant,
    ) -> Result<Reply> {
        let (engine, key) = (self.engine, self.key);
        let answer = engine.call(io, Request::new(key, op), deadline, &mut self.unanswered).await;
        let reply = match answer.map_err(|failure| engine.report(key, failure))? {
            // An earlier copy of the request landed, and its reply was lost.
            Reply::Held(entry) if entry.token == Some(self.record.token) => Reply::Done(None),
            reply => reply,
        };
        self.granted = matches!(reply, Reply::Done(_));
        if self.granted && write.is_late(engine.host.now()) {
            let ttl = format_duration(write.ttl);
            let late = Failure::new(format!("granted the lock only after its {ttl} had passed"));
            return Err(engine.report(key, late.hint("lengthen the lease or the limit")));
        }
        Ok(reply)
    }
}
