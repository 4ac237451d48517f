//! Whether a call that can't start yet stays, for how long, and how its skip is judged.

use std::time::Duration;

use super::call::Call;
use super::decision::Prior;
use crate::backoff::Backoff;
use crate::instant::Instant;
use crate::occurrence::{Occurrence, Source};
use crate::options::{FOREVER, Options};
use crate::outcome::Skip;
use crate::reason::Reason;

const FIRST_RETRY: Duration = Duration::from_millis(10);
const RETRY_INTERVAL: Duration = Duration::from_millis(500);
/// A long wait for an occurrence slows down to this.
const SLOWEST_RETRY: Duration = Duration::from_secs(5);
/// How long a call with no `wait` rides out a failing store.
const LONGEST_OUTAGE: Duration = Duration::from_secs(2 * 60);
/// After an outage, a holder gets this long to store its result before it is taken for crashed.
const TIME_TO_REPORT: Duration = Duration::from_secs(10);
const ATTEMPT_DELAY: Duration = Duration::from_secs(10);
/// The doubling ends here, or the last of twenty replicas would wait for weeks.
const LONGEST_ATTEMPT_DELAY: Duration = Duration::from_secs(10 * 60);

/// How long a call waits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Patience {
    /// A plain lock or a plain tick, with no `wait`.
    None,
    /// The caller's own `wait`.
    Explicit(Duration),
    /// This long, which is until the next due time.
    UntilNext(Duration),
    /// Until the occurrence is done or out of attempts.
    UntilSettled,
}

impl Patience {
    pub fn of(options: &Options, call: Option<&Call>) -> Self {
        let call = match (options.wait, call) {
            (Some(wait), _) => return Self::Explicit(wait),
            (None, Some(call)) => call,
            (None, None) if options.tracks_results() => return Self::UntilSettled,
            (None, None) => return Self::None,
        };
        match &call.asked {
            Occurrence::Once(_) => Self::UntilSettled,
            Occurrence::Tick(tick) if options.attempts.is_some() => Self::UntilNext(tick.period),
            Occurrence::Due(timing) if timing.due.next > call.made_ms && !call.again => {
                Self::UntilNext(Duration::from_millis(timing.due.next - call.made_ms))
            }
            // Its next due time has passed, or someone is waiting for this very run.
            Occurrence::Due(_) => Self::UntilSettled,
            Occurrence::Any if options.has_occurrence() => Self::UntilSettled,
            Occurrence::Any | Occurrence::Tick(_) => Self::None,
        }
    }

    fn length(self) -> Duration {
        match self {
            Self::None => Duration::ZERO,
            Self::Explicit(length) | Self::UntilNext(length) => length,
            Self::UntilSettled => FOREVER,
        }
    }
}

/// One call's wait.
pub struct Waiter<'a> {
    options: &'a Options,
    patience: Patience,
    began: Instant,
    pub give_up: Instant,
    backoff: Backoff,
    /// Since when the store has failed without a break.
    failing_since: Option<Instant>,
    /// When it first answered after it had last failed.
    recovered: Option<Instant>,
    /// How many runs of the occurrence had ended when the call first looked.
    attempts_at_first: Option<u32>,
    /// The failed attempt that it is pausing after, and until when.
    delay: Option<(u32, Instant)>,
    /// When it wants its next look at the latest.
    alarm: Option<Instant>,
}

impl<'a> Waiter<'a> {
    pub fn new(options: &'a Options, call: Option<&Call>, now: Instant) -> Self {
        let patience = Patience::of(options, call);
        let ceiling = options.retry_interval.unwrap_or(SLOWEST_RETRY);
        Self {
            options,
            patience,
            began: now,
            give_up: now + patience.length(),
            backoff: Backoff::new(FIRST_RETRY, ceiling),
            failing_since: None,
            recovered: None,
            attempts_at_first: None,
            delay: None,
            alarm: None,
        }
    }

    /// The job's records have been read, and have settled which occurrence the call is for.
    pub fn handle_look(&mut self, call: &Call, attempts_ended: u32, now: Instant) {
        if self.attempts_at_first.is_none() {
            self.patience = Patience::of(self.options, Some(call));
            self.give_up = self.began + self.patience.length();
            self.attempts_at_first = Some(attempts_ended);
        }
        if self.failing_since.is_some() && self.recovered < self.failing_since {
            self.recovered = Some(now);
        }
    }

    /// Whether the call may start after `prior` now. If not, it will look again when it may.
    pub fn may_follow(&mut self, prior: Prior, now: Instant) -> bool {
        let ready = match prior {
            Prior::Crash => self.recovered.map(|at| (at + TIME_TO_REPORT).min(self.give_up)),
            Prior::Failure(attempt) if Some(attempt) > self.attempts_at_first => {
                let earlier = self.delay.filter(|(delayed, _)| *delayed == attempt);
                let delay = earlier.unwrap_or((attempt, now + self.delay_after(attempt, now)));
                Some(self.delay.insert(delay).1)
            }
            Prior::Failure(_) | Prior::Nothing => None,
        };
        self.alarm = ready.filter(|&ready| now < ready);
        self.alarm.is_none()
    }

    fn delay_after(&self, attempt: u32, now: Instant) -> Duration {
        let first = self.options.attempt_delay.unwrap_or(ATTEMPT_DELAY);
        let doubled = first.saturating_mul(2_u32.saturating_pow(attempt - 1));
        doubled.min(first.max(LONGEST_ATTEMPT_DELAY)).min(now.until(self.give_up) / 2)
    }

    /// Whether the call stays after a try that ended in this skip.
    pub fn stays_after(&mut self, reason: Reason, has_attempt_left: bool, now: Instant) -> bool {
        // A pause of its own choosing doesn't show that the store takes writes again.
        self.failing_since.take_if(|_| self.alarm.is_none());
        let (is_once, is_explicit) = (self.options.once.is_some(), self.options.wait.is_some());
        let could_change = match reason {
            Reason::Held => true,
            Reason::Running if self.options.again == Some(true) => true,
            Reason::Running => {
                self.options.tracks_results() && (is_once || is_explicit || has_attempt_left)
            }
            Reason::Paused => is_once,
            Reason::Done | Reason::Exhausted | Reason::Missed => false,
        };
        could_change && now < self.give_up
    }

    /// Whether the call stays after a store failure that may pass.
    pub fn outlasts_failure(&mut self, now: Instant) -> bool {
        let since = *self.failing_since.get_or_insert(now);
        self.recovered = None;
        let is_usual = self.options.tracks_results() || self.options.wait == Some(FOREVER);
        let is_too_long = self.options.wait.is_none() && since.until(now) >= LONGEST_OUTAGE;
        self.options.retry_errors.unwrap_or(is_usual) && !is_too_long && now < self.give_up
    }

    pub fn is_failing(&self) -> bool {
        self.failing_since.is_some()
    }

    /// The longest pause between two looks, by now.
    pub fn longest_pause(&self, now: Instant) -> Duration {
        let slowed = (self.began.until(now) / 4).clamp(RETRY_INTERVAL, SLOWEST_RETRY);
        let usual = if self.options.tracks_results() { slowed } else { RETRY_INTERVAL };
        self.options.retry_interval.unwrap_or(usual)
    }

    /// Whether its looks are so far apart that it should hold no connection between them.
    pub fn is_restful(&self, now: Instant) -> bool {
        self.options.tracks_results()
            && self.longest_pause(now).min(self.began.until(now)) >= RETRY_INTERVAL
    }

    /// When it must look for itself, whatever other waiters have seen.
    pub fn deadline(&self) -> Instant {
        let outage = self.failing_since.filter(|_| self.options.wait.is_none());
        let soonest = self.alarm.or(outage.map(|since| since + LONGEST_OUTAGE));
        soonest.map_or(self.give_up, |at| at.min(self.give_up))
    }

    /// When it next looks.
    pub fn next_look(&mut self, now: Instant, random: u128) -> Instant {
        let ceiling = self.longest_pause(now);
        (now + self.backoff.pause_up_to(ceiling, random)).min(self.deadline())
    }

    /// A new try begins.
    pub fn handle_try(&mut self) {
        self.alarm = None;
    }

    /// Gives the call's last skip its final reason, and says whether it is a failure.
    pub fn judge(&self, call: Option<&Call>, skip: &mut Skip) {
        let Some(call) = call.filter(|call| !matches!(call.asked, Occurrence::Any)) else { return };
        let is_by_hand = matches!(&call.asked, Occurrence::Due(it) if it.source == Source::Hand);
        if skip.reason == Reason::Held && matches!(self.patience, Patience::UntilNext(_)) {
            skip.reason = Reason::Missed;
        }
        let has_waited = self.options.wait.is_some_and(|wait| !wait.is_zero());
        let (is_once, is_tracked) = (self.options.once.is_some(), self.options.tracks_results());
        skip.is_failure = match skip.reason {
            Reason::Done => false,
            Reason::Exhausted => true,
            Reason::Missed => false,
            Reason::Paused => is_once || is_by_hand,
            Reason::Running => is_once || call.again || (is_tracked && has_waited),
            // A plain tick's replicas fire together, so the holder is as a rule the tick's winner.
            Reason::Held => is_tracked,
        };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_store_that_reads_but_takes_no_writes_ends_a_takeover_after_two_minutes() {
        let (options, mut now) = (Options::new().once("v1"), Instant::default());
        let call = Call::new(&options, || 0).unwrap().unwrap();
        let mut waiter = Waiter::new(&options, Some(&call), now);
        let waited = loop {
            let waited = Instant::default().until(now);
            assert!(waited < 2 * LONGEST_OUTAGE, "it would wait for ever");
            waiter.handle_try();
            waiter.handle_look(&call, 0, now);
            let stays = match waiter.may_follow(Prior::Crash, now) {
                true => waiter.outlasts_failure(now),
                false => waiter.stays_after(Reason::Held, true, now),
            };
            if !stays {
                break waited;
            }
            now = waiter.next_look(now, u128::MAX);
        };
        assert!(waited >= LONGEST_OUTAGE);
    }
}
