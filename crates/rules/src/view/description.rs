//! A job's recent due times, and the rest of what `describe` shows.

use std::cmp::Reverse;

use super::{JobView, MOST_SHOWN};
use crate::description::{Description, DueState};
use crate::history::{CheckOptions, RunResult};
use crate::ledger::{OnceRecord, StoredPause};
use crate::time::{LATE_AFTER, MOST_AHEAD, from_timestamp, from_unix_millis, unix_millis};

impl JobView {
    /// `key` is the one that was asked about. Its record must be among `keys`, if it has one.
    pub fn describe(&self, name: String, key: Option<&str>, now_ms: u64) -> Description {
        let health = self.assess(name.clone(), &CheckOptions::new(), now_ms);
        let job = Some(&self.job).filter(|job| job.is_scheduled());
        let pause = self.job.pause(now_ms).map(StoredPause::to_pause);
        let record: Option<&OnceRecord> = self.keys.iter().find(|it| Some(&*it.key) == key);
        let mut unfinished_keys: Vec<_> = self.failed_keys().map(|it| it.key.clone()).collect();
        unfinished_keys.sort_unstable();
        let due = self.due_states(now_ms).into_iter();
        Description {
            name,
            state: health.state,
            schedule: job.and_then(|job| Some(job.schedule.as_ref()?.expression.clone())),
            timezone: job.and_then(|job| job.zone_name()).map(str::to_owned),
            next_due_at: self.upcoming(now_ms).map(from_unix_millis),
            pause,
            holder: None,
            last_run: health.last_run,
            due: due.map(|(at, state)| DueState { at: from_unix_millis(at), state }).collect(),
            unfinished_keys,
            key: key.map(str::to_owned),
            key_state: record.and_then(|record| self.state_of(&record.tally)),
        }
    }

    /// The next due time that will get a run, as things stand.
    fn upcoming(&self, now_ms: u64) -> Option<u64> {
        let next = self.job.next_due(now_ms).filter(|_| self.job.is_scheduled())?;
        let from = self.job.pause(now_ms).map_or(now_ms, |pause| pause.until_ms).max(next);
        let schedule = self.job.stored_schedule();
        Some(schedule.and_then(|it| it.upcoming(from).next()).map_or(next, |due| due.at))
    }

    /// The results of the recent runs, with the due times that had none among them, newest first.
    pub fn recent(&self, now_ms: u64) -> Vec<RunResult> {
        let mut unserved = self.due_states(now_ms);
        unserved.retain(|(_, state)| matches!(state, RunResult::Missed | RunResult::Paused));
        let (mut unserved, mut recent) = (unserved.into_iter().peekable(), Vec::new());
        for run in self.history(now_ms) {
            let is_later = |(at, _): &(u64, _)| *at > unix_millis(run.started_at);
            recent.extend(std::iter::from_fn(|| unserved.next_if(is_later)).map(|(_, it)| it));
            recent.push(run.result);
        }
        recent.extend(unserved.map(|(_, state)| state));
        recent.truncate(MOST_SHOWN);
        recent
    }

    /// Newest first.
    fn due_states(&self, now_ms: u64) -> Vec<(u64, RunResult)> {
        let job = &self.job;
        if !job.is_scheduled() {
            return Vec::new();
        }
        let labels =
            self.history(now_ms).into_iter().filter_map(|run| run.occurrence?.parse().ok());
        let mut times: Vec<_> = labels.map(from_timestamp).chain(job.known_due_times()).collect();
        let schedule = job.stored_schedule();
        let changed_ms = job.schedule.as_ref().map_or(0, |stored| stored.changed_ms);
        let past = schedule.iter().flat_map(|it| it.past(now_ms)).take(MOST_SHOWN + 1);
        times.extend(past.map(|due| due.at).take_while(|&at| at >= changed_ms));
        times.sort_unstable_by_key(|&at| Reverse(at));
        times.dedup();
        let is_over = |at: u64| {
            let next = schedule.as_ref().and_then(|it| it.latest(at).ok()).map(|due| due.next);
            self.last_call_for(at) + LATE_AFTER < now_ms
                || next.is_some_and(|next| next <= now_ms)
                || job.intervals().any(|it| it.from > at && it.from <= now_ms)
        };
        let state = |at: u64| match job.due_tally(at).and_then(|tally| self.state_of(&tally)) {
            Some(state) => Some(state),
            None if at > now_ms || !job.is_unserved(at) => None,
            None if job.was_paused_at(at) => Some(RunResult::Paused),
            None => is_over(at).then_some(RunResult::Missed),
        };
        let believable = times.into_iter().filter(|&at| at <= now_ms + MOST_AHEAD);
        believable.filter_map(|at| Some((at, state(at)?))).take(MOST_SHOWN).collect()
    }
}
