//! An operator's `pause`, `resume` and `stop`, and the due times that go unserved.

use std::time::Duration;

use serde_json::Map;
use uuid::Uuid;

use super::record::{JobRecord, StoredPause};
use super::run::RunId;
use crate::description::Pause;
use crate::schedule::Due;
use crate::time::{from_unix_millis, millis};

/// A due time in an older pause than these shows as missed.
const MOST_PAUSES: usize = 4;
/// Bounds the work that a long outage of a frequent job makes for the next run, and for `check`.
const MOST_COUNTED: usize = 1000;

impl StoredPause {
    pub fn to_pause(&self) -> Pause {
        let (reason, holder) = (self.reason.clone(), self.holder.clone());
        Pause { until: from_unix_millis(self.until_ms), reason, holder }
    }
}

impl JobRecord {
    /// The pause that is in force.
    pub fn pause(&self, now_ms: u64) -> Option<&StoredPause> {
        self.pauses.first().filter(|pause| now_ms < pause.until_ms)
    }

    pub fn was_paused_at(&self, at: u64) -> bool {
        self.pauses.iter().any(|pause| (pause.from_ms..pause.until_ms).contains(&at))
    }

    /// A pause that is in force gets the new end and the new reason.
    pub fn begin_pause(
        &mut self,
        length: Duration,
        reason: Option<&str>,
        holder: &str,
        now_ms: u64,
    ) -> Pause {
        let earlier = self.pause(now_ms).map(|pause| (pause.from_ms, pause.next_ms));
        let (from_ms, next_ms) = earlier.unwrap_or((now_ms, 0));
        let (holder, reason) = (holder.to_owned(), reason.map(str::to_owned));
        let until_ms = now_ms.saturating_add(millis(length));
        let pause = StoredPause { from_ms, until_ms, holder, reason, next_ms, unknown: Map::new() };
        let shown = pause.to_pause();
        self.pauses.splice(..usize::from(earlier.is_some()), [pause]);
        self.pauses.truncate(MOST_PAUSES);
        for over in &mut self.pauses[1..] {
            (over.holder, over.reason) = Default::default();
        }
        shown
    }

    /// True if a pause was in force.
    pub fn end_pause(&mut self, now_ms: u64) -> bool {
        let pause = self.pauses.first_mut().filter(|pause| now_ms < pause.until_ms);
        pause.map(|pause| pause.until_ms = now_ms).is_some()
    }

    /// A call for `due` was skipped for the pause. True if the record did not show that yet.
    pub(super) fn note_paused(&mut self, due: Due) -> bool {
        let needs_next = self.schedule.is_none();
        let Some(pause) = self.pauses.first_mut() else { return false };
        let before = (pause.from_ms, pause.next_ms);
        pause.from_ms = pause.from_ms.min(due.at);
        pause.next_ms = pause.next_ms.max(if needs_next { due.next } else { 0 });
        before != (pause.from_ms, pause.next_ms)
    }

    /// The first due time that has had no run, and that no pause excuses.
    pub fn next_due(&self, now_ms: u64) -> Option<u64> {
        let schedule = self.stored_schedule().filter(|_| !self.pauses.is_empty());
        let past_pause = |next: u64, pause: &StoredPause| match &schedule {
            _ if !(pause.from_ms..pause.until_ms).contains(&next) => next,
            Some(schedule) => schedule.upcoming(pause.until_ms).next().map_or(next, |due| due.at),
            None => next.max(pause.next_ms),
        };
        Some(self.pauses.iter().rev().fold(self.expected(now_ms)?, past_pause))
    }

    /// How many due times since the latest run had none by the time that the next came, which was
    /// no later than `until_ms`, and are not in `missed` yet.
    pub fn missed_before(&self, until_ms: u64, now_ms: u64) -> u64 {
        let Some(first) = self.next_due(now_ms).filter(|&first| first < until_ms) else { return 0 };
        let is_missed =
            |at: u64| at != self.made_up_ms && self.is_unserved(at) && !self.was_paused_at(at);
        let Some(schedule) = self.stored_schedule() else {
            // Only the first is known, and it is missed once a later one is started.
            return u64::from(until_ms < now_ms && is_missed(first));
        };
        let over = schedule.upcoming(first).take_while(|due| due.next <= until_ms);
        over.take(MOST_COUNTED).filter(|due| is_missed(due.at)).count() as u64
    }

    /// Called before `due` gets its tally. One that is made up later was missed all the same.
    pub(super) fn count_missed(&mut self, due: Due, now_ms: u64) {
        if self.due_tally(due.at).is_none_or(|tally| tally.attempts == 0) {
            let is_made_up = due.next <= now_ms && self.schedule.is_some();
            let until_ms = if is_made_up { due.next } else { due.at };
            let missed = self.missed_before(until_ms, now_ms.max(until_ms + 1));
            self.missed = self.missed.saturating_add(missed);
            if is_made_up && missed > 0 {
                self.made_up_ms = due.at;
            }
        }
    }

    /// Asks those of `runs` that it has to stop, and keeps others from taking them over.
    pub fn ask_to_stop(&mut self, runs: &[RunId]) {
        for run in self.runs.iter_mut().filter(|it| it.is_running() && runs.contains(&it.run)) {
            run.stop = true;
        }
        for timed in self.due.iter_mut().chain(&mut self.ticks) {
            timed.tally.ask_to_stop(runs);
        }
    }

    /// Whether a run under the lock with this token has been.
    pub fn is_asked_to_stop(&self, token: Uuid) -> bool {
        self.runs.iter().any(|it| it.run.token == token && it.is_running() && it.stop)
    }
}
