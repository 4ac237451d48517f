//! With no `--wait`, a call stays until its occurrence is in good hands.

use std::time::Instant;

use serde_json::json;

use crate::machine::{Machine, Running, UNTIL_GO};
use crate::support::secs;

#[test]
fn a_second_key_waits_for_the_first_and_runs() {
    let machine = Machine::new();
    let _first = machine.hold("--once c1 --holder web-1");
    let second = machine.start("--once c2 -v", "ls go");
    second.await_stderr("waiting for \"job\", held by web-1");
    machine.touch("go");
    second.end().exits(0).prints("go\n");
}

#[test]
fn a_second_call_for_a_key_waits_for_its_result() {
    let machine = Machine::new();
    let _first = machine.hold("--once v42");
    let script = "tslock run job --once v42 -v -- echo ran && ls go";
    let second = Running::start(machine.program("sh").args(["-c", script]));
    second.await_stderr("waiting for");
    machine.touch("go");
    second.end().exits(0).prints("go\n");
}

#[test]
fn a_due_time_runs_when_a_holder_or_its_lease_is_out_of_the_way() {
    for is_killed in [false, true] {
        let machine = Machine::new();
        let holder = machine.hold(if is_killed { "--lease 3s" } else { "" });
        let scheduled = machine.start_daily("-v", "echo ran");
        scheduled.await_stderr("waiting for");
        if is_killed {
            holder.kill()
        } else {
            machine.touch("go")
        }
        scheduled.end().exits(0).prints("ran\n");
    }
}

#[test]
fn a_due_time_that_is_overtaken_by_the_next_is_missed_and_says_so() {
    let machine = Machine::new();
    let _holder = machine.hold("");
    let missed = machine.shell("tslock run job --schedule '*/2 * * * * *' -- echo ran");
    missed.exits(0).prints("").says("warning: job \"job\" missed its run for 20");
}

#[test]
fn a_replica_takes_over_a_failed_run_once_a_short_fault_has_had_time_to_pass() {
    let take_over = |wait| {
        let machine = Machine::new();
        let options = format!("--attempts 3 -v {wait}");
        let first = machine.start_daily(&options, &format!("echo $$ > pid; {UNTIL_GO}; exit 1"));
        machine.pid_in("pid");
        let second = machine.start_daily(&options, "echo $TSLOCK_ATTEMPT");
        second.await_stderr("waiting for");
        let before_the_failure = Instant::now();
        machine.touch("go");
        first.end().exits(1);
        second.end_after(secs(15)).exits(0).prints("2\n");
        assert!(before_the_failure.elapsed() >= secs(10));
    };
    std::thread::scope(|scope| {
        scope.spawn(|| take_over("--wait 1h"));
        take_over("");
    });
}

#[test]
fn the_pause_before_a_takeover_can_be_set() {
    let machine = Machine::new();
    let first = machine.start("--once v1", &format!("echo $$ > pid; {UNTIL_GO}; exit 1"));
    machine.pid_in("pid");
    let slow = machine.start("--once v1 -v --attempt-delay 1h", "echo slow");
    let eager = machine.start("--once v1 -v --attempt-delay 0", "echo eager");
    [&slow, &eager].iter().for_each(|waiter| waiter.await_stderr("waiting for"));
    machine.touch("go");
    first.end().exits(1);
    eager.end().exits(0).prints("eager\n");
    slow.end().exits(0).prints("");
}

#[test]
fn a_call_inside_a_run_of_the_same_job_does_not_wait_for_that_run() {
    let machine = Machine::new();
    let inner = machine.start("--once a", "tslock run job --once b -- echo ran").end();
    inner.exits(75).prints("").says("is held by").says("give it a name of its own");
    machine.start("--once c", "tslock run inner --once b -- echo ran").end().prints("ran\n");
}

#[test]
#[ignore = "make soak"]
fn a_time_limit_does_not_put_off_the_takeover_from_a_killed_holder() {
    let machine = Machine::new();
    let options = "--attempts 3 --wait 1h --at-most 6h";
    let first = machine.start_daily(options, &format!("echo $$ > pid; {UNTIL_GO}"));
    machine.pid_in("pid");
    let second = machine.start_daily(options, "echo ran");
    first.kill();
    second.end_after(secs(40)).exits(0).prints("ran\n");
    assert_eq!(machine.history("result"), json!(["succeeded", "crashed"]));
}
