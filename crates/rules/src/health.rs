//! Whether a job is getting done.

use std::time::SystemTime;

use super::occurrence::{from_unix_millis, unix_millis};
use super::runs::Runs;
use crate::history::{CheckOptions, Health, JobState, RunResult};

/// How far ahead of ours a stored time may be: the clocks' 10 minutes, and a call that was early.
/// One beyond that is from a wrong clock, and must not hide a missed run.
const MOST_AHEAD_MILLIS: u64 = 11 * 60 * 1000;

/// `record` must already show its crashed runs as such.
pub fn assess(name: String, record: &Runs, options: &CheckOptions, now: SystemTime) -> Health {
    let now_ms = unix_millis(now);
    let (Some(latest), Some(oldest)) = (record.runs.first(), record.runs.last()) else {
        return Health { name, ..Health::default() };
    };
    let is_believable = |time_ms| time_ms <= now_ms + MOST_AHEAD_MILLIS;
    let believable = record.due.iter().filter(|due| is_believable(due.at_ms));
    // A tally with no attempts is that of a call which was cancelled before its task began.
    let unserved = believable.map(|it| if it.tally.attempts > 0 { it.next_ms } else { it.at_ms });
    let next_due_at = unserved.max().map(from_unix_millis);
    let last_success_at = record.last_success_ms.map(from_unix_millis);

    let is_late = next_due_at.map_or(!record.due.is_empty(), |due| due + options.late_after < now);
    let waiting_since = record.last_success_ms.unwrap_or(oldest.started_ms);
    let is_older =
        |age| from_unix_millis(waiting_since) + age < now || !is_believable(waiting_since);
    let is_stale = options.max_age.is_some_and(is_older);
    let state = match latest.result {
        RunResult::Failed | RunResult::Lost | RunResult::Crashed => JobState::Failed,
        _ if is_late || is_stale => JobState::Overdue,
        RunResult::Running => JobState::Running,
        RunResult::Succeeded => JobState::Ok,
    };
    let last_run = Some(latest.to_run());
    Health { name, state, last_run, last_success_at, next_due_at, error: None }
}
