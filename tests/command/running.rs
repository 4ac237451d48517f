//! `run` when nothing goes wrong with a held lock.

use std::time::Instant;

use crate::machine::{Machine, UNTIL_GO, finish};
use crate::support::{Server, secs};

#[test]
fn the_command_runs_under_the_lock_and_gives_its_status() {
    let machine = Machine::new();
    let ran = machine.start("--holder web-1", "tslock status job; echo oops >&2; exit 7").end();
    assert_eq!(ran.exits(7).shows("held by web-1").stderr, "oops\n");
    assert!(!machine.is_held());
}

#[test]
fn arguments_reach_the_command_intact() {
    let machine = Machine::new();
    let words = ["café", "$HOME; *", "", "--", "--url", "-v"];
    finish(machine.tslock("run job -- printf %s|").args(words))
        .prints("café|$HOME; *||--|--url|-v|");
    #[cfg(unix)]
    machine.shell("tslock run job -- printf $'caf\\xe9' | od -An -tx1").prints(" 63 61 66 e9\n");
}

#[test]
fn it_works_in_a_pipeline() {
    let machine = Machine::new();
    machine.shell("echo hello | tslock run job -- tr a-z A-Z | cat").exits(0).prints("HELLO\n");
}

/// These descriptors come through `fork`.
#[test]
#[cfg(unix)]
fn the_command_inherits_the_callers_files_and_variables_and_no_others() {
    let server = Server::start("memcached");
    let machine = Machine::on(&server.url);
    let look = "sh -c 'ls /proc/self/fd; env | grep -Ev \"^(_|TSLOCK_NAME|TSLOCK_SLOT)=\" | sort' 7< /dev/null";
    let direct = machine.shell(look).shows("7\n");
    machine.shell(&format!("tslock run job -- {look}")).prints(&direct.stdout);
}

#[test]
fn a_skip_is_silent_unless_asked() {
    let machine = Machine::new();
    let _holder = machine.hold("--holder web-1");
    machine.call("run job -- echo ran").exits(0).prints("").says_nothing();
    machine.call("run job --wait 200ms -- echo ran").exits(0).prints("").says_nothing();
    machine.call("run job --skip-exit-code 75 -- echo ran").exits(75).prints("");
    machine.call("run job -v -- echo ran").exits(0).says("skipped \"job\": held (web-1)");
    machine.call("run job --env other -- echo ran").prints("ran\n");
}

#[test]
fn verbose_tells_each_step_before_it_exits() {
    let machine = Machine::new();
    let running = machine.start("-v --holder web-1 --lease 3s", UNTIL_GO);
    running.await_stderr("renewed \"job\"");
    machine.touch("go");
    running.end().exits(0).prints("").says("acquired \"job\" as web-1").says("released \"job\"");
}

#[test]
fn a_wait_ends_when_the_holder_does() {
    let machine = Machine::new();
    let _holder = machine.hold("--holder web-1");
    let waiter = machine.start("-v --wait 1m --retry-interval 50ms", "ls go");
    waiter.await_stderr("waiting for \"job\", held by web-1");
    machine.touch("go");
    waiter.end().exits(0).prints("go\n");
}

#[test]
fn the_minimum_outlasts_the_command() {
    let machine = Machine::new();
    machine.call("run job --at-least 1m -- echo ran").prints("ran\n");
    machine.call("run job -- echo ran").exits(0).prints("");
}

#[test]
fn a_tick_runs_once_until_it_is_unlocked() {
    let machine = Machine::new();
    machine.call("run job --tick 1h --holder web-1 -- false").exits(1);
    assert!(!machine.is_held());
    let late = machine.call("run job --tick 1h --wait 1h -v -- echo ran");
    late.exits(75).prints("").says("exhausted (web-1)");
    machine.call("unlock job --force").exits(0);
    machine.call("run job --tick 1h -- echo ran").prints("ran\n");
}

#[test]
fn a_command_that_cannot_start_leaves_no_minimum() {
    let server = Server::start("memcached");
    // A release that nothing waits for would not get through this.
    server.send(serde_json::json!(["relay.delay_replies", 0.3]));
    let machine = Machine::on(&server.url);
    machine.shell("echo '#!/no/such/shell' > odd; chmod +x odd; touch plain plain.exe").exits(0);
    for (program, code, message) in [
        #[cfg(unix)]
        ("no-such-program", 127, "hint: cron sets a short PATH"),
        #[cfg(unix)]
        ("./odd", 127, "check the interpreter"),
        #[cfg(unix)]
        ("echo hello", 127, "no shell reads the command"),
        #[cfg(unix)]
        ("./plain", 126, "can't run \"./plain\": Permission denied"),
        #[cfg(windows)]
        ("no-such-program", 127, "hint: it is not in PATH"),
        #[cfg(windows)]
        ("./plain.exe", 126, "can't run \"./plain.exe\""),
    ] {
        let run = format!("run job --url {} --at-least 1h --", server.relay_url());
        finish(machine.tslock(&run).arg(program)).exits(code).says(message);
        assert!(!machine.is_held(), "{program}");
    }
}

#[test]
fn a_command_that_cannot_start_spends_its_tick() {
    let machine = Machine::new();
    machine.call("run job --tick 1h -- no-such-program").exits(127);
    machine.call("run job --tick 1h -- echo ran").exits(75).prints("");
}

#[test]
fn a_dead_or_frozen_store_is_125_and_the_command_does_not_run() {
    let server = Server::start("memcached");
    let machine = Machine::on(&server.url);
    let run = || machine.call("run job -q --timeout 300ms --wait 1h -- echo ran");
    server.tell("freeze");
    let port = server.ports[0];
    run().exits(125).prints("").says(&format!(
        "tslock: memcached at 127.0.0.1:{port} did not answer within 300ms; \"job\" was not run\n  \
         hint: "
    ));
    server.tell("kill");
    run().exits(125).prints("").says("\"job\" was not run");
}

#[test]
fn a_failed_release_is_a_warning_and_the_status_is_the_commands() {
    let server = Server::start("memcached");
    let machine = Machine::on(&server.url);
    let running = machine.start("", &format!("echo $$ > pid; {UNTIL_GO}; exit 7"));
    machine.pid_in("pid");
    server.tell("kill");
    machine.touch("go");
    running.end().exits(7).says("warning: releasing lock \"job\" failed");
}

#[test]
fn twelve_racing_processes_never_overlap() {
    let server = Server::start("memcached");
    let machine = Machine::on(&server.url);
    let options = "--wait 1m --retry-interval 20ms --skip-exit-code 1 --timeout 10s";
    let script = "echo in >> log; sleep 0.1; echo out >> log";
    let racers: Vec<_> = (0..12).map(|_| machine.start(options, script)).collect();
    for racer in racers {
        racer.end().exits(0).says_nothing();
    }
    assert_eq!(machine.read("log"), "in\nout\n".repeat(12));
}

#[test]
fn a_killed_holders_lock_is_free_within_its_lease_and_grace_and_the_rounding() {
    let server = Server::start("memcached");
    let machine = Machine::on(&server.url);
    let holder = machine.hold("--lease 3s");
    holder.kill();
    let killed = Instant::now();
    assert!(machine.is_held());
    // Those 4 s, memcached's 2 s, and 1 s for its clock's tick. A slow start only makes this later.
    std::thread::sleep((killed + secs(7)).saturating_duration_since(Instant::now()));
    machine.call("run job -- echo ran").exits(0).prints("ran\n");
}
