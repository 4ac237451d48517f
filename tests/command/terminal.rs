//! A person at a terminal, with a real shell on a pseudo-terminal.

use std::fs::File;
use std::io::{Read, Write};
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::fs::OpenOptionsExt;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};
use std::time::Instant;

use crate::machine::{Machine, UNTIL_GO};
use crate::processes::{is_alive, is_stopped, parent_of, send};
use crate::support::{PATIENCE, eventually, ms};

const CTRL_C: &str = "\x03";
const CTRL_Z: &str = "\x1a";

/// Prints each SIGINT as it takes it, so that two can't pass for one. SIGUSR1 ends it.
const COUNTER: &str = "
import os, signal
signals = [signal.SIGINT, signal.SIGUSR1]
signal.pthread_sigmask(signal.SIG_BLOCK, signals)
print(os.getppid(), file=open('parent.pid', 'w'), flush=True)
count = 0
while signal.sigwait(signals) == signal.SIGINT:
    count += 1
    print(f'interrupt {count}', flush=True)
print(f'{count} in all')
";

struct Terminal {
    /// `None` once it has hung up.
    keyboard: Option<File>,
    unread: String,
    leader: Child,
}

impl Terminal {
    fn with_shell(machine: &Machine) -> Self {
        let mut bash = machine.program("bash");
        let mut terminal = Self::open(bash.args(["--norc", "--noediting", "-i"]).env("PS1", "> "));
        terminal.expect("> ");
        terminal
    }

    fn open(leader: &mut Command) -> Self {
        let mut options = File::options();
        options.read(true).write(true).custom_flags(libc::O_NOCTTY | libc::O_NONBLOCK);
        let keyboard = options.open("/dev/ptmx").unwrap();
        // SAFETY: the calls take no pointer, nothing else owns the new descriptor, and ioctl is
        // safe to call after a fork.
        let screen = unsafe {
            leader.pre_exec(|| Ok(_ = libc::ioctl(0, libc::TIOCSCTTY, 0)));
            libc::unlockpt(keyboard.as_raw_fd());
            let flags = libc::O_RDWR | libc::O_NOCTTY | libc::O_CLOEXEC;
            let screen = libc::ioctl(keyboard.as_raw_fd(), libc::TIOCGPTPEER, flags);
            assert!(screen >= 0, "{}", std::io::Error::last_os_error());
            OwnedFd::from_raw_fd(screen)
        };
        let copy = || screen.try_clone().unwrap();
        leader.env("TERM", "xterm").stdin(copy()).stdout(copy()).stderr(copy());
        Self { keyboard: Some(keyboard), unread: String::new(), leader: leader.spawn().unwrap() }
    }

    fn press(&self, keys: &str) {
        self.keyboard.as_ref().unwrap().write_all(keys.as_bytes()).unwrap();
    }

    /// Reads up to `text`, and gives what came before it.
    #[track_caller]
    fn expect(&mut self, text: &str) -> String {
        let started = Instant::now();
        loop {
            if let Some((before, after)) = self.unread.clone().split_once(text) {
                self.unread = after.to_owned();
                return before.to_owned();
            }
            assert!(started.elapsed() < PATIENCE, "no {text:?} in {:?}", self.unread);
            let mut bytes = [0; 4096];
            match self.keyboard.as_ref().unwrap().read(&mut bytes) {
                Ok(count @ 1..) => self.unread += &String::from_utf8_lossy(&bytes[..count]),
                _ => std::thread::sleep(ms(10)),
            }
        }
    }

    #[track_caller]
    fn expect_status(&mut self, code: i32) {
        self.press("echo status=$?.\n");
        self.expect(&format!("status={code}."));
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        self.keyboard = None;
        let _ = self.leader.kill();
        let _ = self.leader.wait();
    }
}

/// Types a run of this script, and gives the pids of tslock and of the command.
fn type_run(machine: &Machine, terminal: &Terminal, options: &str, script: &str) -> [i32; 2] {
    let script =
        format!("{script}\necho $PPID > parent.pid; echo $$ > pid\nread line; echo got $line");
    std::fs::write(machine.path("script"), script).unwrap();
    terminal.press(&format!("tslock run job {options} -- sh script\n"));
    [parent_of(machine.pid_in("parent.pid")), machine.pid_in("pid")]
}

#[test]
fn the_command_reads_the_terminal_and_so_does_the_rest_of_its_pipeline() {
    let machine = Machine::new();
    let mut terminal = Terminal::with_shell(&machine);
    terminal.press("tslock run job -- sh -c 'echo $$ > pid; head -n 1 /dev/tty' |");
    terminal.press(" { read first; read second < /dev/tty; echo $first+$second; }\n");
    machine.pid_in("pid");
    terminal.press("one\ntwo\n");
    terminal.expect("one+two");
}

#[test]
fn ctrl_c_reaches_the_command_exactly_once() {
    // Under setsid, the terminal itself no longer reaches the command.
    for wrapper in ["", "setsid"] {
        let machine = Machine::new();
        std::fs::write(machine.path("counter.py"), COUNTER).unwrap();
        let mut terminal = Terminal::with_shell(&machine);
        terminal.press(&format!("tslock run job -- {wrapper} python3 counter.py\n"));
        let parent = machine.pid_in("parent.pid");
        for count in 1..=10 {
            terminal.press(CTRL_C);
            terminal.expect(&format!("interrupt {count}"));
            std::thread::sleep(ms(30));
        }
        send(parent, libc::SIGUSR1);
        terminal.expect("\n10 in all");
        terminal.expect_status(0);
    }
}

#[test]
fn ctrl_c_frees_the_lock_and_stops_the_calling_script() {
    let machine = Machine::new();
    let script = "tslock run job -- sh -c 'echo $$ > pid; read line'; touch next-step";
    std::fs::write(machine.path("script"), script).unwrap();
    let mut terminal = Terminal::with_shell(&machine);
    terminal.press("bash script\n");
    machine.pid_in("pid");
    terminal.press(CTRL_C);
    terminal.expect("> ");
    terminal.expect_status(130);
    assert!(!machine.is_held() && !machine.has("next-step"));
}

#[test]
fn ctrl_z_and_fg_work_again_and_again() {
    let machine = Machine::new();
    let mut terminal = Terminal::with_shell(&machine);
    let pids = type_run(&machine, &terminal, "", "");
    for _ in 0..2 {
        terminal.press(CTRL_Z);
        terminal.expect("Stopped");
        assert_eq!(pids.map(is_stopped), [true, true]);
        terminal.press("fg\n");
        eventually("both run again", || pids.map(is_stopped) == [false, false]);
    }
    terminal.press("hello\n");
    terminal.expect("got hello");
    terminal.expect_status(0);
}

#[test]
fn a_stop_sent_to_tslock_alone_stops_the_command_too() {
    let machine = Machine::new();
    let terminal = Terminal::with_shell(&machine);
    let pids = type_run(&machine, &terminal, "", "");
    send(pids[0], libc::SIGTSTP);
    eventually("both have stopped", || pids.map(is_stopped) == [true, true]);
    send(pids[0], libc::SIGTERM);
    send(pids[0], libc::SIGCONT);
    eventually("both have ended", || pids.map(is_alive) == [false, false]);
}

#[test]
fn ctrl_z_and_fg_reach_a_step_in_another_process_group() {
    let machine = Machine::new();
    let mut terminal = Terminal::with_shell(&machine);
    let step = "python3 -c 'import os, time; os.setpgrp(); print(os.getpid(), flush=True); time.sleep(30)'";
    type_run(&machine, &terminal, "", &format!("{step} > step.pid &"));
    let step = machine.pid_in("step.pid");
    terminal.press(CTRL_Z);
    terminal.expect("Stopped");
    eventually("the step has stopped", || is_stopped(step));
    terminal.press("fg\n");
    eventually("the step runs again", || is_alive(step) && !is_stopped(step));
    send(step, libc::SIGKILL);
}

#[test]
fn ctrl_z_and_fg_reach_a_command_that_makes_its_own_process_group() {
    let machine = Machine::new();
    let mut terminal = Terminal::with_shell(&machine);
    terminal.press(&format!("tslock run job -- timeout 1m sh -c 'echo $$ > pid; {UNTIL_GO}'\n"));
    let timeout = parent_of(machine.pid_in("pid"));
    terminal.press(CTRL_Z);
    terminal.expect("Stopped");
    assert!(is_stopped(timeout));
    machine.touch("go");
    terminal.press("fg\n");
    terminal.expect_status(0);
}

#[test]
fn ctrl_z_stops_nothing_where_no_shell_could_resume_it() {
    let machine = Machine::new();
    let script = "echo ready; read line; echo got $line";
    let mut terminal = Terminal::open(machine.tslock("run job -- sh -c").arg(script));
    terminal.expect("ready");
    terminal.press(CTRL_Z);
    terminal.expect("^Z");
    terminal.press("hello\n");
    terminal.expect("got hello");
}

#[test]
fn killing_a_stopped_job_ends_a_step_in_another_session() {
    let machine = Machine::new();
    let mut terminal = Terminal::with_shell(&machine);
    type_run(&machine, &terminal, "", &format!("setsid sh -c 'echo $$ > step.pid; {UNTIL_GO}' &"));
    let step = machine.pid_in("step.pid");
    terminal.press(CTRL_Z);
    terminal.expect("Stopped");
    terminal.press("kill -9 %1\n");
    eventually("the step is dead", || !is_alive(step));
}

#[test]
fn a_command_that_ignores_ctrl_z_keeps_its_lock() {
    let machine = Machine::new();
    let mut terminal = Terminal::with_shell(&machine);
    type_run(&machine, &terminal, "-v --lease 3s", "trap '' TSTP");
    terminal.press(CTRL_Z);
    terminal.expect("^Z");
    terminal.expect("renewed");
    terminal.press("hello\n");
    terminal.expect("got hello");
}

#[test]
fn a_pause_longer_than_the_lease_ends_in_124() {
    let machine = Machine::new();
    let mut terminal = Terminal::with_shell(&machine);
    type_run(&machine, &terminal, "--lease 2s", "");
    terminal.press(CTRL_Z);
    terminal.expect("Stopped");
    eventually("the lock runs out", || !machine.is_held());
    terminal.press("fg\n");
    terminal.expect("lost its lock");
    terminal.expect_status(124);
}

#[test]
fn a_hang_up_reaches_the_command_when_tslock_leads_the_session() {
    let machine = Machine::new();
    let script = format!("echo $$ > pid; {UNTIL_GO}");
    let mut terminal = Terminal::open(machine.tslock("run job -- sh -c").arg(script));
    machine.pid_in("pid");
    terminal.keyboard = None;
    eventually("tslock ends", || terminal.leader.try_wait().unwrap().is_some());
    assert_eq!(terminal.leader.wait().unwrap().code(), Some(128 + libc::SIGHUP));
    assert!(!machine.is_held());
}

#[test]
fn a_skip_is_told_unless_quiet() {
    let machine = Machine::new();
    let _holder = machine.hold("--holder web-1");
    let mut terminal = Terminal::with_shell(&machine);
    terminal.press("tslock run job -- true\n");
    terminal.expect("skipped: lock \"job\" is held by web-1\r\n> ");
    terminal.press("tslock run job -q --wait 100ms -- true\n");
    assert!(!terminal.expect("> ").contains("web-1"));
}

#[test]
fn tables_are_in_colour_unless_no_color_is_set() {
    let machine = Machine::new();
    machine.call("run job --once v1 -- true").exits(0);
    let mut terminal = Terminal::with_shell(&machine);
    terminal.press("tslock list\n");
    assert!(terminal.expect("> ").contains("\x1b[32m✓"));
    terminal.press("NO_COLOR=1 tslock list\n");
    let plain = terminal.expect("> ");
    assert!(plain.contains("  ✓") && !plain.contains('\x1b'), "{plain:?}");
}

#[test]
fn a_wait_counts_down_and_clears_its_line() {
    let machine = Machine::new();
    let _holder = machine.hold("--holder web-1");
    let mut terminal = Terminal::with_shell(&machine);
    terminal.press("tslock run job --wait 50s -- echo started\n");
    let mut seconds_left = || {
        terminal.expect("waiting for \"job\", held by web-1 (expires in ");
        terminal.expect("); ");
        terminal.expect("s left").parse::<u32>().unwrap()
    };
    let (first, _, third) = (seconds_left(), seconds_left(), seconds_left());
    assert!(third < first && first <= 50, "{first}, then {third}");
    machine.touch("go");
    terminal.expect("\r\x1b[Kstarted");
}

#[test]
fn ctrl_c_ends_a_wait() {
    let machine = Machine::new();
    let _holder = machine.hold("");
    let mut terminal = Terminal::with_shell(&machine);
    terminal.press("tslock run job --wait 1h -- touch ran\n");
    terminal.expect("waiting for");
    terminal.press(CTRL_C);
    terminal.expect("> ");
    terminal.expect_status(130);
    assert!(!machine.has("ran"));
}
