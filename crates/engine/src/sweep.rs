//! Removes, in the background, what a failed or cancelled call may have left in the store.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use tslock_rules::duration::format_duration;
use tslock_rules::error::Result;
use tslock_rules::outcome::{Attempt, Skip};
use tslock_rules::reason::Reason;
use tslock_rules::{Backoff, Instant, Write};
use tslock_store::api::{Failure, FailureKind, Key, Op, Receipt, Record, Reply, Request};

use super::state::Engine;

/// Bounds the memory that an outage can take. Past it, leftovers run out by themselves.
const MOST_SWEEPS: usize = 10_000;
/// A server that resumes may get to an old connection's request after ours, so a sweep looks again
/// after each of these pauses, in milliseconds.
const LATER_LOOKS: [u64; 5] = [50, 200, 1_000, 4_000, 15_000];
/// What a store's rounding and a late request can add to a lock's life.
const LEEWAY: Duration = Duration::from_secs(30);

/// A record that may be in the store with nobody holding it.
pub struct Leftover {
    pub key: Arc<Key>,
    pub record: Record,
    /// The lock stays taken until then.
    pub minimum: Instant,
    /// The longest that the store was asked to keep it.
    pub ttl: Duration,
    /// Whether a request to store it may still be on its way.
    pub may_land_late: bool,
}

impl Engine {
    pub fn sweep(self: &Arc<Self>, leftover: Leftover) {
        if self.sweeps.fetch_add(1, Ordering::Relaxed) >= MOST_SWEEPS {
            self.sweeps.fetch_sub(1, Ordering::Relaxed);
            return self.notifier.warn(format!(
                "lock {:?} may stay taken until it runs out: too many releases await the store",
                leftover.key.lock_name()
            ));
        }
        let (engine, ends) = (self.clone(), self.host.now() + leftover.ttl + LEEWAY);
        self.spawn_cleanup(async move {
            let (soon, later) =
                if leftover.may_land_late { LATER_LOOKS.split_at(1) } else { (&[][..], &[][..]) };
            let is_answered = engine.remove(&leftover, ends).await
                && engine.look_again(&leftover, soon, ends).await;
            // `close` doesn't wait for the rest.
            engine.clone().spawn(async move {
                engine.look_again(&leftover, if is_answered { later } else { &[] }, ends).await;
                engine.sweeps.fetch_sub(1, Ordering::Relaxed);
            });
        });
    }

    async fn look_again(&self, leftover: &Leftover, pauses: &[u64], ends: Instant) -> bool {
        for &pause in pauses {
            self.host.sleep(Duration::from_millis(pause)).await;
            if !self.remove(leftover, ends).await {
                return false;
            }
        }
        true
    }

    /// Tries until the store answers. False if it is denied, or the lock would have run out by then.
    async fn remove(&self, leftover: &Leftover, ends: Instant) -> bool {
        let (host, server) = (&self.host, leftover.key.server);
        let mut backoff = Backoff::new(Duration::from_millis(20), Duration::from_secs(1));
        loop {
            let keep = host.now().until(leftover.minimum);
            let release = Op::Release { record: leftover.record.clone(), keep };
            // Boxed, so that a sweep which is only waiting takes little memory.
            let answer = Box::pin(self.ask(&leftover.key, release)).await;
            match answer.map_err(|failure| failure.kind) {
                Ok(_) | Err(FailureKind::Damaged) => return true,
                Err(FailureKind::Denied) => return false,
                Err(_) => {}
            }
            let (failed_at, pause) = (host.now(), backoff.pause(host.random()));
            let wait = async {
                host.sleep(pause).await;
                // While the server is silent, one sweep at a time gets past here to probe it.
                let _probing = self.probing[server].acquire().await;
                if self.dispatcher.last_answer(server) <= Some(failed_at) {
                    host.sleep(pause.min(Duration::from_millis(200))).await;
                }
            };
            if host.timeout_at(ends, wait).await.is_none() {
                return false;
            }
        }
    }
}

/// A record on its way into the store. Unless it is kept, dropping this sweeps it out again.
pub struct Claim<'a> {
    pub engine: &'a Arc<Engine>,
    pub key: &'a Arc<Key>,
    pub write: &'a Write,
    pub record: Record,
    granted: bool,
    unanswered: bool,
}

impl<'a> Claim<'a> {
    pub fn new(engine: &'a Arc<Engine>, key: &'a Arc<Key>, write: &'a Write) -> Self {
        Self { engine, key, write, record: engine.new_record(), granted: false, unanswered: false }
    }

    /// Stores the record if the lock is free.
    pub async fn take(&mut self, deadline: Instant) -> Result<Attempt<Option<Receipt>>> {
        let take = Op::Take { record: self.record.clone(), ttl: self.write.stored_for() };
        match self.store(take, deadline).await? {
            Reply::Done(receipt) => Ok(Attempt::Won(receipt)),
            Reply::Held(entry) => Ok(Attempt::Skipped(Skip::new(Reason::Held, entry.holder))),
            _ => Err(self.engine.report(self.key, Failure::contended())),
        }
    }

    /// Sends `op`, which writes this record. `Done` means that it is granted, and in time.
    pub async fn store(&mut self, op: Op, deadline: Instant) -> Result<Reply> {
        let (engine, key) = (self.engine, self.key);
        let answer = engine.call(Request::new(key, op), deadline, &mut self.unanswered).await;
        let reply = match answer.map_err(|failure| engine.report(key, failure))? {
            // An earlier copy of the request landed, and its reply was lost.
            Reply::Held(entry) if entry.token == Some(self.record.token) => Reply::Done(None),
            reply => reply,
        };
        self.granted = reply.is_done();
        if self.granted && self.write.is_late(engine.host.now()) {
            let ttl = format_duration(self.write.ttl);
            let late = Failure::new(format!("granted the lock only after its {ttl} had passed"));
            return Err(engine.report(key, late.hint("lengthen the lease or the limit")));
        }
        Ok(reply)
    }

    /// Hands the record over to a holder, with whether a copy of its request is still about.
    pub fn keep(mut self) -> (Record, bool) {
        self.granted = false;
        (self.record.clone(), std::mem::take(&mut self.unanswered))
    }
}

impl Drop for Claim<'_> {
    fn drop(&mut self) {
        if (self.granted || self.unanswered) && !self.engine.is_inherited() {
            self.engine.sweep(Leftover {
                key: self.key.clone(),
                record: self.record.clone(),
                minimum: Instant::default(),
                ttl: self.write.stored_for(),
                may_land_late: self.unanswered,
            });
        }
    }
}
