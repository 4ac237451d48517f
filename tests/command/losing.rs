//! What happens to the run when its lock is lost.

use jiff::Timestamp;

use crate::machine::{Machine, UNTIL_GO};
use crate::support::Server;

#[test]
fn a_stopped_run_is_124_and_is_not_taken_over() {
    let machine = Machine::new();
    let holder = machine.hold("--once v1 --lease 6s");
    let waiter = machine.start("--once v1 -v", "echo ran");
    waiter.await_stderr("waiting for");
    machine.call("stop job").exits(0).shows("asked \"job\" to stop");
    holder.end().exits(124).says("\"job\" was stopped by an operator");
    waiter.end().exits(75).prints("");
}

#[test]
fn a_loss_that_is_found_only_at_release_is_124() {
    let ended = Machine::new().start("--at-most 1h", "tslock unlock job --force").end();
    ended.exits(124).says("by the time it ended");
}

#[test]
fn on_lost_continue_warns_and_gives_the_commands_status() {
    let machine = Machine::new();
    let script = format!("{UNTIL_GO}; exit 7");
    let running = machine.start("--at-most 1s --on-lost continue --kill-after 0", &script);
    running.await_stderr("warning: lock \"job\" was lost");
    machine.touch("go");
    running.end().exits(7);
}

#[test]
fn a_store_that_dies_ends_the_command_when_the_lease_does() {
    let server = Server::start("memcached");
    let machine = Machine::on(&server.url);
    let running = machine.hold("--lease 3s");
    server.tell("kill");
    running.end().exits(124).says("renewing lock \"job\" failed").says("was lost");
}

#[test]
fn the_default_grace_stretches_to_cover_kill_after() {
    let machine = Machine::new();
    for (options, seconds) in [("", 40), ("--kill-after 5s", 40), ("--kill-after 90s", 130)] {
        let status = machine.start(options, "tslock status job --json").end().exits(0).json();
        let time = |field: &str| status[field].as_str().unwrap().parse::<Timestamp>().unwrap();
        let stored_for = time("expires_at").duration_since(time("acquired_at")).as_secs();
        assert!((seconds - 1..seconds + 20).contains(&stored_for), "{options}: {stored_for}");
    }
}
