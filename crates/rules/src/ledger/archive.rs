//! The runs that have left a job's record. They are only ever shown, and decide nothing.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::call::Books;
use super::entries::OpenRun;
use super::run::StoredRun;
use crate::history::{Run, RunResult};
use crate::time::from_unix_millis;

/// A run rewrites one page, so more pages mean smaller writes, and more reads for `history`.
pub const PAGES: usize = 2;
const RUNS_ON_A_PAGE: usize = 10;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Page {
    pub epoch: u64,
    pub keep_for_ms: u64,
    pub runs: Vec<PastRun>,
    /// Whether it has gained a run since it was read.
    #[serde(skip)]
    pub is_changed: bool,
    #[serde(flatten)]
    unknown: Map<String, Value>,
}

impl Page {
    pub fn ttl(&self) -> Duration {
        Duration::from_millis(self.keep_for_ms)
    }
}

/// A run's number, occurrence, attempt, holder, start, end, result and detail.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct PastRun(u64, Option<String>, u32, String, u64, Option<u64>, String, Option<String>);

impl PastRun {
    pub fn of(run: &StoredRun) -> Self {
        let StoredRun { occurrence, holder, result, detail, .. } = run.clone();
        Self(
            run.number,
            occurrence,
            run.attempt,
            holder,
            run.started_ms,
            run.finished_ms,
            result,
            detail,
        )
    }

    pub fn number(&self) -> u64 {
        self.0
    }

    pub fn to_run(&self) -> Run {
        let Self(_, occurrence, attempt, holder, started_ms, finished_ms, result, detail) =
            self.clone();
        Run {
            occurrence,
            attempt,
            holder,
            started_at: from_unix_millis(started_ms),
            finished_at: finished_ms.map(from_unix_millis),
            result: RunResult::from_word(&result),
            detail,
        }
    }
}

impl Books {
    /// Copies the slot's earlier runs to the pages, and takes them out of its record.
    ///
    /// The pages are written together with the record, so a crash could lose what leaves now. That
    /// is risked for a single run. Several leave only once a later run has seen them there.
    pub(super) fn archive(&mut self, open: &mut OpenRun) {
        let (epoch, own) = (self.job.epoch, open.stored.run);
        let Some(pages) = &mut self.pages else { return };
        let journal = self.slot.as_mut().unwrap_or(&mut self.job);
        pages.iter_mut().filter(|page| page.epoch != epoch).for_each(|page| page.runs.clear());
        let is_past = |run: &StoredRun| run.run != own && !run.is_running();
        let is_there = |run: &PastRun| pages.iter().any(|page| page.runs.contains(run));
        let past = journal.runs.iter().rev().filter(|run| is_past(run)).map(PastRun::of);
        let fresh: Vec<_> = past.filter(|run| !is_there(run)).collect();
        let staying = if fresh.len() > 1 { &fresh[..] } else { &[] };
        let leaves = |run: &StoredRun| is_past(run) && !staying.contains(&PastRun::of(run));
        for run in journal.runs.iter().rev().filter(|run| leaves(run)) {
            journal.failures = run.result().count_failures(journal.failures);
        }
        journal.runs.retain(|run| !leaves(run));

        open.archiving.extend(fresh);
        for run in &open.archiving {
            let has_it = |page: &Page| page.runs.iter().any(|other| other.0 == run.0);
            let is_full = |page: &Page| page.runs.len() >= RUNS_ON_A_PAGE;
            let oldest = |page: &Page| page.runs.iter().map(PastRun::number).min();
            // The two take turns, so that neither runs out before the runs on it.
            let best = pages.iter_mut().min_by_key(|page| {
                (
                    !has_it(page),
                    is_full(page),
                    if is_full(page) { oldest(page) } else { Some(page.runs.len() as u64) },
                )
            });
            let Some(page) = best.filter(|page| !page.runs.contains(run)) else { continue };
            page.runs.retain(|other| other.0 != run.0);
            page.runs.push(run.clone());
            page.runs.sort_by_key(|run| std::cmp::Reverse(run.0));
            page.runs.truncate(RUNS_ON_A_PAGE);
            (page.epoch, page.keep_for_ms, page.is_changed) = (epoch, journal.keep_for_ms, true);
        }
    }
}
