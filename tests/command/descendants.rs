//! The signals that end the command and its descendants when its lock is lost.

use std::time::Instant;

use crate::machine::{Machine, Running, UNTIL_GO};
use crate::processes::{is_alive, is_stopped, send};
use crate::support::{Server, eventually, ms, secs};

/// Short enough for a renewal to find a forced unlock soon.
const LEASE: &str = "--lease 3s";

fn take_the_lock_away(machine: &Machine) {
    machine.call("unlock job --force").exits(0).shows("is now free");
}

#[test]
fn the_limit_ends_a_script_and_its_child() {
    let machine = Machine::new();
    machine.write_worker("child", "");
    let running = machine.start("--at-most 2s --kill-after 1h", "sh child; touch next-step");
    let child = machine.pid_in("child.pid");
    running.end().exits(124).says("reached its time limit").says("\"job\" was stopped");
    assert!(!is_alive(child) && !machine.has("next-step"));
}

#[test]
fn every_descendant_gets_sigterm_wherever_it_is() {
    let machine = Machine::new();
    let names = ["grandchild", "group", "session", "orphan", "daemon", "stopped"];
    for name in names {
        machine.write_worker(name, &format!("trap 'touch {name}.term; exit' TERM"));
    }
    let script = "sh -c 'sh grandchild; :' &
        bash -c 'set -m; sh group & wait' &
        setsid sh session &
        (sh orphan &)
        (env -i HOME=$HOME setsid sh daemon &)
        sh stopped &
        wait";
    let running = machine.start(&format!("{LEASE} --kill-after 1h"), script);
    let pids = names.map(|name| machine.pid_in(&format!("{name}.pid")));
    send(pids[5], libc::SIGSTOP);
    eventually("it has stopped", || is_stopped(pids[5]));
    take_the_lock_away(&machine);
    running.end().exits(124);
    for (name, pid) in names.into_iter().zip(pids) {
        assert!(!is_alive(pid) && machine.has(&format!("{name}.term")), "{name}");
    }
}

#[test]
fn a_descendant_that_ignores_sigterm_is_killed_after_the_command_has_ended() {
    let machine = Machine::new();
    machine.write_worker("deaf", "trap '' TERM");
    let running = machine.start(&format!("{LEASE} --kill-after 1500ms"), "setsid sh deaf & wait");
    let deaf = machine.pid_in("deaf.pid");
    let before = Instant::now();
    take_the_lock_away(&machine);
    running.end().exits(124);
    assert!(!is_alive(deaf) && before.elapsed() >= ms(1500));
}

#[test]
fn a_command_may_clean_up_and_its_success_is_still_124() {
    let machine = Machine::new();
    machine.write_worker("tidy", "trap 'sleep 0.3 && echo tidied; exit 0' TERM");
    let running = machine.start(&format!("{LEASE} --kill-after 1m"), "exec sh tidy");
    machine.pid_in("tidy.pid");
    take_the_lock_away(&machine);
    running.end().exits(124).prints("tidied\n");
}

#[test]
fn a_loss_found_at_release_is_124_and_ends_what_was_left_behind() {
    let machine = Machine::new();
    machine.write_worker("left", "");
    let script = "sh left & until [ -s left.pid ]; do sleep 0.02; done; tslock unlock job --force";
    machine.start("--at-most 1h", script).end().exits(124).says("by the time it ended");
    assert!(!is_alive(machine.pid_in("left.pid")));
}

#[test]
fn with_no_loss_what_was_left_behind_runs_on() {
    let machine = Machine::new();
    machine.write_worker("left", "");
    machine.start("", "sh left &").end().exits(0);
    assert!(is_alive(machine.pid_in("left.pid")));
}

#[test]
fn nothing_but_the_commands_descendants_is_signalled() {
    let machine = Machine::new();
    let strangers = ["inherited", "their-orphan"];
    for name in strangers.into_iter().chain(["our-orphan"]) {
        machine.write_worker(name, "");
    }
    // The second stranger is born, and orphaned, only once the command is running.
    let script = format!(
        "sh inherited &
        (until [ -e our-orphan.pid ]; do sleep 0.02; done; (sh their-orphan &)) &
        exec tslock run job {LEASE} -- sh -c '(sh our-orphan &); {UNTIL_GO}'"
    );
    let running = Running::start(machine.program("sh").args(["-c", &script]));
    let strangers = strangers.map(|name| machine.pid_in(&format!("{name}.pid")));
    take_the_lock_away(&machine);
    running.end().exits(124);
    assert!(!is_alive(machine.pid_in("our-orphan.pid")));
    assert_eq!(strangers.map(is_alive), [true, true]);
}

#[test]
fn orphans_are_reaped_while_the_command_runs() {
    let machine = Machine::new();
    let _running = machine.start("", &format!("(true & echo $! > pid); {UNTIL_GO}"));
    let entry = format!("/proc/{}", machine.pid_in("pid"));
    eventually("the orphan is reaped", || !std::fs::exists(&entry).unwrap());
}

#[test]
fn a_stalled_stderr_does_not_keep_the_command_alive() {
    let machine = Machine::new();
    let (_unread, stalled) = std::io::pipe().unwrap();
    let mut command = machine.tslock("run job --at-most 2s --kill-after 100ms -- sh -c");
    command.arg("trap '' TERM; echo $$ > pid; exec yes >&2").stderr(stalled);
    let mut tslock = command.spawn().unwrap();
    let pid = machine.pid_in("pid");
    eventually("the command is killed", || !is_alive(pid));
    tslock.kill().unwrap();
    tslock.wait().unwrap();
}

/// Has a standby try to start beside a command that ignores SIGTERM, once `cut_off` has been done to
/// its tslock. The grace and `--kill-after` are the defaults for the lease.
fn outlast_a_deaf_command(cut_off: impl FnOnce(&Server, &Running)) {
    let server = Server::start("memcached");
    let machine = Machine::on(&server.url);
    machine.write_worker("deaf", "trap 'echo told >> log' TERM");
    let options = format!("--url {} --lease 6s", server.relay_url());
    let holder = machine.start(&options, "setsid sh deaf & wait");
    let script = format!("test ! -e /proc/{}", machine.pid_in("deaf.pid"));
    let standby =
        machine.start("--wait 1m --retry-interval 10ms --at-least 1m --holder next", &script);
    cut_off(&server, &holder);
    standby.end_after(secs(10)).exits(0);
    holder.signal(libc::SIGCONT);
    holder.end().exits(124).says("was stopped because it lost its lock");
    assert_eq!(machine.read("log"), "told\n");
    machine.call("status job").shows("held by next");
}

#[test]
fn a_command_that_is_cut_off_from_the_store_is_gone_before_a_rival_starts() {
    outlast_a_deaf_command(|server, _| drop(server.tell("relay.hold_requests")));
}

#[test]
fn so_is_the_command_of_a_tslock_that_is_stopped() {
    outlast_a_deaf_command(|_, holder| holder.signal(libc::SIGSTOP));
}

#[test]
fn a_command_that_ends_by_itself_while_tslock_is_stopped_has_done_its_work() {
    let machine = Machine::new();
    let holder = machine.hold("--once v1 --lease 6s");
    holder.signal(libc::SIGSTOP);
    machine.touch("go");
    eventually("the lock runs out", || !machine.is_held());
    holder.signal(libc::SIGCONT);
    holder.end().exits(124).says("by the time it ended");
    machine.call("run job --once v1 -- echo ran").exits(0).prints("");
}

#[test]
fn a_command_that_ignores_sigterm_is_dead_before_its_grace_is_over() {
    let machine = Machine::new();
    machine.write_worker("deaf", "trap 'echo told > log' TERM");
    let leader = machine.start("--at-most 2s --grace 6s", "setsid sh deaf & wait");
    let deaf = machine.pid_in("deaf.pid");
    let script = format!("test ! -e /proc/{deaf}");
    let mut standby = machine.tslock("run job --wait forever --retry-interval 10ms -- sh -c");
    let standby = Running::start(standby.arg(script));

    machine.await_text("log", "told");
    let told = Instant::now();
    eventually("it is killed", || !is_alive(deaf));
    assert!(told.elapsed().as_secs() >= 2, "it was given only {:?}", told.elapsed());
    standby.end().exits(0);
    leader.end().exits(124);
}

#[test]
fn a_stopped_command_is_ended_keeps_its_lock_until_then_and_is_not_taken_over() {
    for on_lost in ["terminate", "continue"] {
        let machine = Machine::new();
        let options = format!("--once v1 --lease 6s --kill-after 1h --on-lost {on_lost}");
        let script = format!("trap 'echo told > log' TERM; echo $$ > pid; {UNTIL_GO}");
        let holder = machine.start(&options, &script);
        let pid = machine.pid_in("pid");
        let waiter = machine.start("--once v1", "echo ran");
        machine.call("stop job").exits(0).shows("asked \"job\" to stop");
        machine.await_text("log", "told");
        assert!(is_alive(pid) && machine.is_held());
        machine.touch("go");
        let stopped = holder.end().exits(124).says("\"job\" was stopped by an operator");
        assert!(!stopped.stderr.contains("overlapped") && !machine.is_held());
        waiter.end().exits(75).prints("");
        machine.call("history job").shows("✗ failed").shows("stopped\n");
        machine.call("stop job").exits(0).prints("\"job\" is not running\n");
    }
}
