//! What a job's record remembers, how large it gets, and what `check` makes of it.

use std::time::Duration;

use uuid::Uuid;

use super::{Books, Call, Conclusion, Ending, RunId, Verdict};
use crate::history::{CheckOptions, JobState};
use crate::options::Options;
use crate::reason::Reason;
use crate::time::{HOUR, MINUTE, label};
use crate::view::JobView;

const DAY: u64 = 24 * HOUR;
/// 2026-03-01, at midnight.
const MARCH: u64 = 1_772_323_200_000;
/// As long as a Kubernetes pod's name.
const HOLDER: &str = "billing-worker-7d9f8b6c5d-x2x9q:1";

/// A call at `now`, whose task ends at once. Gives why it was skipped, or how many bytes it wrote.
fn try_call(
    books: &mut Books,
    options: &Options,
    now: u64,
    succeeds: bool,
) -> Result<usize, Reason> {
    let mut call = Call::new(options, || now).unwrap().unwrap();
    call.resolve(&books.job, now).unwrap();
    if let Verdict::Skip(skip) = call.decide(books, None, now).unwrap() {
        return Err(skip.reason);
    }
    let run = RunId { id: Uuid::from_u128(now.into()), token: Uuid::from_u128(now.into()) };
    let size = |books: &Books| serde_json::to_vec(&books.job).unwrap().len();
    let mut open = call.start(books, (run, 0), HOLDER, str::to_owned, now);
    let at_start = size(books);
    let ending = if succeeds {
        Ending::Succeeded(Some("exit 0".into()))
    } else {
        Ending::Failed("exit 1".into())
    };
    books.pages.get_or_insert_default();
    call.end(books, &mut open, &Conclusion::of(ending), now);
    let pages = books.pages.iter().flatten().map(|page| serde_json::to_vec(page).unwrap().len());
    Ok(at_start + size(books) + pages.max().unwrap())
}

fn call(books: &mut Books, options: &Options, now: u64) -> Option<Reason> {
    try_call(books, options, now, true).err()
}

fn view(books: &Books) -> JobView {
    let pages = books.pages.iter().flatten().cloned().collect();
    JobView { job: books.job.clone(), pages, ..JobView::default() }
}

fn state(books: &Books, options: &CheckOptions, now: u64) -> JobState {
    view(books).assess(String::new(), options, now).state
}

fn on(expression: &str) -> Options {
    Options::new().schedule(expression).timezone("UTC")
}

#[test]
fn a_run_by_hand_uses_up_no_later_occurrence() {
    let (mut books, monthly) = (Books::default(), on("0 0 1 * *"));
    assert_eq!(call(&mut books, &monthly, MARCH), None);
    assert_eq!(call(&mut books, &monthly, MARCH + 19 * DAY), Some(Reason::Done));
    for now in [MARCH + 19 * DAY, MARCH + 31 * DAY - 1000] {
        assert_eq!(call(&mut books, &monthly.clone().again(true), now), None);
    }
    assert_eq!(call(&mut books, &monthly, MARCH + 31 * DAY), None);
}

#[test]
fn a_clock_that_is_a_year_ahead_blocks_nobody_now_or_in_a_year() {
    for (expression, gap, calls) in [("* * * * *", MINUTE, 30), ("0 0 1 * *", 31 * DAY, 14)] {
        let (mut books, options) = (Books::default(), on(expression));
        for number in 0..calls {
            let now = MARCH + gap * number;
            if number < calls / 2 {
                call(&mut books, &options, now + 365 * DAY);
            }
            assert_eq!(call(&mut books, &options, now), None, "{expression}, {number}");
            assert_eq!(call(&mut books, &options, now), Some(Reason::Done));
        }
    }
}

#[test]
fn a_replica_ten_minutes_behind_repeats_nothing() {
    let (mut books, options) = (Books::default(), on("* * * * * *"));
    for second in 0..1200 {
        assert_eq!(call(&mut books, &options, MARCH + second * 1000), None);
        let lagging = MARCH + second.saturating_sub(600) * 1000;
        assert_eq!(call(&mut books, &options, lagging), Some(Reason::Done));
    }
}

#[test]
fn a_scheduled_run_writes_under_six_kilobytes_and_twenty_runs_are_shown() {
    for (expression, gap) in [("* * * * *", MINUTE), ("@daily", DAY)] {
        let mut books = Books::default();
        // Failures and missed due times keep the spans from joining.
        let numbers = (0..200).filter(|number| number % 7 != 3);
        let written =
            numbers.map(|it| try_call(&mut books, &on(expression), MARCH + it * gap, it % 3 > 0));
        let most = written.map(Result::unwrap).max().unwrap();
        // The lock and each record's envelope come on top.
        assert!(most < 5600, "{expression} wrote {most} bytes");
        let history = view(&books).history(MARCH + 199 * gap);
        let expected =
            (0..200).rev().filter(|it| it % 7 != 3).take(20).map(|it| label(MARCH + it * gap));
        assert!(history.into_iter().map(|run| run.occurrence.unwrap()).eq(expected));
    }
}

#[test]
fn a_due_time_that_has_dropped_out_of_the_record_is_never_run_without_again() {
    let mut books = Books::default();
    for day in 0..60 {
        try_call(&mut books, &on("@daily"), MARCH + day * DAY, day % 2 == 0).unwrap();
    }
    let (now, first) = (MARCH + 60 * DAY - 1, Options::new().due("2026-03-01"));
    let mut by_hand = Call::new(&first, || now).unwrap().unwrap();
    by_hand.resolve(&books.job, now).unwrap();
    assert!(by_hand.decide(&books, None, now).unwrap_err().message().contains("needs again"));
    assert_eq!(call(&mut books, &on("@daily"), MARCH), Some(Reason::Missed));
    assert_eq!(call(&mut books, &first.again(true), now), None);
    assert_eq!(call(&mut books, &Options::new().due("2026-04-20"), now), Some(Reason::Done));
    assert_eq!(call(&mut books, &Options::new().due("2026-04-21"), now), Some(Reason::Exhausted));
}

#[test]
fn a_job_is_overdue_after_a_missed_due_time_or_too_long_without_success() {
    let (mut books, daily, usual) = (Books::default(), on("@daily"), CheckOptions::new());
    assert_eq!(state(&books, &usual, MARCH), JobState::Unknown);
    call(&mut books, &daily, MARCH);
    call(&mut books, &daily, MARCH + 365 * DAY);
    assert_eq!(state(&books, &usual, MARCH + DAY + 5 * MINUTE), JobState::Ok);
    assert_eq!(state(&books, &usual, MARCH + DAY + 6 * MINUTE), JobState::Overdue);

    call(&mut books, &daily, MARCH + DAY);
    let strict = CheckOptions::new().max_age(Duration::from_secs(3600));
    assert_eq!(state(&books, &strict, MARCH + DAY + 60 * MINUTE), JobState::Ok);
    assert_eq!(state(&books, &strict, MARCH + DAY + 61 * MINUTE), JobState::Overdue);
    try_call(&mut books, &daily, MARCH + 2 * DAY, false).unwrap();
    assert_eq!(state(&books, &usual, MARCH + 2 * DAY), JobState::Failed);
}

#[test]
fn a_start_that_is_taken_back_neither_hides_a_miss_nor_counts_it_twice() {
    let (due, late) = (MARCH + DAY, MARCH + 2 * DAY);
    for (started, is_made_up) in [(due, false), (due, true), (late, false), (late, true)] {
        let (mut books, daily) = (Books::default(), on("@daily"));
        let missed = |books: &Books| {
            view(books).assess(String::new(), &CheckOptions::new(), late).missed_total
        };
        call(&mut books, &daily, MARCH);
        let mut waiter = Call::new(&daily, || due).unwrap().unwrap();
        waiter.resolve(&books.job, due).unwrap();
        let run = RunId { id: Uuid::max(), token: Uuid::max() };
        let mut open = waiter.start(&mut books, (run, 0), HOLDER, str::to_owned, started);
        waiter.end(&mut books, &mut open, &Conclusion::of(Ending::NotStarted), started);
        assert_eq!(missed(&books), 1, "{started}");
        if is_made_up {
            assert_eq!(call(&mut books, &daily.clone().due("2026-03-02"), late), None);
        }
        assert_eq!(call(&mut books, &daily, late), None);
        assert_eq!(missed(&books), 1, "{started}, {is_made_up}");
    }
}

#[test]
fn a_job_whose_schedule_has_changed_is_overdue_by_the_new_one() {
    let (mut books, usual) = (Books::default(), CheckOptions::new());
    call(&mut books, &on("@daily"), MARCH);
    assert_eq!(call(&mut books, &on("@hourly"), MARCH + HOUR), None);
    assert_eq!(state(&books, &usual, MARCH + 2 * HOUR), JobState::Ok);
    assert_eq!(state(&books, &usual, MARCH + 3 * HOUR), JobState::Overdue);
    assert_eq!(call(&mut books, &on("0 3 * * *"), MARCH + 3 * HOUR), None);
    assert_eq!(state(&books, &usual, MARCH + DAY), JobState::Ok);
}

#[test]
fn a_run_dated_by_a_wrong_clock_is_not_taken_for_a_recent_one() {
    let (mut books, strict) =
        (Books::default(), CheckOptions::new().max_age(Duration::from_secs(60)));
    call(&mut books, &on("@daily"), MARCH + DAY);
    assert_eq!(state(&books, &CheckOptions::new(), MARCH), JobState::Overdue);
    books.job.due.clear();
    assert_eq!(state(&books, &strict, MARCH), JobState::Overdue);
    assert_eq!(state(&books, &strict, MARCH + DAY - 10 * MINUTE), JobState::Ok);
}

#[test]
fn what_decides_has_no_expiry_unless_one_is_asked_for_and_old_runs_drop_out_of_sight() {
    let mut books = Books::default();
    call(&mut books, &on("@monthly"), MARCH);
    assert_eq!(books.job.ttl(MARCH), None);
    assert_eq!([92, 93].map(|days| view(&books).history(MARCH + days * DAY).len()), [1, 0]);
    call(&mut books, &on("@monthly").keep_for(Duration::from_secs(1)), MARCH + 31 * DAY);
    assert_eq!(books.job.ttl(MARCH), Some(Duration::from_millis(93 * DAY)));
}

/// The rule by which commit affdbb8 reads a record: a tally of its own, or eight that followed.
#[test]
fn a_format_1_reader_up_to_a_quarter_of_an_hour_behind_finds_each_due_time_taken() {
    for (expression, gap) in
        [("* * * * *", MINUTE), ("*/10 * * * *", 10 * MINUTE), ("@hourly", HOUR)]
    {
        let mut books = Books::default();
        for now in (0..40).map(|number| MARCH + number * gap) {
            call(&mut books, &on(expression), now);
            for at in (MARCH..=now).step_by(gap as usize).filter(|at| at + gap + 15 * MINUTE >= now)
            {
                let times = || books.job.due.iter().map(|it| it.at_ms);
                let later = times().filter(|it| (at + 1..=at + gap + HOUR).contains(it)).count();
                assert!(times().any(|it| it == at) || later >= 8, "{expression} at {}", label(at));
            }
        }
    }
}
