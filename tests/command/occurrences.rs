//! `run` with `--once`, `--schedule` and `--attempts`, and what the command is told.

use crate::machine::{Machine, UNTIL_GO};
use crate::support::Server;

const SHOW: &str = "env | grep ^TSLOCK_ | grep -v URL | sort";

#[test]
fn the_command_is_told_of_its_own_run_and_not_of_an_outer_one() {
    let machine = Machine::new();
    let outer =
        format!("{SHOW} | sed 's/FENCE=[0-9]\\{{16\\}}/FENCE=N/'; tslock run in -- sh -c '{SHOW}'");
    machine.start("--once v42 --fence", &outer).end().exits(0).prints(
        "TSLOCK_ATTEMPT=1\nTSLOCK_FENCE=N\nTSLOCK_NAME=job\nTSLOCK_OCCURRENCE=v42\nTSLOCK_SLOT=0\n\
         TSLOCK_NAME=in\nTSLOCK_SLOT=0\n",
    );
    let yearly = machine.start("--schedule @yearly --timezone Asia/Tokyo", SHOW).end();
    let yearly = yearly.exits(0).shows("-12-31T15:00:00Z\n");
    yearly.shows("-01-01\nTSLOCK_DUE=").shows("-01-01T00:00:00+09:00\n");
}

#[test]
fn each_slot_has_its_own_number() {
    let machine = Machine::new();
    let script = format!("echo $TSLOCK_SLOT >> slots; {UNTIL_GO}");
    let _holders = [(); 2].map(|()| machine.start("--slots 2 --wait 1m", &script));
    machine.await_text("slots", "0");
    machine.await_text("slots", "1");
    machine.call("run job --slots 2 --skip-exit-code 9 -- true").exits(9);
    assert_eq!(machine.call("status job --json").json()["slots_held"], 2);
    machine.call("status job").shows("of 2 held slots");
    machine.call("list").shows("and 1 more");
}

#[test]
fn a_key_is_tried_until_it_succeeds_and_then_only_again() {
    let machine = Machine::new();
    let run = |options: &str, script| machine.start(&format!("--once v1 {options}"), script).end();
    run("", "exit 3").exits(3).says_nothing();
    run("", "exit 4").exits(4);
    run("", "echo $TSLOCK_ATTEMPT").exits(0).prints("3\n");
    run("", "echo ran").exits(0).prints("").says_nothing();
    assert_eq!(run("-v", "").says("done").stderr.matches("skipped").count(), 1);
    run("--again=false --skip-exit-code 9", "echo ran").exits(9);
    run("--again", "echo ran").exits(0).prints("ran\n");

    let history = machine.call("history job --json").json();
    let details: Vec<_> = history.as_array().unwrap().iter().map(|run| &run["detail"]).collect();
    assert_eq!(details, ["exit 0", "exit 0", "exit 4", "exit 3"]);
}

#[test]
fn a_job_that_is_not_done_is_75_and_one_line_whatever_the_flags() {
    let machine = Machine::new();
    let run = |options: &str| {
        let ended = machine.start(&format!("{options} -q --skip-exit-code 0"), "echo ran").end();
        assert_eq!(ended.stderr.lines().count(), 1, "{ended:?}");
        ended.exits(75).prints("")
    };
    machine.start("--once v1 --attempts 1", "exit 3").end().exits(3);
    run("--once v1 --attempts 1").says("exhausted");

    let _holder = machine.hold("--once v2 --holder web-1");
    run("--once v2 --wait 100ms").says("is running on web-1; --wait ran out");
    run("--once v2 --wait 0").says("is running on web-1; --wait is 0, and the job is not done");
    run("--once v3 --wait 0").says("is held by web-1; --wait is 0");
    run("--schedule @yearly --wait 0").says("is held by web-1");
    machine.call("pause job --holder ops").exits(0);
    run("--once v3 --wait 100ms").says("was paused by ops; \"job\" was not run");
}

#[test]
fn a_command_that_cannot_start_is_a_failed_attempt() {
    let machine = Machine::new();
    machine.call("run job --schedule @yearly --attempts 2 -- no-such-program").exits(127);
    machine.call("check").exits(1).shows("failed");
    machine.call("run job --schedule @yearly --attempts 2 -- echo ran").prints("ran\n");
}

#[test]
fn a_command_that_is_stopped_for_its_lock_has_not_succeeded_though_it_exits_0() {
    let machine = Machine::new();
    let script = format!("trap 'exit 0' TERM; {UNTIL_GO}");
    machine.start("--once v1 --at-most 2s", &script).end().exits(124);
    machine.call("history job").shows("lost");
    machine.call("run job --once v1 --wait 1m -- echo ran").prints("ran\n");
}

#[test]
fn a_standby_waits_through_an_outage_unless_told_not_to() {
    let server = Server::start("memcached");
    let machine = Machine::on(&server.url);
    server.tell("kill");
    machine.call("run job --wait forever --retry-errors=false -- true").exits(125);
    let standby = machine.start("--wait Forever -v", "echo ran");
    standby.await_stderr("memcached at");
    server.tell("restart");
    standby.end().exits(0).prints("ran\n");
}
