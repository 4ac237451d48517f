//! `catch-up`.

use jiff::{SignedDuration, Timestamp};
use serde_json::json;

use crate::machine::{DAILY, Machine, Running, UNTIL_GO};
use crate::support::{Server, secs};

const WORK: &str = "echo $TSLOCK_DATE >> log";

/// Gives the job a run and then three missed days, and gives those days' dates, oldest first.
fn miss_three_days(machine: &Machine) -> [String; 3] {
    let run = format!("run job --schedule '{}' -- printenv TSLOCK_DUE", *DAILY);
    let last: Timestamp = machine.call_earlier("3d", &run).exits(0).stdout.trim().parse().unwrap();
    [24, 48, 72].map(|hours| (last + SignedDuration::from_hours(hours)).strftime("%F").to_string())
}

fn catch_up(machine: &Machine, options: &str, script: &str) -> Running {
    Running::start(machine.tslock(&format!("catch-up job {options} -- sh -c")).arg(script))
}

fn log(machine: &Machine) -> Vec<String> {
    machine.read("log").lines().map(str::to_owned).collect()
}

#[test]
fn three_replicas_that_were_down_for_three_days_do_each_once_in_order_though_one_is_killed() {
    let server = Server::start("memcached");
    let machine = Machine::on(&server.url);
    let days = miss_three_days(&machine);
    let script = format!(
        "if [ $TSLOCK_DATE-$TSLOCK_ATTEMPT = {}-1 ]; then echo $REPLICA > replica; {UNTIL_GO}; fi; {WORK}",
        days[1]
    );
    let options = "--within 7d --each --attempts 2 --lease 6s --timeout 10s";
    let start = |number| catch_up(&machine, options, &format!("REPLICA={number}; {script}"));
    let mut replicas = Vec::from_iter((0..3).map(start));
    machine.await_text("replica", "\n");
    replicas.remove(machine.read("replica").trim().parse().unwrap()).kill();
    for replica in replicas {
        replica.end_after(secs(15)).exits(0);
    }
    assert_eq!(log(&machine), days);
    let results = json!(["succeeded", "succeeded", "crashed", "succeeded", "succeeded"]);
    assert_eq!(machine.history("result"), results);
    machine.call("check").exits(0);
    catch_up(&machine, options, "echo ran").end().exits(0).prints("").says_nothing();
}

#[test]
fn without_each_it_runs_only_the_latest_due_time_and_only_if_that_is_in_the_window() {
    let machine = Machine::new();
    let days = miss_three_days(&machine);
    catch_up(&machine, "--within 1h", WORK).end().exits(0).says_nothing();
    assert!(!machine.has("log"));
    for _ in 0..2 {
        catch_up(&machine, "--within 7d", WORK).end().exits(0).says_nothing();
        assert_eq!(log(&machine), days[2..]);
    }
}

#[test]
fn it_stops_at_the_first_failure_with_its_status() {
    let machine = Machine::new();
    let days = miss_three_days(&machine);
    let script = format!("{WORK}; [ $TSLOCK_DATE != {} ] || exit 7", days[1]);
    catch_up(&machine, "--within 7d --each", &script).end().exits(7);
    assert_eq!(log(&machine), days[..2]);
}

#[test]
#[cfg(unix)]
fn a_request_to_end_leaves_the_later_days_for_the_next_call() {
    let machine = Machine::new();
    let days = miss_three_days(&machine);
    let script = format!("trap 'exit 0' TERM; {WORK}; echo $$ > pid; {UNTIL_GO}");
    let running = catch_up(&machine, "--within 7d --each", &script);
    machine.pid_in("pid");
    running.signal(libc::SIGTERM);
    running.end().exits(128 + libc::SIGTERM);
    assert_eq!(log(&machine), days[..1]);
    catch_up(&machine, "--within 7d --each", WORK).end().exits(0);
    assert_eq!(log(&machine), days);
}

#[test]
#[cfg(unix)]
fn a_later_day_gets_signals_and_is_stopped_as_the_first_would_be() {
    let machine = Machine::new();
    let days = miss_three_days(&machine);
    machine.write_worker("worker", "trap 'echo told > log' USR1");
    let script = format!("[ $TSLOCK_DATE = {} ] || exec sh worker", days[0]);
    let running = catch_up(&machine, "--within 7d --each --lease 6s", &script);
    let worker = machine.pid_in("worker.pid");
    running.signal(libc::SIGUSR1);
    machine.await_text("log", "told");
    machine.call("stop job").exits(0);
    running.end().exits(124).says("stopped by an operator");
    assert!(!crate::processes::is_alive(worker));
    assert_eq!(machine.history("result"), json!(["failed", "succeeded", "succeeded"]));
}

#[test]
fn a_new_job_and_a_paused_one_owe_nothing() {
    let machine = Machine::new();
    let call = || catch_up(&machine, "--within 7d --each", "echo ran").end();
    call().exits(0).prints("").says_nothing();
    machine.call("catch-up job --within 7d --schedule @daily -- echo ran").exits(0).prints("");
    miss_three_days(&machine);
    machine.call("pause job").exits(0);
    call().exits(0).prints("").says_nothing();
}

#[test]
fn mistakes_are_refused_before_anything_runs() {
    let machine = Machine::new();
    machine.call("run job --once v1 -- true").exits(0);
    for (options, cause) in [
        ("", "--within"),
        ("--within -1h", "negative"),
        (
            "--within 12d --each --schedule '* * * * * *'",
            "--within covers more than 10000 due times",
        ),
        ("--within 1h --once v1", "--once can't be used with catch-up"),
        ("--within 1h", "catch-up needs --schedule"),
    ] {
        let ended = machine.shell(&format!("tslock catch-up job {options} -- echo ran"));
        ended.exits(2).prints("").says(cause);
    }
}
