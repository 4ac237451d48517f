//! A job's record, which is small: its latest runs, and what decides about its due times and ticks.
//!
//! Each slot after the first has a record of the same shape, with only its own runs and keys, so
//! that holders never compete for one. Times are Unix milliseconds by the writer's clock.

use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::due_times::{Span, TimedTally};
use super::is_default;
use super::run::StoredRun;
use super::tally::{OnceRecord, Tally};
use crate::history::RunResult;
use crate::schedule::Schedule;
use crate::tick::Tick;
use crate::time::{HOUR, millis};

/// A run leaves the record once it is in the archive, so only a string of crashes gets this far.
const MOST_RUNS: usize = 20;
/// Only the last tick matters. But a caller that gave up can still turn out to have won it, when its
/// write lands late, and its tally must then be there for the others to take over.
const MOST_TICKS: usize = 8;
const MOST_UNFINISHED: usize = 1000;
const MOST_SLOTS: u32 = 1000;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct JobRecord {
    pub keep_for_ms: u64,
    /// Newest first.
    pub runs: Vec<StoredRun>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_success_ms: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub schedule: Option<StoredSchedule>,
    /// The latest due times.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) due: Vec<TimedTally>,
    /// Newest first, by the reading of each caller that set out to win one.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) ticks: Vec<TimedTally>,
    /// Where `once` keys can't be listed, forgetting the job raises this, which voids them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub forgotten: Option<u64>,

    /// When the record was made. A slot's record or a page from another epoch is void.
    #[serde(default, skip_serializing_if = "is_default")]
    pub epoch: u64,
    /// Whether it must never run out. A store may evict what has an expiry.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) lasts: bool,
    /// How many of the runs that have left `runs` failed since the last that succeeded.
    #[serde(default, skip_serializing_if = "is_default")]
    pub failures: u32,
    /// Older due times, in rising order.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) settled: Vec<Span>,
    /// What became of the due times before this is no longer known.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) known_from_ms: u64,
    /// What the clocks said of the last few callers that started a due time.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) clocks_ms: Vec<u64>,
    /// How many due times before the latest one had no run in time.
    #[serde(default, skip_serializing_if = "is_default")]
    pub missed: u64,
    /// The latest due time that `missed` took in as it was made up. That start may be taken back.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) made_up_ms: u64,
    /// The zone of a scheduler that gives its own due times.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timezone: Option<String>,
    /// Newest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub pauses: Vec<StoredPause>,
    /// The digests of the `once` keys that were started here and may not be done.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unfinished: Vec<String>,
    /// How many slots may have a record, if more than one.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) slots: u32,
    /// When the job was last put in the index, on a store that can't list its keys.
    #[serde(default, skip_serializing_if = "is_default")]
    pub indexed_ms: u64,
    #[serde(flatten)]
    unknown: Map<String, Value>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct StoredSchedule {
    pub expression: String,
    pub timezone: String,
    /// When it took the place of another.
    #[serde(default, skip_serializing_if = "is_default")]
    pub changed_ms: u64,
    #[serde(flatten)]
    unknown: Map<String, Value>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct StoredPause {
    pub from_ms: u64,
    pub until_ms: u64,
    pub holder: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// The due time after the last one that was skipped, for a job with no stored schedule.
    #[serde(default, skip_serializing_if = "is_default")]
    pub next_ms: u64,
    #[serde(flatten)]
    pub(super) unknown: Map<String, Value>,
}

impl JobRecord {
    /// What is left of a job that was forgotten, where its `once` keys can't be found.
    pub fn tombstone(&self, now_ms: u64) -> Self {
        let later = self.generation().saturating_add(1).max(now_ms);
        Self { forgotten: Some(later), ..Self::default() }
    }

    pub fn generation(&self) -> u64 {
        self.forgotten.unwrap_or_default()
    }

    /// `record`, or a blank one if the job has been forgotten since it was written.
    pub fn unless_void(&self, record: OnceRecord) -> OnceRecord {
        if record.generation < self.generation() { OnceRecord::default() } else { record }
    }

    pub fn slot_count(&self) -> u32 {
        self.slots.clamp(1, MOST_SLOTS)
    }

    /// Whether the job has ever been started.
    pub fn has_started(&self) -> bool {
        !self.runs.is_empty() || self.slots > 1 || self.intervals().next().is_some()
    }

    /// How long the store must keep the record, or `None` for ever. A short `keep_for` hides runs,
    /// but what decides whether a task starts outlasts it, and so does the alarm. A run may
    /// take any time, and its crash must be seen.
    pub fn ttl(&self, now_ms: u64) -> Option<Duration> {
        let gaps = self.due.iter().chain(&self.ticks).map(|it| it.next_ms.saturating_sub(it.at_ms));
        let needed = gaps.max().map_or(0, |gap| gap.saturating_mul(3).max(2 * HOUR));
        let paused = self.pause(now_ms).map_or(0, |pause| pause.until_ms - now_ms);
        let is_open = self.runs.iter().any(StoredRun::is_running) || !self.unfinished.is_empty();
        let length = self.keep_for_ms.max(needed).saturating_add(paused);
        (self.forgotten.is_none() && !self.lasts && !is_open).then(|| Duration::from_millis(length))
    }

    /// The stored schedule, unless it is in a machine's zone that has no name.
    pub fn stored_schedule(&self) -> Option<Schedule> {
        let stored = self.schedule.as_ref()?;
        Schedule::parse(&stored.expression, Some(&stored.timezone)).ok()
    }

    pub fn zone_name(&self) -> Option<&str> {
        self.schedule.as_ref().map(|stored| &*stored.timezone).or(self.timezone.as_deref())
    }

    /// Gives the runs of a format 1 writer what ours have. Every reader comes to the same numbers.
    pub fn complete_runs(&mut self, digest: fn(&str) -> String) {
        let is_timed = !self.due.is_empty() || !self.ticks.is_empty();
        let (mut last, mut unfinished) = (0_u64, Vec::new());
        for run in self.runs.iter_mut().rev() {
            if run.number == 0 {
                run.number = last.saturating_add(1).max(run.started_ms);
                let is_key = |label: &String| !is_timed || label.parse::<Timestamp>().is_err();
                run.keyed = run.occurrence.as_ref().is_some_and(is_key);
                let key = run.key().filter(|_| run.result() != RunResult::Succeeded);
                unfinished.extend(key.map(digest));
            }
            last = last.max(run.number);
        }
        unfinished.into_iter().for_each(|key| self.list_key(key));
    }

    pub(super) fn next_number(&self, now_ms: u64) -> u64 {
        let last = self.runs.iter().map(|run| run.number).max().unwrap_or_default();
        last.saturating_add(1).max(now_ms)
    }

    pub(super) fn put_run(&mut self, run: &StoredRun) {
        match self.runs.iter_mut().find(|other| other.run == run.run) {
            Some(known) => {
                let (stop, unknown) = (known.stop, std::mem::take(&mut known.unknown));
                *known = StoredRun { stop, unknown, ..run.clone() };
            }
            None => {
                let place = self.runs.iter().position(|other| other.number <= run.number);
                self.runs.insert(place.unwrap_or(self.runs.len()), run.clone());
            }
        }
        self.runs.truncate(MOST_RUNS);
    }

    pub(super) fn list_key(&mut self, digest: String) {
        self.unfinished.retain(|other| *other != digest);
        self.unfinished.push(digest);
        self.unfinished.drain(..self.unfinished.len().saturating_sub(MOST_UNFINISHED));
    }

    /// The tally of the tick that was won at this reading, if its winner kept one.
    pub(super) fn tick_tally(&self, reading: Duration) -> Option<&Tally> {
        self.ticks.iter().find(|tick| tick.at_ms == millis(reading)).map(|tick| &tick.tally)
    }

    pub(super) fn set_tick_tally(&mut self, tick: &Tick, tally: Tally) {
        let at_ms = millis(tick.reading);
        let next_ms = at_ms.saturating_add(millis(tick.period));
        self.ticks.retain(|other| other.at_ms != at_ms);
        self.ticks.insert(0, TimedTally { at_ms, next_ms, tally });
        self.ticks.truncate(MOST_TICKS);
    }

    /// Whether it has due times, and has not moved on to `tick` since the latest.
    pub fn is_scheduled(&self) -> bool {
        let latest_tick = self.ticks.iter().map(|tick| tick.at_ms).max();
        !self.due.is_empty() && latest_tick < self.due.iter().map(|due| due.at_ms).max()
    }
}
