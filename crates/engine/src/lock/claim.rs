//! A record on its way into the store.

use std::sync::Arc;

use tslock_rules::duration::format_duration;
use tslock_rules::error::Result;
use tslock_rules::outcome::{Attempt, Skip};
use tslock_rules::reason::Reason;
use tslock_rules::{Instant, Write};
use tslock_store::api::{Failure, Key, Op, Receipt, Record, Reply, Request, Taken, Written};
use uuid::Uuid;

use super::locker::Locker;
use super::sweep::Leftover;

/// Unless it is kept, dropping this sweeps its record out again.
pub struct Claim<'a> {
    pub locker: &'a Arc<Locker>,
    pub key: &'a Arc<Key>,
    pub write: &'a Write,
    record: Record,
    pub granted_at: Option<Instant>,
    unanswered: bool,
}

impl<'a> Claim<'a> {
    pub fn new(locker: &'a Arc<Locker>, key: &'a Arc<Key>, write: &'a Write) -> Self {
        let record = locker.link.new_record();
        Self { locker, key, write, record, granted_at: None, unanswered: false }
    }

    pub fn token(&self) -> Uuid {
        self.record.token
    }

    /// Stores the record if the lock is free.
    pub async fn take(&mut self, deadline: Instant) -> Result<Attempt<Option<Receipt>>> {
        let take = Op::Take { record: self.record.clone(), ttl: self.write.stored_for() };
        let receipt = match self.send(take, deadline, Reply::taken).await? {
            Taken::Granted(receipt) => receipt,
            // An earlier copy of the request landed, and its reply was lost.
            Taken::Held(entry) if entry.token == Some(self.record.token) => None,
            Taken::Held(entry) => {
                return Ok(Attempt::Skipped(Skip::new(Reason::Held, entry.holder)));
            }
        };
        self.accept().map(|()| Attempt::Won(receipt))
    }

    /// Stores the record in place of the one with `token`, or else if the lock is free.
    pub async fn take_over(
        &mut self,
        token: Uuid,
        deadline: Instant,
    ) -> Result<Attempt<Option<Receipt>>> {
        let swap = Op::Extend { token, record: self.record.clone(), ttl: self.write.stored_for() };
        match self.send(swap, deadline, Reply::extended).await? {
            Written::Done(receipt) => self.accept().map(|()| Attempt::Won(receipt)),
            Written::Refused => self.take(deadline).await,
        }
    }

    async fn send<T>(
        &mut self,
        op: Op,
        deadline: Instant,
        read: impl FnOnce(Reply) -> Result<T, Failure>,
    ) -> Result<T> {
        let link = &self.locker.link;
        let answer = link.call(Request::new(self.key, op), deadline, &mut self.unanswered).await;
        answer.and_then(read).map_err(|failure| link.report(self.key, failure))
    }

    /// Notes that the store has the record, and fails if that is too late to be of use.
    fn accept(&mut self) -> Result<()> {
        let now = *self.granted_at.insert(self.locker.link.host.now());
        if !self.write.is_late(now) {
            return Ok(());
        }
        let ttl = format_duration(self.write.ttl);
        let late = Failure::new(format!("granted the lock only after its {ttl} had passed"));
        Err(self.locker.link.report(self.key, late.hint("lengthen the lease or the limit")))
    }

    /// Hands the record over to a holder, with whether a copy of its request is still about.
    pub fn keep(mut self) -> (Record, bool) {
        self.granted_at = None;
        (self.record.clone(), std::mem::take(&mut self.unanswered))
    }
}

impl Drop for Claim<'_> {
    fn drop(&mut self) {
        if (self.granted_at.is_some() || self.unanswered) && !self.locker.link.is_inherited() {
            self.locker.sweeper.sweep(Leftover {
                key: self.key.clone(),
                record: self.record.clone(),
                minimum: Instant::default(),
                ttl: self.write.stored_for(),
                may_land_late: self.unanswered,
            });
        }
    }
}
