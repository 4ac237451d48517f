//! What a job's record knows of its due times.
//!
//! The latest have a tally each. Older ones that follow each other and ended alike share a span, so
//! a healthy job's whole past takes a few bytes.

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::record::JobRecord;
use super::run::RunId;
use super::tally::Tally;
use crate::schedule::Due;
use crate::time::{HOUR, MOST_AHEAD};

/// A format 1 reader knows no spans. It gives a due time up once this many that followed within
/// `HORIZON` have tallies, so those are kept for it.
const SUPERSEDED_BY: usize = 8;
/// A format 1 writer drops tallies beyond this many, and leaves no trace of them.
const MOST_IN_FORMAT_1: usize = 32;
/// Times further apart than this are from clocks that disagree by far more than they may.
const HORIZON: u64 = HOUR;
const MOST_SPANS: usize = 12;
/// Stands for the holder of an old due time, whose name is dropped to keep the record small.
const EARLIER_HOLDER: &str = "others";
/// So many callers in a row must agree before a due time is put down to a wrong clock.
const WITNESSES: usize = 3;
/// Stands for the run of a due time in a span that crashed. No lock has its token.
const LONG_GONE: RunId = RunId { id: Uuid::nil(), token: Uuid::nil() };

#[derive(Clone, Serialize, Deserialize)]
pub struct TimedTally {
    pub at_ms: u64,
    pub next_ms: u64,
    #[serde(flatten)]
    pub tally: Tally,
}

/// The first due time, the one after the last, how they ended, and after how many attempts each.
#[derive(Clone, Serialize, Deserialize)]
pub struct Span(u64, u64, String, u32);

impl Span {
    fn of(timed: &TimedTally) -> Self {
        let (word, attempts) = match &timed.tally {
            Tally { done: true, .. } => ("done", 1),
            Tally { stopped: true, attempts, .. } => ("stopped", *attempts),
            Tally { running: Some(_), attempts, .. } => ("crashed", *attempts),
            Tally { attempts, .. } => ("failed", *attempts),
        };
        Self(timed.at_ms, timed.next_ms.max(timed.at_ms.saturating_add(1)), word.into(), attempts)
    }

    /// A word from a later release counts as done, so that nothing is repeated.
    fn tally(&self) -> Tally {
        let is_done = !matches!(&*self.2, "stopped" | "crashed" | "failed");
        let mut tally = Tally::settled(self.3, is_done, EARLIER_HOLDER);
        tally.stopped = self.2 == "stopped";
        tally.running = (self.2 == "crashed").then_some(LONG_GONE);
        tally
    }
}

/// From a due time that was started until the first one after it that wasn't started with it.
#[derive(Clone, Copy)]
pub struct Interval {
    pub from: u64,
    pub until: u64,
}

impl JobRecord {
    /// `None` if the record has nothing on it.
    pub fn due_tally(&self, at: u64) -> Option<Tally> {
        let own = self.due.iter().find(|known| known.at_ms == at).map(|known| known.tally.clone());
        own.or_else(|| self.settled.iter().find(|it| (it.0..it.1).contains(&at)).map(Span::tally))
    }

    /// Whether it may have been run, and have been dropped from the record since.
    pub fn has_dropped(&self, at: u64) -> bool {
        at < self.known_from() && self.due_tally(at).is_none()
    }

    fn known_from(&self) -> u64 {
        let oldest = self.due.iter().map(|it| it.at_ms).min();
        let oldest = oldest.filter(|_| self.due.len() >= MOST_IN_FORMAT_1);
        self.known_from_ms.max(oldest.unwrap_or_default())
    }

    /// The stretches of time that runs account for, in no order.
    pub fn intervals(&self) -> impl Iterator<Item = Interval> {
        let started = self.due.iter().filter(|it| it.tally.attempts > 0);
        let own = started.map(|it| Interval { from: it.at_ms, until: it.next_ms });
        own.chain(self.settled.iter().map(|span| Interval { from: span.0, until: span.1 }))
    }

    /// The first due time after the latest that was started. One that a wrong clock dated in the
    /// future must not hide a missed run, so it doesn't count.
    pub fn expected(&self, now_ms: u64) -> Option<u64> {
        let undone = self.due.iter().filter(|it| it.tally.attempts == 0);
        let undone = undone.map(|it| Interval { from: it.at_ms, until: it.at_ms });
        let believable = self.intervals().chain(undone).filter(|it| it.from <= now_ms + MOST_AHEAD);
        believable.map(|it| it.until).max()
    }

    /// Whether it is one of the job's own due times, and nobody has started it: it is not from
    /// before the first run or a change of schedule, and no other run stands for it.
    pub fn is_unserved(&self, at: u64) -> bool {
        let changed = self.schedule.as_ref().map_or(0, |stored| stored.changed_ms);
        at >= changed.max(self.known_from())
            && self.intervals().any(|it| it.from <= at)
            && !self.intervals().any(|it| it.from == at || (it.from..it.until).contains(&at))
    }

    /// Every due time that the record names, in rising order.
    pub fn known_due_times(&self) -> Vec<u64> {
        let mut times: Vec<_> = self.intervals().flat_map(|it| [it.from, it.until]).collect();
        times.sort_unstable();
        times.dedup();
        times
    }

    pub(super) fn set_due_tally(&mut self, due: Due, tally: Tally) {
        if let Some(known) = self.due.iter_mut().find(|it| it.at_ms == due.at) {
            known.tally = tally;
            return;
        }
        // After a change of schedule, an old gap would cover the new due times.
        let later = self.intervals().map(|it| it.from).filter(|&from| from > due.at);
        let next_ms = later.fold(due.next, u64::min);
        for earlier in self.due.iter_mut().filter(|it| it.at_ms < due.at) {
            earlier.next_ms = earlier.next_ms.min(due.at);
        }
        self.cut_spans(due.at, next_ms);
        self.due.push(TimedTally { at_ms: due.at, next_ms, tally });
        self.due.sort_by_key(|it| std::cmp::Reverse(it.at_ms));
    }

    /// Moves the next due time, unless it has already been missed.
    pub(super) fn expect(&mut self, next_ms: u64, now_ms: u64) {
        for pending in self.due.iter_mut().filter(|it| (it.at_ms..it.next_ms).contains(&now_ms)) {
            pending.next_ms = next_ms;
        }
    }

    pub(super) fn move_due_times(&mut self, to: impl Fn(u64) -> u64) {
        for timed in &mut self.due {
            (timed.at_ms, timed.next_ms) = (to(timed.at_ms), to(timed.next_ms));
        }
        for span in &mut self.settled {
            (span.0, span.1) = (to(span.0), to(span.1));
        }
    }

    /// Keeps the record small. It is called as the due time `at` is started.
    pub(super) fn compact(&mut self, at: u64, now_ms: u64) {
        self.known_from_ms = self.known_from();
        self.drop_wrong_clocks(now_ms);
        let believable = self.due.iter().map(|it| it.at_ms).filter(|&it| it <= now_ms + MOST_AHEAD);
        let latest = believable.fold(at, u64::max);
        let mut earlier = 0;
        for mut timed in std::mem::take(&mut self.due) {
            earlier += usize::from(timed.at_ms < latest);
            let is_recent = earlier <= 1
                || (earlier < SUPERSEDED_BY && timed.next_ms.saturating_add(HORIZON) >= latest);
            let is_live =
                self.runs.iter().any(|it| it.is_running() && Some(it.run) == timed.tally.running);
            if is_recent || is_live || timed.at_ms >= latest {
                if earlier > 1 && !is_live {
                    timed.tally.holder = EARLIER_HOLDER.to_owned();
                }
                self.due.push(timed);
            } else if timed.tally.attempts > 0 {
                let span = Span::of(&timed);
                self.cut_spans(span.0, span.1);
                self.settled.push(span);
            }
        }
        self.settled.sort_by_key(|span| span.0);
        self.settled.dedup_by(|later, span| {
            let joins = (span.1, &span.2, span.3) == (later.0, &later.2, later.3);
            span.1 = if joins { later.1 } else { span.1 };
            joins
        });
        for dropped in self.settled.drain(..self.settled.len().saturating_sub(MOST_SPANS)) {
            self.known_from_ms = self.known_from_ms.max(dropped.1);
        }
    }

    /// A due time that a clock far ahead has started would count as done when it really comes.
    fn drop_wrong_clocks(&mut self, now_ms: u64) {
        self.due.sort_by_key(|it| std::cmp::Reverse(it.at_ms));
        self.clocks_ms.insert(0, now_ms);
        self.clocks_ms.truncate(WITNESSES);
        let latest = self.clocks_ms.iter().max().filter(|_| self.clocks_ms.len() == WITNESSES);
        let Some(horizon) = latest.map(|latest| latest.saturating_add(HORIZON)) else { return };
        self.due.retain(|known| known.at_ms <= horizon);
        self.settled.retain(|span| span.0 <= horizon);
        self.known_from_ms = self.known_from_ms.min(now_ms);
    }

    fn cut_spans(&mut self, from: u64, until: u64) {
        let until = until.max(from.saturating_add(1));
        let pieces = |span: Span| {
            let before = Span(span.0, span.1.min(from), span.2.clone(), span.3);
            [before, Span(span.0.max(until), span.1, span.2, span.3)]
        };
        let spans = std::mem::take(&mut self.settled).into_iter().flat_map(pieces);
        self.settled = spans.filter(|span| span.0 < span.1).collect();
    }
}
