//! `check` is well only while the work is getting done.

use crate::machine::{DAILY, Machine, UNTIL_GO};

#[test]
fn a_store_with_no_jobs_is_not_well() {
    let machine = Machine::new();
    let says_so = |check| machine.call(check).exits(1).says("no job has a history in env default");
    says_so("check -q").prints("");
    says_so("check --json").prints("[]\n");
    says_so("check --prometheus").shows("tslock_up{env=\"default\"} 1\n");
    machine.call("run job --once v1 -- true").exits(0);
    machine.call("check").exits(0).says_nothing();
    machine.shell("rm -r locks").exits(0);
    says_so("check");
}

#[test]
fn a_failed_key_keeps_its_job_failed_until_it_is_done_or_forgotten() {
    for (slots, remedy) in [("", "run job --once a -- true"), ("--slots 2", "forget job --once a")]
    {
        let machine = Machine::new();
        machine.call(&format!("run job {slots} --once a -- false")).exits(1);
        machine.call(&format!("run job {slots} --once b -- true")).exits(0);
        machine.call("check").exits(1).shows("job   failed");
        machine.call(remedy).exits(0);
        machine.call("check").exits(0);
    }
}

#[test]
fn a_failed_job_stays_failed_while_its_next_run_is_going_on() {
    let machine = Machine::new();
    machine.call_earlier("1d", &format!("run job --schedule '{}' -- false", *DAILY));
    let next = machine.start_daily("", &format!("echo $$ > pid; {UNTIL_GO}"));
    machine.pid_in("pid");
    machine.call("check --prometheus").exits(1).shows("state=\"failed\"} 1\n");
    machine.touch("go");
    next.end().exits(0);
    machine.call("check").exits(0);
}

#[test]
fn a_rerun_from_another_zone_does_not_hide_a_missed_night() {
    let machine = Machine::new();
    let run = "run job --schedule '0 3 * * *'";
    machine.call_at("2027-03-01 02:00:01", "Europe/Paris", &format!("{run} -- true")).exits(0);
    let laptop = "America/Los_Angeles";
    machine.call_at("2027-03-01 20:00:00", laptop, &format!("{run} --again -- true")).exits(0);
    machine.call_at("2027-03-02 02:30:00", laptop, "check").exits(1).shows("overdue");
    machine.call_at("2027-03-02 02:30:00", laptop, "describe job").shows("in Europe/Paris");
}

#[test]
fn a_job_that_moves_from_a_schedule_to_a_tick_is_not_overdue() {
    let machine = Machine::new();
    machine.call_earlier("1d", "run job --schedule @hourly -- true").exits(0);
    machine.call("check").exits(1).shows("overdue");
    machine.call("run job --tick 1h -- true").exits(0);
    machine.call("check").exits(0);
}
