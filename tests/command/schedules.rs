//! Which due time a call is for, on clocks that the test sets.

use crate::machine::{Ended, Machine};

fn run(machine: &Machine, time: &str, options: &str) -> Ended {
    machine.call_at(time, "UTC", &format!("run job {options} -- printenv TSLOCK_DUE TSLOCK_DATE"))
}

#[test]
fn a_firing_in_another_zone_or_dialect_runs_or_says_why_not() {
    let in_new_york = (13..22).map(|hour| format!("2027-06-07 {hour}:00:01")).collect();
    let on_either_day = [4, 5, 7, 9, 11, 13].map(|day| format!("2027-01-{day:02} 00:00:01")).into();
    for (schedule, times) in [("0 9-17 * * 1-5", in_new_york), ("0 0 */2 * 1", on_either_day)] {
        let (machine, times): (_, Vec<String>) = (Machine::new(), times);
        for time in times {
            let ended = run(&machine, &time, &format!("--schedule '{schedule}'"));
            assert!(!ended.stdout.is_empty() || ended.stderr.contains("dialect"), "{ended:?}");
        }
    }
}

#[test]
fn a_range_of_all_hours_runs_in_the_hour_that_repeats() {
    let machine = Machine::new();
    let options = "--schedule '0 0-23/1 * * *' --timezone America/New_York";
    for (hour, due) in [(5, "01:00:00-04:00"), (6, "01:00:00-05:00"), (7, "02:00:00-05:00")] {
        run(&machine, &format!("2027-11-07 0{hour}:00:01"), options).shows(due);
    }
}

#[test]
fn a_call_at_boot_does_not_repeat_a_run_from_before_a_change_of_schedule_or_zone() {
    for changed in ["--schedule '0 11 * * 5'", "--schedule '30 11 * * 5' --timezone Europe/Paris"] {
        let machine = Machine::new();
        run(&machine, "2027-06-04 11:30:01", "--schedule '30 11 * * 5'").shows("2027-06-04");
        run(&machine, "2027-06-10 23:00:00", changed).exits(0).prints("");
    }
}

#[test]
fn a_past_day_is_run_by_its_date_in_the_jobs_zone() {
    let machine = Machine::new();
    let nightly = "--schedule '30 0 * * *' --timezone Europe/Paris";
    run(&machine, "2027-02-28 23:30:01", nightly).prints("2027-03-01T00:30:00+01:00\n2027-03-01\n");
    run(&machine, "2027-03-02 23:30:01", nightly).shows("\n2027-03-03\n");

    let by_hand = |options| run(&machine, "2027-03-03 09:00:00", options).exits(0);
    by_hand("--due 2027-03-02").prints("2027-03-02T00:30:00+01:00\n2027-03-02\n");
    by_hand("--due 2027-03-02").prints("");
    by_hand("--due ' 2027-03-01t23:30:00z ' --again").shows("\n2027-03-02\n");
}

#[test]
fn a_scheduler_may_give_its_own_due_times() {
    let machine = Machine::new();
    let options = "--due 2027-03-01T10:07:00Z --next-due 2027-03-01T11:37:00Z";
    run(&machine, "2027-03-01 10:07:30", options).shows("2027-03-01T10:07:00+00:00\n");
    run(&machine, "2027-03-01 10:09:00", options).exits(0).prints("");
    machine.call_at("2027-03-01 11:50:00", "UTC", "check").exits(1).shows("overdue");
}

#[test]
fn a_due_time_that_is_wrong_is_refused_and_changes_nothing() {
    let machine = Machine::new();
    run(&machine, "2027-03-01 03:00:01", "--schedule '0 3,15 * * 1-5'").exits(0);
    let contents = || machine.shell("cat $(find locks -type f | sort)").stdout;
    let before = contents();
    for (options, cause) in [
        ("--due 2027-03-02", "has more than one due time"),
        ("--due 2027-02-28", "is not one of the job's due times"),
        ("--due 2027-03-02T04:00", "the first one after it is 2027-03-02T15:00:00+00:00"),
        ("--due 2027-03-04T03:00", "is in the future"),
        ("--due 2027-02-30", "is not a date or a time"),
        ("--due 2027-03-02T03:00Z --next-due 2027-03-02T03:00Z", "is not after --due"),
        ("--due 2027-03-02 --once v1", "can't be used with --once"),
    ] {
        run(&machine, "2027-03-03 09:00:00", options).exits(2).prints("").says(cause);
    }
    machine.call("run other --due 2020-03-02 -- echo ran").exits(2).says("needs --schedule");
    assert_eq!(contents(), before);
}
