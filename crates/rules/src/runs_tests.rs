//! What a run record remembers, and what `check` makes of it.

use std::time::Duration;

use uuid::Uuid;

use super::health::assess;
use super::occurrence::{Occurrence, from_unix_millis};
use super::runs::{Runs, StoredRun};
use super::tally::{Ending, Limits, RunId};
use crate::history::{CheckOptions, JobState};
use crate::options::Options;
use crate::reason::Reason;

const MINUTE: u64 = 60_000;
const DAY: u64 = 24 * 60 * MINUTE;
/// 2026-03-01, at midnight.
const MARCH: u64 = 1_772_323_200_000;
const SUCCEEDS: Ending = Ending::Succeeded(None);

/// A call at `now`, whose task ends at once. Gives why it was skipped.
fn call(record: &mut Runs, options: &Options, now: u64, ending: &Ending) -> Option<Reason> {
    let occurrence = Occurrence::of(options, || from_unix_millis(now)).unwrap().unwrap();
    let Occurrence::Due(_, due) = &occurrence else { unreachable!() };
    let (mut tally, again) = (record.due_tally(*due), options.again == Some(true));
    if let Some(reason) = tally.obstacle(Limits { attempts: 1, again }, None) {
        return Some(reason);
    }
    let id = RunId { id: Uuid::from_u128(now.into()), token: Uuid::nil() };
    let mut run = StoredRun::new(id, 0, &occurrence, 1, "me", now);
    tally.start(id, "me");
    record.start(&run, &occurrence, occurrence.usually_kept_for());
    tally.end(id, "me", ending);
    run.end(ending, false, now);
    record.set_tally(&occurrence, tally);
    record.end(&run, ending, occurrence.usually_kept_for());
    None
}

fn state(record: &Runs, options: &CheckOptions, now: u64) -> JobState {
    assess(String::new(), record, options, from_unix_millis(now)).state
}

fn on(expression: &str) -> Options {
    Options::new().schedule(expression).timezone("UTC")
}

#[test]
fn a_run_by_hand_uses_up_no_later_occurrence() {
    let (mut record, monthly) = (Runs::default(), on("0 0 1 * *"));
    assert_eq!(call(&mut record, &monthly, MARCH, &SUCCEEDS), None);
    assert_eq!(call(&mut record, &monthly, MARCH + 19 * DAY, &SUCCEEDS), Some(Reason::Done));
    for now in [MARCH + 19 * DAY, MARCH + 31 * DAY - 1000] {
        assert_eq!(call(&mut record, &monthly.clone().again(true), now, &SUCCEEDS), None);
    }
    assert_eq!(call(&mut record, &monthly, MARCH + 31 * DAY, &SUCCEEDS), None);
}

#[test]
fn a_clock_that_is_a_year_ahead_blocks_nobody_now_or_in_a_year() {
    for (expression, gap, calls) in [("* * * * *", MINUTE, 100), ("0 0 1 * *", 31 * DAY, 14)] {
        let (mut record, options) = (Runs::default(), on(expression));
        for number in 0..calls {
            let now = MARCH + gap * number;
            if number < calls / 2 {
                call(&mut record, &options, now + 365 * DAY, &SUCCEEDS);
            }
            assert_eq!(call(&mut record, &options, now, &SUCCEEDS), None, "{expression}, {number}");
            assert_eq!(call(&mut record, &options, now, &SUCCEEDS), Some(Reason::Done));
        }
    }
}

#[test]
fn a_replica_ten_minutes_behind_repeats_nothing_and_the_record_does_not_grow() {
    let (mut record, options, mut sizes) = (Runs::default(), on("* * * * * *"), Vec::new());
    for second in 0..1200 {
        assert_eq!(call(&mut record, &options, MARCH + second * 1000, &SUCCEEDS), None);
        let lagging = MARCH + second.saturating_sub(600) * 1000;
        assert_eq!(call(&mut record, &options, lagging, &SUCCEEDS), Some(Reason::Done));
        sizes.extend((second % 600 == 599).then(|| serde_json::to_vec(&record).unwrap().len()));
    }
    assert_eq!((sizes[0], record.runs.len()), (sizes[1], 20));
}

#[test]
fn a_job_is_overdue_after_a_missed_due_time_or_too_long_without_success() {
    let (mut record, daily, usual) = (Runs::default(), on("@daily"), CheckOptions::new());
    assert_eq!(state(&record, &usual, MARCH), JobState::Unknown);
    call(&mut record, &daily, MARCH, &SUCCEEDS);
    call(&mut record, &daily, MARCH + 365 * DAY, &SUCCEEDS);
    assert_eq!(state(&record, &usual, MARCH + DAY + 5 * MINUTE), JobState::Ok);
    assert_eq!(state(&record, &usual, MARCH + DAY + 6 * MINUTE), JobState::Overdue);

    call(&mut record, &daily, MARCH + DAY, &SUCCEEDS);
    let strict = CheckOptions::new().max_age(Duration::from_secs(3600));
    assert_eq!(state(&record, &strict, MARCH + DAY + 60 * MINUTE), JobState::Ok);
    assert_eq!(state(&record, &strict, MARCH + DAY + 61 * MINUTE), JobState::Overdue);
    call(&mut record, &daily, MARCH + 2 * DAY, &Ending::Failed("exit 1".into()));
    assert_eq!(state(&record, &usual, MARCH + 2 * DAY), JobState::Failed);
}

#[test]
fn a_job_whose_schedule_has_changed_is_overdue_by_the_new_one() {
    let (mut record, usual, hour) = (Runs::default(), CheckOptions::new(), 60 * MINUTE);
    call(&mut record, &on("@daily"), MARCH, &SUCCEEDS);
    call(&mut record, &on("@hourly"), MARCH + hour, &SUCCEEDS);
    assert_eq!(state(&record, &usual, MARCH + 2 * hour), JobState::Ok);
    assert_eq!(state(&record, &usual, MARCH + 3 * hour), JobState::Overdue);
    call(&mut record, &on("30 0 * * *"), MARCH + 3 * hour, &SUCCEEDS);
    assert_eq!(state(&record, &usual, MARCH + DAY), JobState::Ok);
}

#[test]
fn a_run_dated_by_a_wrong_clock_is_not_taken_for_a_recent_one() {
    let (mut record, strict) =
        (Runs::default(), CheckOptions::new().max_age(Duration::from_secs(60)));
    call(&mut record, &on("@daily"), MARCH + DAY, &SUCCEEDS);
    assert_eq!(state(&record, &CheckOptions::new(), MARCH), JobState::Overdue);
    record.due.clear();
    assert_eq!(state(&record, &strict, MARCH), JobState::Overdue);
    assert_eq!(state(&record, &strict, MARCH + DAY - 10 * MINUTE), JobState::Ok);
}

#[test]
fn the_record_outlasts_three_gaps_and_old_runs_drop_out_of_sight() {
    let mut record = Runs::default();
    call(&mut record, &on("@monthly"), MARCH, &SUCCEEDS);
    assert_eq!(record.ttl(), Some(Duration::from_millis(93 * DAY)));
    assert_eq!([92, 93].map(|days| record.remembered(MARCH + days * DAY).count()), [1, 0]);
}
