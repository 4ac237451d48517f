//! What a job's records say to an operator: its history, its health, and its due times.

mod description;
mod health;

use std::cmp::Reverse;

use crate::history::{Run, RunResult};
use crate::ledger::{JobRecord, OnceRecord, Page, PastRun, RunId, StoredRun, Tally};
use crate::time::unix_millis;

/// How many runs, and how many due times, are shown.
const MOST_SHOWN: usize = 20;

/// All that was read about one job.
#[derive(Default)]
pub struct JobView {
    pub job: JobRecord,
    /// The records of the slots after the first.
    pub slots: Vec<JobRecord>,
    /// The records of the keys that those list as unfinished.
    pub keys: Vec<OnceRecord>,
    /// Every slot's archive. `check` needs none.
    pub pages: Vec<Page>,
    /// The runs whose lock was gone before the records were read.
    pub gone: Vec<RunId>,
}

impl JobView {
    pub fn journals(&self) -> impl Iterator<Item = &JobRecord> {
        [&self.job].into_iter().chain(self.slots.iter().filter(|it| it.epoch == self.job.epoch))
    }

    /// The runs that have no result, each with its slot.
    pub fn unsettled(&self) -> Vec<(RunId, u32)> {
        let runs = self.recorded().into_iter().filter(StoredRun::is_running);
        let mut runs: Vec<_> = runs.map(|run| (run.run, run.slot)).collect();
        let keyed = self.keys.iter().filter_map(OnceRecord::running);
        runs.extend(
            keyed.filter(|it| !runs.contains(it) && !self.gone.contains(&it.0)).collect::<Vec<_>>(),
        );
        runs
    }

    /// The runs in the records, newest first. A key's own record has the last word on its run.
    pub fn recorded(&self) -> Vec<StoredRun> {
        let ended = self.keys.iter().filter_map(|key| key.last.as_ref());
        let ended: Vec<_> = ended.filter(|run| !run.is_running()).collect();
        let settle = |run: &StoredRun| {
            let mut run = ended.iter().copied().find(|it| it.run == run.run).unwrap_or(run).clone();
            if run.is_running() && self.gone.contains(&run.run) {
                run.set_result(RunResult::Crashed);
            }
            run
        };
        let mut runs: Vec<_> = self.journals().flat_map(|it| &it.runs).map(settle).collect();
        runs.sort_by_key(|run| Reverse(run.number));
        runs
    }

    /// The runs that `keep_for` still covers, newest first. A crash may have come at any time after
    /// its start, so it counts until another run follows.
    pub fn history(&self, now_ms: u64) -> Vec<Run> {
        let recorded = self.recorded();
        let is_recorded = |past: &PastRun| {
            let mut same = recorded.iter().filter(|run| run.number == past.number());
            same.any(|run| run.occurrence == past.to_run().occurrence)
        };
        let pages = self.pages.iter().filter(|page| page.epoch == self.job.epoch);
        let past = pages.flat_map(|page| &page.runs).filter(|past| !is_recorded(past));
        let mut runs: Vec<_> = recorded.iter().map(PastRun::of).chain(past.cloned()).collect();
        runs.sort_by_key(|run| Reverse(run.number()));
        let keep_for_ms = self.journals().map(|it| it.keep_for_ms).max().unwrap_or_default();
        let is_kept = |(place, run): &(usize, Run)| {
            let is_open =
                run.result == RunResult::Running || (run.finished_at.is_none() && *place == 0);
            let last_seen = unix_millis(run.finished_at.unwrap_or(run.started_at));
            is_open || now_ms < last_seen.saturating_add(keep_for_ms)
        };
        let runs = runs.iter().take(MOST_SHOWN).map(PastRun::to_run).enumerate();
        runs.filter(is_kept).map(|(_, run)| run).collect()
    }

    pub fn last_run(&self) -> Option<Run> {
        self.recorded().first().map(|run| PastRun::of(run).to_run())
    }

    /// Whether the job is worth listing. One with a schedule always is, since it may be overdue.
    pub fn has_history(&self, now_ms: u64) -> bool {
        self.job.is_scheduled()
            || self.job.pause(now_ms).is_some()
            || self.failed_keys().next().is_some()
            || !self.history(now_ms).is_empty()
    }

    /// What has become of an occurrence, unless it was never started.
    fn state_of(&self, tally: &Tally) -> Option<RunResult> {
        let is_alive = |run| self.unsettled().iter().any(|(other, _)| *other == run);
        Some(match tally.running {
            _ if tally.done => RunResult::Succeeded,
            _ if tally.attempts == 0 => return None,
            Some(run) if is_alive(run) => RunResult::Running,
            Some(_) => RunResult::Crashed,
            None => RunResult::Failed,
        })
    }

    /// The keys that have failed or crashed and are not done, even if they are running again.
    fn failed_keys(&self) -> impl Iterator<Item = &OnceRecord> {
        let is_first_run = |it: &Tally| {
            it.attempts == 1 && it.running.is_some_and(|run| !self.gone.contains(&run))
        };
        self.keys.iter().filter(move |key| key.is_unfinished() && !is_first_run(&key.tally))
    }
}
