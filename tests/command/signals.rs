//! Signals that other processes send to tslock, and those that the command inherits.

use std::os::unix::process::CommandExt;

use libc::{SIGABRT, SIGIO, SIGPROF, SIGPWR, SIGVTALRM, SIGXCPU, SIGXFSZ};
use libc::{SIGALRM, SIGCONT, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGWINCH};

use crate::machine::{Machine, Running, UNTIL_GO, finish};
use crate::processes::{is_alive, is_stopped, send};
use crate::support::{Server, eventually};

#[test]
fn signals_are_passed_on_and_the_lock_is_held_until_the_command_ends() {
    let machine = Machine::new();
    #[rustfmt::skip]
    let signals = [
        SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM, SIGWINCH, SIGABRT, SIGXCPU,
        SIGXFSZ, SIGVTALRM, SIGPROF, SIGIO, SIGPWR, libc::SIGRTMIN(), libc::SIGRTMAX(),
    ];
    let traps =
        signals.map(|signal| format!("trap 'echo got {signal}. >> log' {signal};")).concat();
    let running = machine.start("", &format!("{traps} echo $$ > pid; {UNTIL_GO}; exit 7"));
    machine.pid_in("pid");
    for signal in signals {
        running.signal(signal);
        machine.await_text("log", &format!("got {signal}."));
    }
    assert!(machine.is_held());
    machine.touch("go");
    running.end().exits(7);
    assert_eq!(machine.read("log").lines().count(), signals.len());
    assert!(!machine.is_held());
}

#[test]
fn a_signal_that_ends_the_command_frees_the_lock() {
    let machine = Machine::new();
    let running = machine.hold("");
    running.signal(SIGTERM);
    running.end().exits(128 + SIGTERM).says_nothing();
    assert!(!machine.is_held());
}

#[test]
fn a_command_that_exits_0_after_a_signal_has_succeeded_and_its_history_names_the_signal() {
    let machine = Machine::new();
    let running =
        machine.start("--once v1", &format!("trap 'exit 0' TERM; echo $$ > pid; {UNTIL_GO}"));
    machine.pid_in("pid");
    running.signal(SIGWINCH);
    running.signal(SIGTERM);
    running.end().exits(0).says_nothing();
    machine.call("history job").shows("succeeded").shows("exit 0 after SIGTERM\n");
}

#[test]
fn a_script_that_dies_of_a_signal_keeps_the_lock_until_its_step_has_ended() {
    let machine = Machine::new();
    let step = format!("trap 'echo told > log' TERM; echo $$ > pid; {UNTIL_GO}");
    std::fs::write(machine.path("step"), step).unwrap();
    let running = machine.start("--kill-after 1h", "sh step; touch next-step");
    let step = machine.pid_in("pid");
    running.signal(SIGTERM);
    machine.await_text("log", "told");
    assert!(machine.is_held());
    machine.touch("go");
    running.end().exits(128 + SIGTERM);
    assert!(!is_alive(step) && !machine.is_held() && !machine.has("next-step"));
}

#[test]
fn the_command_ignores_what_its_caller_ignored_and_nothing_else() {
    let machine = Machine::new();
    for traps in ["", "trap '' HUP INT PIPE TSTP;"] {
        let look = "grep SigIgn /proc/self/status";
        let direct = machine.shell(&format!("{traps} {look}")).exits(0);
        machine.shell(&format!("{traps} tslock run job -- {look}")).prints(&direct.stdout);
    }
}

#[test]
fn under_nohup_a_hang_up_does_not_end_a_wait() {
    let machine = Machine::new();
    let _holder = machine.hold("");
    let arguments = "tslock run job -v --wait 1m -- echo ran".split(' ');
    let waiter = Running::start(machine.program("nohup").args(arguments));
    waiter.await_stderr("waiting for");
    waiter.signal(SIGHUP);
    machine.touch("go");
    waiter.end().exits(0).prints("ran\n");
}

#[test]
fn a_caller_that_blocks_signals_and_ignores_children_does_no_harm() {
    let machine = Machine::new();
    let mut command = machine.tslock("run job -- grep SigBlk /proc/self/status");
    // SAFETY: the calls are async-signal-safe, and all zeroes is a valid sigset_t.
    unsafe {
        command.pre_exec(|| {
            let mut all = std::mem::zeroed();
            libc::sigfillset(&mut all);
            libc::sigprocmask(libc::SIG_BLOCK, &all, std::ptr::null_mut());
            libc::signal(libc::SIGCHLD, libc::SIG_IGN);
            Ok(())
        });
    }
    finish(&mut command).exits(0).prints("SigBlk:\t0000000000000000\n");
}

#[test]
fn a_signal_ends_a_wait_and_leaves_the_holder_alone() {
    let machine = Machine::new();
    let _holder = machine.hold("--holder web-1");
    let waiter = machine.start("-v --wait 1h --retry-interval 1h", "echo ran");
    waiter.await_stderr("waiting for");
    waiter.signal(SIGTERM);
    waiter.end().exits(128 + SIGTERM).prints("");
    machine.call("status job").shows("held by web-1");
}

#[test]
fn a_signal_that_comes_with_the_grant_leaves_no_lock() {
    let server = Server::start("memcached");
    let machine = Machine::on(&server.url);
    let url = server.relay_url();
    server.send(serde_json::json!(["relay.delay_replies", 3]));
    let running = machine.start(&format!("--url {url} --timeout 15s --at-least 1h"), "echo ran");
    eventually("the store has granted the lock", || machine.is_held());
    running.signal(SIGINT);
    server.tell("relay.heal");
    running.end().exits(128 + SIGINT).prints("");
    assert!(!machine.is_held());
}

#[test]
fn a_command_that_is_stopped_by_itself_keeps_its_lock() {
    let machine = Machine::new();
    let running = machine.start("-v --lease 3s", "echo $$ > pid; kill -STOP $$; echo resumed");
    let pid = machine.pid_in("pid");
    eventually("it has stopped", || is_stopped(pid));
    running.await_stderr("renewed");
    send(pid, SIGCONT);
    running.end().exits(0).prints("resumed\n");
}

#[test]
fn death_by_a_signal_is_128_plus_its_number() {
    for signal in [SIGINT, libc::SIGKILL, SIGTERM] {
        let machine = Machine::new();
        let ended = machine.start("--once v1", &format!("kill -{signal} $$")).end();
        ended.exits(128 + signal).says_nothing();
        assert_eq!(machine.history("detail")[0], format!("signal {signal}"));
    }
}

#[test]
fn a_command_whose_reader_has_gone_dies_of_sigpipe() {
    let script = "tslock run job -- yes | head -n 1; echo ${PIPESTATUS[0]}";
    Machine::new().shell(script).prints("y\n141\n").says_nothing();
}
