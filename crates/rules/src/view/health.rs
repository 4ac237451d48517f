//! Whether a job is getting done.

use super::JobView;
use crate::history::{CheckOptions, Health, JobState, RunResult};
use crate::ledger::StoredRun;
use crate::time::{MOST_AHEAD, from_unix_millis, millis};

impl JobView {
    pub fn assess(&self, name: String, options: &CheckOptions, now_ms: u64) -> Health {
        let (job, runs) = (&self.job, self.recorded());
        let Some(oldest) = runs.last() else { return Health::unknown(name, None) };
        let successes = runs.iter().filter(|run| run.result() == RunResult::Succeeded);
        let successes = successes.map(|run| run.finished_ms).take(1);
        let last_success =
            self.journals().map(|it| it.last_success_ms).chain(successes).max().flatten();
        let failures_before = self.journals().map(|it| it.failures).max().unwrap_or_default();
        let failures =
            runs.iter().rev().fold(failures_before, |n, it| it.result().count_failures(n));
        let next_due = job.next_due(now_ms).filter(|_| job.is_scheduled());

        // One that a wrong clock dated in the future is not a recent success.
        let first_seen = Some(job.epoch).filter(|&epoch| epoch > 0).unwrap_or(u64::MAX);
        let waiting_since = last_success.unwrap_or(oldest.started_ms.min(first_seen));
        let is_stale = options.max_age.is_some_and(|age| {
            waiting_since.saturating_add(millis(age)) < now_ms
                || waiting_since > now_ms + MOST_AHEAD
        });
        let is_late =
            |due| self.last_call_for(due).saturating_add(millis(options.late_after)) < now_ms;
        let state = if job.pause(now_ms).is_some() {
            JobState::Paused
        } else if self.has_failed(&runs, now_ms) {
            JobState::Failed
        } else if is_stale || (job.is_scheduled() && next_due.is_none_or(is_late)) {
            JobState::Overdue
        } else if runs.iter().any(StoredRun::is_running) {
            JobState::Running
        } else {
            JobState::Ok
        };
        let pending = if job.is_scheduled() { job.missed_before(now_ms, now_ms) } else { 0 };
        Health {
            name,
            state,
            last_run: self.last_run(),
            last_success_at: last_success.map(from_unix_millis),
            next_due_at: next_due.map(from_unix_millis),
            consecutive_failures: failures,
            missed_total: job.missed.saturating_add(pending),
            error: None,
        }
    }

    /// When a scheduler will have called for this due time. An interval's may do so at any moment
    /// before the next.
    pub(super) fn last_call_for(&self, due: u64) -> u64 {
        let is_interval =
            self.job.schedule.as_ref().is_some_and(|it| it.expression.starts_with("@every"));
        let interval = is_interval.then(|| self.job.stored_schedule()?.latest(due).ok());
        interval.flatten().map_or(due, |interval| interval.next)
    }

    /// A key is judged by its own record. So is the latest due time, which the success of an older
    /// one says nothing about.
    fn has_failed(&self, runs: &[StoredRun], now_ms: u64) -> bool {
        // Slots run side by side, so the one that started last may not be the one that ended last.
        let mut ended: Vec<_> = runs.iter().filter(|run| !run.is_running() && !run.keyed).collect();
        ended.sort_by_key(|run| run.slot);
        ended.dedup_by_key(|run| run.slot);
        let last = ended.into_iter().max_by_key(|run| run.finished_ms.unwrap_or(run.started_ms));
        let started =
            self.job.intervals().map(|it| it.from).filter(|&at| at <= now_ms + MOST_AHEAD);
        let mut due_times: Vec<_> = started.filter(|_| self.job.is_scheduled()).collect();
        due_times.sort_unstable();
        let mut states = due_times.iter().rev().filter_map(|&at| {
            let tally = self.job.due_tally(at)?;
            match self.state_of(&tally)? {
                RunResult::Running => (tally.attempts > 1).then_some(RunResult::Failed),
                state => Some(state),
            }
        });
        self.failed_keys().next().is_some()
            || last.is_some_and(|run| run.result().is_failure())
            || states.next().is_some_and(RunResult::is_failure)
    }
}
