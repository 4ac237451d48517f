//! When a lock is ours, how long each write lasts, and when to renew.
//!
//! Inputs are `handle_*` and outputs are `poll_*`. Call `handle_time` before anything else that
//! depends on the time.

use std::time::Duration;
use std::{fmt, mem};

use super::instant::Instant;
use crate::duration::format_duration;
use crate::error::{Argument, Error, Result};
use crate::options::Options;

const DEFAULT_LEASE: Duration = Duration::from_secs(30);
/// Nobody can take over an occurrence's last attempt, so a short lease would only get it stopped by
/// a store's failover.
const LONGEST_DEFAULT_LEASE: Duration = Duration::from_secs(2 * 60);
const LONGEST_DEFAULT_INTERVAL: Duration = Duration::from_secs(10);
const LONGEST_DEFAULT_GRACE: Duration = Duration::from_secs(10);
/// From 30 days up, some stores need an expiry as a date. Writing such a lock again well before
/// that date keeps its holder's exclusion from resting on any wall clock.
const LONGEST_TRUSTED: Duration = Duration::from_secs(24 * 24 * 60 * 60);
const SHORTEST_RETRY: Duration = Duration::from_millis(5);
const LONGEST_RETRY: Duration = Duration::from_secs(1);
/// Below this, a renewal would give up on a server that is merely far away.
const SHORTEST_PATIENCE: Duration = Duration::from_millis(250);

/// Two clocks never run at quite the same rate, so a holder counts each write short by one part in
/// this many.
const CLOCK_RATE_MARGIN: u32 = 1000;

/// Why exclusivity can no longer be vouched for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Loss {
    Limit,
    Unrenewed,
    Gone,
    Closed,
    /// An operator's `stop`. The lock itself is still held.
    Stopped,
}

impl fmt::Display for Loss {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Limit => "it reached its time limit",
            Self::Unrenewed => "its lease ran out before it could be renewed",
            Self::Gone => "the store no longer has it for this holder",
            Self::Closed => "its client was closed",
            Self::Stopped => "an operator asked its run to stop",
        })
    }
}

/// What a write is for.
#[derive(Clone, Copy, Debug)]
pub enum Change {
    /// A renewal on the terms in force.
    None,
    Extend(Duration),
    /// A new limit and a new minimum, both counted from now.
    Restart {
        limit: Duration,
        minimum: Duration,
    },
    AutoRenew {
        interval: Duration,
        max_lifetime: Duration,
    },
}

#[derive(Clone, Copy, Debug)]
struct Renewal {
    length: Duration,
    interval: Duration,
}

#[derive(Clone, Copy, Debug)]
struct Terms {
    minimum: Instant,
    /// There is always a limit, a renewal or both.
    limit: Option<Instant>,
    renewal: Option<Renewal>,
    /// What `auto_renew` would make the lease.
    last_asked: Duration,
    grace: Duration,
}

/// One write to the store. Its terms come into force when the store confirms it.
#[derive(Clone, Copy, Debug)]
pub struct Write {
    terms: Terms,
    /// A time from before the request was sent.
    pub sent: Instant,
    /// How long the holder counts on it.
    pub ttl: Duration,
}

impl Write {
    /// The write that takes a lock.
    pub fn first(options: &Options, now: Instant) -> Self {
        Self::before_gap(options, None, now)
    }

    /// The same for a run that may be the last attempt at its occurrence, `gap` before the next.
    pub fn before_gap(options: &Options, gap: Option<Duration>, now: Instant) -> Self {
        let lease = lease(options, gap);
        let longest_interval = options.lease.unwrap_or(LONGEST_DEFAULT_INTERVAL);
        let renewal = |length| Renewal { length, interval: longest_interval.min(length / 3) };
        let terms = Terms {
            minimum: now + options.lock_at_least_for.unwrap_or_default(),
            grace: options.grace.or(lease.map(grace)).unwrap_or_default(),
            limit: options.lock_at_most_for.map(|limit| now + limit),
            renewal: lease.map(renewal),
            last_asked: lease.or(options.lock_at_most_for).unwrap_or(DEFAULT_LEASE),
        };
        Self::new(terms, now)
    }

    fn new(terms: Terms, now: Instant) -> Self {
        let lease = terms.renewal.map_or(Duration::MAX, |renewal| renewal.length);
        let to_limit = terms.limit.map_or(Duration::MAX, |limit| now.until(limit));
        Self { terms, sent: now, ttl: now.until(terms.minimum).max(lease.min(to_limit)) }
    }

    /// How long the store must keep the lock.
    pub fn stored_for(&self) -> Duration {
        self.ttl + self.terms.grace
    }

    /// Whether a grant that arrives now is of no use.
    pub fn is_late(&self, now: Instant) -> bool {
        now >= self.sent + counted_short(self.ttl)
    }
}

fn lease(options: &Options, gap: Option<Duration>) -> Option<Duration> {
    let usual =
        gap.map_or(DEFAULT_LEASE, |gap| (gap / 2).clamp(DEFAULT_LEASE, LONGEST_DEFAULT_LEASE));
    let has_default = options.lock_at_most_for.is_none() || options.tracks_results();
    options.lease.or(has_default.then_some(usual))
}

fn grace(lease: Duration) -> Duration {
    (lease / 3).min(LONGEST_DEFAULT_GRACE)
}

/// The grace of a lock with these options, if they give none. It has one only if it has a lease.
pub fn default_grace(options: &Options) -> Option<Duration> {
    lease(options, None).map(grace)
}

fn counted_short(duration: Duration) -> Duration {
    duration - duration / CLOCK_RATE_MARGIN
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Phase {
    Held,
    Lost(Loss),
    Unlocked,
}

/// The holder's view of one lock.
#[derive(Debug)]
pub struct Lease {
    terms: Terms,
    phase: Phase,
    /// The holder relies on the lock until then.
    deadline: Instant,
    /// The same without the margin for the clocks' rates.
    written_until: Instant,
    next_renewal: Option<Instant>,
    /// The most that a write vouches for. One that went unanswered may yet land, after any later
    /// write, and cut the lock down to its own length, so it lowers this.
    trusted: Duration,
    ever_lost: bool,
    unreported: Option<Loss>,
}

impl Lease {
    /// A lock that the store has just granted.
    pub fn new(granted: &Write) -> Self {
        let mut lease = Self {
            terms: granted.terms,
            phase: Phase::Held,
            deadline: granted.sent,
            written_until: granted.sent,
            next_renewal: None,
            trusted: LONGEST_TRUSTED,
            ever_lost: false,
            unreported: None,
        };
        lease.handle_confirmed(granted);
        lease
    }

    pub fn is_held(&self) -> bool {
        self.phase == Phase::Held
    }

    pub fn is_unlocked(&self) -> bool {
        self.phase == Phase::Unlocked
    }

    pub fn ever_lost(&self) -> bool {
        self.ever_lost
    }

    /// Until when a release must leave the lock taken.
    pub fn minimum(&self) -> Instant {
        self.terms.minimum
    }

    pub fn limit(&self) -> Option<Instant> {
        self.terms.limit
    }

    /// Until when the holder relies on the lock, unless it is renewed.
    pub fn deadline(&self) -> Instant {
        self.deadline
    }

    pub fn grace(&self) -> Duration {
        self.terms.grace
    }

    /// How often a holder looks whether it has been asked to stop.
    pub fn watch_interval(&self) -> Duration {
        self.terms.renewal.map_or(Duration::MAX, |it| it.interval).min(LONGEST_DEFAULT_INTERVAL)
    }

    /// Whether only an unlock or the process's end would stop the renewals.
    pub fn renews_for_ever(&self) -> bool {
        self.is_held() && self.terms.limit.is_none()
    }

    /// Fails, with the reason, unless the lock is held.
    pub fn check_held(&self, name: &str) -> Result<()> {
        match self.phase {
            Phase::Held => Ok(()),
            Phase::Lost(loss) => Err(Error::lost(name, loss)),
            Phase::Unlocked => Err(Error::lost(name, "it was unlocked")),
        }
    }

    /// The write that would bring `change` about.
    pub fn plan(&self, change: Change, now: Instant) -> Result<Write> {
        let mut terms = self.terms;
        match change {
            Change::None => {}
            Change::Extend(duration) => {
                terms.limit = terms.limit.map(|_| (now + duration).max(terms.minimum));
                terms.last_asked = duration;
            }
            Change::Restart { limit, minimum } => {
                (terms.limit, terms.minimum) = (Some(now + limit), now + minimum);
                terms.last_asked = limit;
            }
            Change::AutoRenew { interval, .. } if interval >= terms.last_asked => {
                return Err(Error::invalid(format!(
                    "{} ({}) must be shorter than the duration last asked for ({})",
                    Argument("interval"),
                    format_duration(interval),
                    format_duration(terms.last_asked),
                )));
            }
            Change::AutoRenew { interval, max_lifetime } => {
                terms.limit = Some((now + max_lifetime).max(terms.minimum));
                terms.renewal = Some(Renewal { length: terms.last_asked, interval });
            }
        }
        Ok(Write::new(terms, now))
    }

    /// How long a background renewal waits for its answer: most of the time left, so that a
    /// slow reply counts, but not all, so that a dead connection leaves room for another try.
    pub fn patience(&self, now: Instant) -> Duration {
        (now.until(self.deadline) * 2 / 3).max(SHORTEST_PATIENCE)
    }

    pub fn handle_time(&mut self, now: Instant) {
        if now >= self.deadline {
            self.handle_loss(if self.is_short_of_limit() { Loss::Unrenewed } else { Loss::Limit });
        }
    }

    /// A write that shortens the lock counts from the moment that it might land.
    pub fn handle_sending(&mut self, write: &Write) {
        self.deadline = self.deadline.min(write.sent + counted_short(write.ttl));
        self.written_until = self.written_until.min(write.sent + write.ttl);
    }

    pub fn handle_unanswered(&mut self, write: &Write) {
        self.trusted = self.trusted.min(write.ttl);
    }

    /// A confirmation that comes after the deadline does not undo the loss.
    pub fn handle_confirmed(&mut self, write: &Write) {
        if !self.is_held() {
            return;
        }
        let vouched = write.ttl.min(self.trusted);
        let interval = match write.terms.renewal {
            // Even an interval that is nearly the whole lease comes before the deadline.
            Some(renewal) if renewal.length <= vouched => {
                renewal.interval.min(counted_short(counted_short(vouched)))
            }
            _ => vouched / 3,
        };
        self.terms = write.terms;
        self.deadline = write.sent + counted_short(vouched);
        self.written_until = write.sent + vouched;
        self.next_renewal = self.is_short_of_limit().then_some(write.sent + interval);
    }

    /// The store granted the lock again, under a token that no stray write carries.
    pub fn handle_retaken(&mut self, write: &Write) {
        if let Phase::Lost(_) = self.phase {
            (self.phase, self.trusted) = (Phase::Held, LONGEST_TRUSTED);
            self.handle_confirmed(write);
        }
    }

    /// Tries again, more often as the deadline nears.
    pub fn handle_failed(&mut self, now: Instant) {
        let pause = (now.until(self.deadline) / 8).clamp(SHORTEST_RETRY, LONGEST_RETRY);
        self.next_renewal = self.is_short_of_limit().then_some(now + pause);
    }

    pub fn handle_loss(&mut self, loss: Loss) {
        if self.is_held() {
            (self.phase, self.ever_lost, self.unreported) = (Phase::Lost(loss), true, Some(loss));
        }
    }

    pub fn handle_unlock(&mut self) {
        self.phase = Phase::Unlocked;
    }

    /// Nobody got to use the lock, so there is no run for the minimum to cover.
    pub fn handle_discard(&mut self) {
        self.terms.minimum = Instant::default();
        self.handle_unlock();
    }

    /// The release found the lock gone or another's, and nobody can say since when.
    pub fn handle_missing_at_release(&mut self) {
        if !mem::replace(&mut self.ever_lost, true) {
            self.unreported = Some(Loss::Gone);
        }
    }

    /// When `handle_time` and `poll_renewal` next have something to do.
    pub fn poll_timeout(&self) -> Option<Instant> {
        let next = self.next_renewal.map_or(self.deadline, |due| due.min(self.deadline));
        self.is_held().then_some(next)
    }

    /// True once for each renewal that is due. Its outcome schedules the next.
    pub fn poll_renewal(&mut self, now: Instant) -> bool {
        self.is_held() && self.next_renewal.take_if(|due| *due <= now).is_some()
    }

    /// Each loss, once.
    pub fn poll_loss(&mut self) -> Option<Loss> {
        self.unreported.take()
    }

    fn is_short_of_limit(&self) -> bool {
        self.terms.limit.is_none_or(|limit| self.written_until < limit)
    }
}
