//! A job's run record: its recent runs, and the tallies of its recent due times and ticks.
//!
//! Times are Unix milliseconds by the writer's clock. Nothing that decides whether a task may start
//! compares them with the reader's.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::occurrence::{Occurrence, from_unix_millis};
use super::schedule::{Due, Schedule};
use super::tally::{Ending, RunId, Tally};
use crate::history::{Run, RunResult};

const MOST_RUNS: usize = 20;
const MOST_DUE_TIMES: usize = 32;
/// Only the last tick matters. But a caller that gave up can still turn out to have won it, when its
/// write lands late, and its tally must then be there for the others to take over.
const MOST_TICKS: usize = 8;
/// A due time that has no tally is given up once this many later ones have been started. So one
/// whose tally has made room for others is never started again.
const SUPERSEDED_BY: usize = 8;
/// Due times further apart than this are from clocks that disagree by far more than they may, and
/// say nothing about each other.
const HORIZON_MILLIS: u64 = 60 * 60 * 1000;
const LONGEST_DETAIL: usize = 100;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Runs {
    keep_for_ms: u64,
    /// Newest first.
    pub runs: Vec<StoredRun>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_success_ms: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub schedule: Option<StoredSchedule>,
    /// In the order in which they were first started, newest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub due: Vec<TimedTally>,
    /// Newest first, by the reading of each caller that set out to win one.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    ticks: Vec<TimedTally>,
    /// Where `once` keys can't be listed, forgetting the job raises this, which voids them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub forgotten: Option<u64>,
    #[serde(flatten)]
    unknown: Map<String, Value>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct StoredSchedule {
    pub expression: String,
    pub timezone: String,
    #[serde(flatten)]
    unknown: Map<String, Value>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct TimedTally {
    pub at_ms: u64,
    pub next_ms: u64,
    #[serde(flatten)]
    pub tally: Tally,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct StoredRun {
    pub run: RunId,
    pub slot: u32,
    pub occurrence: Option<String>,
    pub attempt: u32,
    pub holder: String,
    pub started_ms: u64,
    pub finished_ms: Option<u64>,
    pub result: RunResult,
    pub detail: Option<String>,
    #[serde(flatten)]
    unknown: Map<String, Value>,
}

impl StoredRun {
    pub fn new(
        run: RunId,
        slot: u32,
        of: &Occurrence,
        attempt: u32,
        holder: &str,
        now_ms: u64,
    ) -> Self {
        Self {
            run,
            slot,
            occurrence: of.label(),
            attempt,
            holder: holder.to_owned(),
            started_ms: now_ms,
            finished_ms: None,
            result: RunResult::Running,
            detail: None,
            unknown: Map::new(),
        }
    }

    pub fn end(&mut self, ending: &Ending, lock_lost: bool, now_ms: u64) {
        let (result, detail) = match ending {
            Ending::Succeeded(detail) => (RunResult::Succeeded, detail.as_deref()),
            Ending::Failed(detail) => (RunResult::Failed, Some(detail.as_str())),
            Ending::NotStarted => return,
        };
        self.result = if lock_lost { RunResult::Lost } else { result };
        self.detail =
            detail.map(|text| text[..text.floor_char_boundary(LONGEST_DETAIL)].to_owned());
        self.finished_ms = Some(now_ms);
    }

    pub fn to_run(&self) -> Run {
        Run {
            occurrence: self.occurrence.clone(),
            attempt: self.attempt,
            holder: self.holder.clone(),
            started_at: from_unix_millis(self.started_ms),
            finished_at: self.finished_ms.map(from_unix_millis),
            result: self.result,
            detail: self.detail.clone(),
        }
    }
}

impl Runs {
    /// What is left of a job that was forgotten, where its `once` keys can't be found.
    pub fn tombstone(&self, now_ms: u64) -> Self {
        let later = self.forgotten.unwrap_or_default().saturating_add(1).max(now_ms);
        Self { forgotten: Some(later), ..Self::default() }
    }

    /// How long the store must keep the record, or `None` for ever. A short `keep_for` hides runs,
    /// but what decides whether a task starts outlasts it, and so does the alarm. A run may
    /// take any time, and its crash must be seen.
    pub fn ttl(&self) -> Option<Duration> {
        let gaps = self.due.iter().chain(&self.ticks).map(|it| it.next_ms.saturating_sub(it.at_ms));
        let needed = gaps.max().map_or(0, |gap| gap.saturating_mul(3).max(2 * HORIZON_MILLIS));
        let is_running = self.runs.iter().any(|run| run.result == RunResult::Running);
        (self.forgotten.is_none() && !is_running)
            .then(|| Duration::from_millis(self.keep_for_ms.max(needed)))
    }

    /// The runs that `keep_for` still covers, newest first. A crash may have come at any time after
    /// its start, so it counts until another run follows.
    pub fn remembered(&self, now_ms: u64) -> impl Iterator<Item = &StoredRun> {
        let latest = self.runs.first().map(|run| run.run);
        self.runs.iter().filter(move |run| {
            let is_open = run.result == RunResult::Running
                || (run.finished_ms.is_none() && Some(run.run) == latest);
            let last_seen = run.finished_ms.unwrap_or(run.started_ms);
            is_open || now_ms < last_seen.saturating_add(self.keep_for_ms)
        })
    }

    /// Whether the job is worth listing. One with a schedule always is, since it may be overdue.
    pub fn has_history(&self, now_ms: u64) -> bool {
        !self.due.is_empty() || self.remembered(now_ms).next().is_some()
    }

    pub fn has_other_schedule(&self, ours: &Schedule) -> Option<&StoredSchedule> {
        let differs = |last: &&StoredSchedule| {
            last.expression != ours.expression || last.timezone != ours.zone_name()
        };
        self.schedule.as_ref().filter(differs)
    }

    pub fn due_tally(&self, due: Due) -> Tally {
        if let Some(known) = self.due.iter().find(|known| known.at_ms == due.at) {
            return known.tally.clone();
        }
        let soon_after = due.at + 1..=due.next + HORIZON_MILLIS;
        let mut later = self.due.iter().filter(|other| soon_after.contains(&other.at_ms));
        let superseding = later.nth(SUPERSEDED_BY - 1);
        superseding.map_or_else(Tally::default, |later| Tally::done_by(&later.tally.holder))
    }

    /// The tally of the tick that was won at this reading, if its winner kept one.
    pub fn tick_tally(&self, reading: Duration) -> Option<&Tally> {
        let is_it = |tick: &&TimedTally| u128::from(tick.at_ms) == reading.as_millis();
        self.ticks.iter().find(is_it).map(|tick| &tick.tally)
    }

    /// Stores the tally of a due time or a tick.
    pub fn set_tally(&mut self, occurrence: &Occurrence, tally: Tally) {
        match occurrence {
            Occurrence::Tick(tick) => {
                let at_ms = tick.reading.as_millis() as u64;
                let next_ms = at_ms.saturating_add(tick.period.as_millis() as u64);
                self.ticks.retain(|other| other.at_ms != at_ms);
                self.ticks.insert(0, TimedTally { at_ms, next_ms, tally });
                self.ticks.truncate(MOST_TICKS);
            }
            Occurrence::Due(_, due) => match self.due.iter_mut().find(|it| it.at_ms == due.at) {
                Some(known) => known.tally = tally,
                None => self.add_due(TimedTally { at_ms: due.at, next_ms: due.next, tally }),
            },
            Occurrence::Any | Occurrence::Once(_) => {}
        }
    }

    /// A due time far beyond the last three that were started came from a clock that was ahead. It
    /// is dropped, or it would count as done when its time really comes.
    fn add_due(&mut self, added: TimedTally) {
        self.due.insert(0, added);
        self.due.truncate(MOST_DUE_TIMES);
        if let Some(last_three) = self.due.get(..3) {
            let horizon =
                last_three.iter().map(|it| it.next_ms.saturating_add(HORIZON_MILLIS)).max();
            self.due.retain(|known| Some(known.at_ms) <= horizon);
        }
    }

    /// Adds a run whose caller holds the lock, so any other in its slot has crashed.
    pub fn start(&mut self, started: &StoredRun, occurrence: &Occurrence, keep_for: Duration) {
        for other in self.runs.iter_mut().filter(|other| other.slot == started.slot) {
            if other.result == RunResult::Running && other.run.token != started.run.token {
                other.result = RunResult::Crashed;
            }
        }
        if let Occurrence::Due(schedule, due) = occurrence {
            if self.has_other_schedule(schedule).is_some() {
                // The old schedule's next due time could hide that the new one's was missed.
                self.due.iter_mut().for_each(|old| old.next_ms = old.next_ms.min(due.next));
            }
            self.schedule = Some(StoredSchedule {
                expression: schedule.expression.clone(),
                timezone: schedule.zone_name().to_owned(),
                unknown: self.schedule.take().map(|last| last.unknown).unwrap_or_default(),
            });
        }
        self.put(started, keep_for);
    }

    pub fn end(&mut self, ended: &StoredRun, ending: &Ending, keep_for: Duration) {
        match ending {
            Ending::NotStarted => return self.runs.retain(|other| other.run != ended.run),
            Ending::Succeeded(_) => self.last_success_ms = ended.finished_ms,
            Ending::Failed(_) => {}
        }
        self.put(ended, keep_for);
    }

    fn put(&mut self, run: &StoredRun, keep_for: Duration) {
        self.keep_for_ms = keep_for.as_millis() as u64;
        match self.runs.iter_mut().find(|other| other.run == run.run) {
            Some(known) => {
                *known = StoredRun { unknown: std::mem::take(&mut known.unknown), ..run.clone() };
            }
            None => self.runs.insert(0, run.clone()),
        }
        self.runs.truncate(MOST_RUNS);
    }
}
