//! Nothing that the command started outlives a tslock that is killed.

use std::fs;

use libc::{SIGKILL, SIGTERM};

use crate::machine::{Machine, Running, UNTIL_GO};
use crate::processes::{is_alive, parent_of, send};
use crate::support::eventually;

const WORKERS: [&str; 5] = ["child", "group", "session", "orphan", "daemon"];

/// Starts a command with descendants of every kind. Gives its pid, and then theirs.
fn start_workers(machine: &Machine, set_up: &str) -> (Running, Vec<i32>) {
    WORKERS.iter().for_each(|name| machine.write_worker(name, set_up));
    let script = "ulimit -c 0; echo $$ > command.pid
        sh child &
        bash -c 'set -m; sh group & wait' &
        setsid sh session &
        (sh orphan &)
        (env -i HOME=$HOME setsid sh daemon &)
        wait";
    let running = machine.start("--at-most 1h", script);
    let names = ["command"].into_iter().chain(WORKERS);
    (running, names.map(|name| machine.pid_in(&format!("{name}.pid"))).collect())
}

#[test]
fn every_descendant_dies_with_tslock_or_its_process_group() {
    for (signal, sign) in [(SIGKILL, 1), (SIGKILL, -1), (libc::SIGSYS, 1), (libc::SIGILL, 1)] {
        let machine = Machine::new();
        let (running, mut pids) = start_workers(&machine, "trap '' HUP TERM");
        pids.push(parent_of(pids[0]));
        send(sign * running.pid(), signal);
        eventually("all are dead", || !pids.iter().any(|&pid| is_alive(pid)));
    }
}

#[test]
fn a_signal_that_ends_the_command_ends_its_descendants_and_then_frees_the_lock() {
    for signal in [libc::SIGABRT, libc::SIGXCPU, libc::SIGPWR, libc::SIGRTMIN() + 3] {
        let machine = Machine::new();
        let (running, pids) = start_workers(&machine, "");
        running.signal(signal);
        running.end().exits(128 + signal);
        assert!(!pids.into_iter().any(is_alive) && !machine.is_held());
    }
}

#[test]
fn a_killed_supervisor_ends_the_run_as_a_killed_command() {
    let machine = Machine::new();
    let (running, pids) = start_workers(&machine, "");
    send(parent_of(pids[0]), SIGKILL);
    running.end().exits(128 + SIGKILL);
    assert!(!pids.into_iter().any(is_alive) && !machine.is_held());
}

#[test]
fn a_process_that_keeps_moving_to_a_new_pid_is_caught() {
    let machine = Machine::new();
    fs::write(machine.path("hop"), "echo >> hops; [ -d \"$HOME\" ] && setsid sh hop &").unwrap();
    let running = machine.start("", &format!("echo $PPID > parent.pid; sh hop; {UNTIL_GO}"));
    let supervisor = machine.pid_in("parent.pid");
    machine.await_text("hops", "\n\n\n");
    running.signal(SIGKILL);
    eventually("the supervisor has nothing left to kill", || !is_alive(supervisor));
    let hops = machine.read("hops");
    machine.shell("sleep 0.2");
    assert_eq!(machine.read("hops"), hops);
}

#[test]
fn the_supervisor_does_not_answer_to_tslocks_name() {
    let machine = Machine::new();
    let names = machine.start("", "cat /proc/$PPID/comm; tr -d '\\0' < /proc/$PPID/cmdline").end();
    names.prints("lock-supervisor\nlock-supervisor");
}

#[test]
fn a_signal_to_the_commands_parent_comes_back_to_the_command() {
    let machine = Machine::new();
    machine.start("", &format!("kill $PPID; {UNTIL_GO}")).end().exits(128 + SIGTERM);
}

#[test]
fn a_killed_waiter_leaves_no_process_and_starts_nothing() {
    let machine = Machine::new();
    let _holder = machine.hold("");
    // `cat` ends only when every process that has its pipe has.
    let script = "sh -c 'echo $$ > pid; exec tslock run job -v --wait 1h -- echo ran' | cat";
    let pipeline = Running::start(machine.program("sh").args(["-c", script]));
    pipeline.await_stderr("waiting for");
    send(machine.pid_in("pid"), SIGKILL);
    pipeline.end().exits(0).prints("");
}
