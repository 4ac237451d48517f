//! `history`, `list`, `check`, `forget` and `prune`.

use std::fs;
use std::io::Read;
use std::process::Stdio;

use serde_json::json;

use crate::machine::{Ended, Machine, column, finish};
use crate::support::Server;

#[test]
#[cfg(feature = "full")]
fn jobs_that_succeed_fail_are_killed_and_stop_firing_are_told_apart() {
    let servers = ["memcached", "redis", "postgres"].map(Server::start);
    let machines = servers.iter().map(|server| Machine::on(&server.url)).chain([Machine::new()]);
    let machines: Vec<_> = machines.collect();
    for machine in &machines {
        machine.call("run good --schedule @yearly -- true").exits(0);
        machine.call("run bad --schedule @yearly -- false").exits(1);
        machine.call_earlier("1d", "run silent --schedule @hourly -- true").says_nothing();
        let killed = machine.hold("--schedule @yearly --lease 2s");
        machine.call("check good job").exits(0).shows("running");
        killed.kill();
    }
    for machine in &machines {
        crate::support::eventually("the lock runs out", || !machine.is_held());
        let jobs = machine.call("check --json --late-after 1ms").exits(1).json();
        assert_eq!(column(&jobs, "name"), json!(["bad", "good", "job", "silent"]));
        assert_eq!(column(&jobs, "state"), json!(["failed", "ok", "failed", "overdue"]));
        let last_runs = column(&machine.call("list --json").exits(0).json(), "last_run");
        let results = json!(["failed", "succeeded", "crashed", "succeeded"]);
        assert_eq!(column(&last_runs, "result"), results);
        machine.call("history job").exits(0).shows("! crashed");
        machine.call("check good never-ran").exits(1).shows("unknown");

        machine.call("forget bad").exits(0).prints("forgot \"bad\"\n");
        machine.call("forget bad").exits(0).prints("found no record of \"bad\"\n");
        machine.call("history bad --json").exits(0).prints("[]\n");
        machine.call("prune").exits(0).shows("deleted");
    }
}

#[test]
fn tables_are_aligned_by_width_on_screen_with_relative_times() {
    let machine = Machine::new();
    machine.call_earlier("73h", "run report --holder web-1 --once v1 -- false").says_nothing();
    machine.call_earlier("190m", "run report --holder web-1 --once v1 -- true").says_nothing();
    machine
        .call_earlier("10m", "run 日本語の仕事 --holder web-22 --keep-for 1d -- false")
        .says_nothing();
    machine.call("list").exits(0).says_nothing().prints(
        "NAME          HELD BY  TAKEN  EXPIRES  LAST RUN                     RECENT\n\
         report        -        -      -        succeeded 3 h ago on web-1   ✗✓\n\
         日本語の仕事  -        -      -        failed 10 min ago on web-22  ✗\n",
    );
    machine.call("check report").exits(0).prints(
        "NAME    STATE  LAST SUCCESS  NEXT DUE  LAST RUN\n\
         report  ok     3 h ago       -         succeeded 3 h ago on web-1\n",
    );
    machine.call("check report --max-age 3h").exits(1).shows("overdue");
    let history = machine.call("history report").exits(0);
    history
        .shows("\n3 h ago     ✓ succeeded  ")
        .shows("\n3 days ago  ✗ failed     ")
        .shows("exit 1\n");
}

#[test]
fn a_prefix_is_plain_text_and_nothing_found_is_said_on_stderr() {
    let machine = Machine::new();
    for name in ["a%b", "a*b", "a[b]", "a_b", "ab"] {
        machine.call(&format!("run {name} --at-least 1h -- true")).exits(0);
    }
    for (prefix, name) in [("a%", "a%b"), ("a*", "a*b"), ("a[", "a[b]"), ("a_", "a_b")] {
        assert_eq!(
            column(&machine.call(&format!("list {prefix} --json")).json(), "name"),
            json!([name])
        );
    }
    machine.call("list b").exits(0).prints("").says("no locks or jobs starting with \"b\"");
    machine.call("history ab").exits(0).prints("").says("--keep-for");
}

#[test]
fn list_says_when_plain_locks_are_left_out() {
    let server = Server::start("memcached");
    let machine = Machine::on(&server.url);
    machine.call("run job --tick 1h -- true").exits(0);
    let listed = machine.call("list --json").exits(0).says("plain locks");
    assert_eq!(column(&listed.json(), "name"), json!(["job"]));
}

#[test]
fn control_characters_in_the_store_never_reach_the_terminal() {
    let machine = Machine::new();
    let _holder = machine.hold("--once MARK --holder MARK --lease 1h");
    let hostile = r"\u001b[2J\u009b\u007f\u202e\n\t";
    let files = machine.shell("grep -rl MARK locks").exits(0).stdout;
    for file in files.lines().map(|file| machine.path(file)) {
        fs::write(&file, fs::read_to_string(&file).unwrap().replace("MARK", hostile)).unwrap();
    }
    let views = ["status job", "history job", "list", "check", "describe job"];
    let calls = views.into_iter().flat_map(|view| [view.to_owned(), format!("{view} --json")]);
    for call in calls.chain(["run job -v --wait 100ms -- true".to_owned()]) {
        let ended = machine.call(&call);
        let all = ended.stdout + &ended.stderr;
        assert!(all.contains("[2J"), "{call}: {all}");
        assert!(!all.contains(['\x1b', '\u{9b}', '\x7f', '\u{202e}', '\t']), "{call}: {all:?}");
    }
    assert_eq!(machine.call("list").stdout.lines().count(), 2);
    let occurrence = &machine.call("history job --json").json()[0]["occurrence"];
    assert!(occurrence.as_str().unwrap().contains('\u{202e}'), "{occurrence}");
}

#[test]
fn a_damaged_record_is_shown_as_such_beside_the_rest() {
    let machine = Machine::new();
    machine.call("run broken --schedule @yearly --holder MARK -- true").exits(0);
    machine.call("run whole --schedule @yearly -- true").exits(0);
    machine.shell("sed -i 's/MARK.*//' $(grep -rl MARK locks)").exits(0);
    machine.call("list").exits(0).shows("damaged").shows("succeeded");
    machine.call("check").exits(1).shows("damaged").shows("succeeded");
    machine.call("run broken --schedule @yearly -- echo ran").exits(125).prints("").says("damaged");
    machine.call("forget broken").exits(0);
    machine.call("run broken --schedule @yearly -- echo ran").prints("ran\n");
}

#[test]
fn a_result_from_a_later_release_is_shown_as_it_is() {
    let machine = Machine::new();
    machine.call("run job --once v1 -- true").exits(0);
    machine.shell("sed -i s/succeeded/postponed/g $(grep -rl succeeded locks)").exits(0);
    machine.call("history job").exits(0).shows("  postponed");
    machine.call("list").exits(0).shows("[postponed]\n");
    machine.call("describe job --once v1").exits(0).shows("postponed");
    machine.call("run job --once v1 -- echo ran").exits(0).prints("");
}

#[test]
fn one_key_can_be_forgotten() {
    let machine = Machine::new();
    let run = |key| machine.call(&format!("run job --once {key} -- echo ran")).exits(0);
    run("v1").prints("ran\n");
    run("v2").prints("ran\n");
    machine.call("forget job --once=").exits(2).says("--once");
    machine.call("forget job --once v1").exits(0).prints("forgot the key \"v1\" of \"job\"\n");
    run("v2").prints("");
    run("v1").prints("ran\n");
}

#[test]
fn a_long_answer_that_its_reader_cuts_off_ends_quietly() {
    let machine = Machine::new();
    // Windows takes a command line of 32 KB at most, but its pipes hold less too.
    let names = (0..if cfg!(windows) { 300 } else { 1000 }).map(|it| format!("{it:0100}"));
    for format in ["", "--json", "--prometheus"] {
        let mut check = machine.tslock(&format!("check {format}"));
        check.args(names.clone()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut check = check.spawn().unwrap();
        check.stdout.take().unwrap().read_exact(&mut [0]).unwrap();
        Ended::from(check.wait_with_output().unwrap()).exits(1).says_nothing();
    }
}

#[test]
fn a_name_given_twice_is_one_series() {
    let metrics = finish(Machine::new().tslock("check --prometheus").args(["a\"\\b"; 2])).exits(1);
    let series = "tslock_job_state{env=\"default\",name=\"a\\\"\\\\b\",state=\"unknown\"} 1\n";
    assert_eq!(metrics.stdout.matches(series).count(), 1, "{metrics:?}");
}
