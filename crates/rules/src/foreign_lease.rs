//! The lease rules, for a lock whose store only a binding can reach, such as a TSLock provider.
//!
//! The binding does the I/O and reads the clock. Each `now` counts from just before it asked for
//! the lock.

use std::time::Duration;

use crate::{Change, Instant, Lease, Loss, Write};
use crate::{Options, Result, default_grace};

/// The holder's view of a lock that another library keeps.
#[derive(Debug)]
pub struct ForeignLease {
    lease: Lease,
    /// The latest write, which may be in flight.
    write: Write,
    minimum: Duration,
}

/// What to ask of the store. Both count from now.
#[derive(Debug)]
pub struct ForeignRenewal {
    /// How long the store must keep the lock.
    pub ttl: Duration,
    /// How long it must stay taken after an unlock.
    pub minimum: Duration,
}

impl ForeignLease {
    /// A lock that the store keeps for `length` at a time. The grace comes out of that, so that a
    /// holder whose renewals fail hears of it while it still has time to stop.
    pub fn new(length: Duration, minimum: Duration) -> Self {
        let grace = default_grace(&Options::new().lease(length)).unwrap_or_default();
        let options = Options::new().lease(length - grace).grace(grace);
        let write = Write::first(&options, at(Duration::ZERO));
        Self { lease: Lease::new(&write), write, minimum }
    }

    /// Fails, with the reason, if the lock is lost.
    pub fn check_held(&mut self, name: &str, now: Duration) -> Result<()> {
        self.lease.handle_time(at(now));
        self.lease.check_held(name)
    }

    /// The time until the next renewal, or until the deadline if that is sooner.
    pub fn time_to_renewal(&self, now: Duration) -> Duration {
        self.lease.poll_timeout().map_or(Duration::ZERO, |due| at(now).until(due))
    }

    /// The next write. One of the `handle_*` calls reports how it went.
    pub fn begin_renewal(&mut self, now: Duration) -> Result<ForeignRenewal> {
        self.write = self.lease.plan(Change::None, at(now))?;
        self.lease.handle_sending(&self.write);
        Ok(ForeignRenewal {
            ttl: self.write.stored_for(),
            minimum: self.minimum.saturating_sub(now),
        })
    }

    /// The store extended the lock.
    pub fn handle_confirmed(&mut self, now: Duration) {
        self.lease.handle_time(at(now));
        self.lease.handle_confirmed(&self.write);
    }

    /// The store failed, and the write may have landed.
    pub fn handle_failed(&mut self, now: Duration) {
        self.lease.handle_unanswered(&self.write);
        self.lease.handle_failed(at(now));
    }

    /// The store no longer has the lock for this holder.
    pub fn handle_gone(&mut self) {
        self.lease.handle_loss(Loss::Gone);
    }
}

fn at(now: Duration) -> Instant {
    Instant::default() + now
}
