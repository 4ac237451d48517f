//! The running command.
//!
//! It stays in tslock's process group, so the terminal, a pipeline and the shell's job control
//! treat it as they would without tslock. The price is that its descendants can't be signalled as
//! a group, and have to be found; see [`ProcessTree`].

use std::collections::HashSet;
use std::ffi::c_int;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};
use std::{io, thread};

use libc::{SIGCHLD, SIGCONT, SIGKILL, SIGTERM, SIGTSTP, pid_t};

use super::signals::{Signal, Signals, take_default_action};
use super::supervisor::Supervisor;
use super::system::{own_pid, send};
use super::tree::ProcessTree;
use crate::process::Variables;

/// How often to look for survivors of a command that is being ended.
const SURVIVOR_CHECK: Duration = Duration::from_millis(25);
/// A search can miss a process that forks and exits meanwhile. The supervisor's own exit proves that
/// none is left, but it stays for one that we may not signal. Then this many empty searches must do.
const EMPTY_SEARCHES: u32 = 4;

pub struct Child<'a> {
    pid: pid_t,
    state: State,
    tree: ProcessTree,
    supervisor: Supervisor,
    signals: &'a mut Signals,
    /// The signals that reached the command, and not its descendants.
    passed_on: HashSet<c_int>,
    last_signal: Option<c_int>,
    is_interrupted: Arc<AtomicBool>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    Running,
    Stopped,
    /// Its pid may be another's by now.
    Ended(ExitStatus),
}

impl<'a> Child<'a> {
    pub fn start(
        mut supervisor: Supervisor,
        variables: &Variables,
        signals: &'a mut Signals,
    ) -> io::Result<Self> {
        signals.catch_for_command()?;
        let (pid, tree) = supervisor.spawn(variables)?;
        Ok(Self {
            pid,
            state: State::Running,
            tree,
            supervisor,
            signals,
            passed_on: HashSet::new(),
            last_signal: None,
            is_interrupted: Arc::default(),
        })
    }

    /// Gives a call with which another thread makes `wait` give up.
    pub fn interrupter(&self) -> impl FnOnce() + Send + use<> {
        let is_interrupted = self.is_interrupted.clone();
        move || {
            is_interrupted.store(true, Ordering::SeqCst);
            send(own_pid(), SIGCHLD);
        }
    }

    pub fn signals(&mut self) -> &mut Signals {
        self.signals
    }

    /// The last signal that could have made the command give up, if tslock has had one for it.
    pub fn last_signal(&self) -> Option<c_int> {
        self.last_signal
    }

    /// Leaves whatever the command left behind to run on, whatever becomes of the lock.
    pub fn let_go(&self) {
        self.supervisor.deadline.cancel();
    }

    /// Passes signals on until the command ends. `None` if the interrupter or the deadline came
    /// first.
    pub fn wait(&mut self) -> Option<ExitStatus> {
        let mut asked_to_stop = false;
        loop {
            self.reap();
            match self.state {
                _ if self.supervisor.deadline.is_sigterm_claimed() => return None,
                State::Ended(status) => {
                    // One that was sent to the whole group may have reached the command first.
                    self.pass_on_pending();
                    return Some(status);
                }
                _ if self.is_interrupted.load(Ordering::SeqCst) => return None,
                // Renewals stop with tslock, so it stops only once the command has.
                State::Stopped if asked_to_stop => asked_to_stop = self.suspend(),
                State::Stopped | State::Running => {
                    let arrived = self.signals.wait();
                    asked_to_stop |= self.pass_on_all(arrived);
                }
            }
        }
    }

    /// Whether the command died of a signal that tslock passed on, which its descendants never got.
    pub fn was_cut_short(&self) -> bool {
        let State::Ended(status) = self.state else { return false };
        status.signal().is_some_and(|signal| self.passed_on.contains(&signal))
    }

    /// Stops tslock, and wakes the command's processes when it is continued. True if it is asked to
    /// stop again meanwhile.
    fn suspend(&mut self) -> bool {
        self.pass_on_pending();
        take_default_action(SIGTSTP);
        let members = self.tree.members();
        // First, or a command that wakes to read the terminal could stop us again with SIGTTIN.
        if self.pass_on_pending() {
            return true;
        }
        let send_to_all = |signal| members.iter().for_each(|member| _ = send(member.pid, signal));
        send_to_all(SIGCONT);
        let asked_again = self.pass_on_pending();
        if asked_again {
            // Our SIGCONT may have undone the terminal's stop.
            send_to_all(SIGTSTP);
        }
        asked_again
    }

    /// Ends the command and its descendants, and returns when they are gone.
    ///
    /// It prints nothing, since a write to a stalled pipe would hold up the SIGKILL.
    pub fn terminate(&mut self, kill_after: Duration) {
        let started = Instant::now();
        let (mut asked, mut empty_searches) = (HashSet::new(), 0);
        if !self.supervisor.deadline.claim_sigterm() {
            asked.extend(self.tree.members().iter().map(|member| member.pid));
        }
        loop {
            self.reap();
            let is_first_round = asked.is_empty();
            let mut any_left = !matches!(self.state, State::Ended(_));
            for member in self.tree.members() {
                let is_orphan = self.tree.is_child_of_root(&member);
                // A later child of a live member may be its way of cleaning up. A later orphan
                // has nobody else to end it.
                let signals: &[c_int] = if !is_first_round && started.elapsed() >= kill_after {
                    &[SIGKILL]
                } else if (is_first_round || is_orphan) && asked.insert(member.pid) {
                    &[SIGTERM, SIGCONT]
                } else {
                    &[0]
                };
                // There is no use in waiting for one that we may not signal.
                any_left |= signals.iter().all(|&signal| send(member.pid, signal));
            }
            empty_searches = if any_left { 0 } else { empty_searches + 1 };
            if empty_searches == EMPTY_SEARCHES || !any_left && self.supervisor.has_ended() {
                return;
            }
            thread::sleep(SURVIVOR_CHECK);
            self.pass_on_pending();
        }
    }

    fn pass_on_pending(&mut self) -> bool {
        let arrived = self.signals.pending();
        self.pass_on_all(arrived)
    }

    /// True if one of them asks the command to stop.
    fn pass_on_all(&mut self, signals: Vec<Signal>) -> bool {
        signals.iter().for_each(|&signal| self.pass_on(signal));
        signals.iter().any(|signal| signal.number == SIGTSTP)
    }

    fn pass_on(&mut self, signal: Signal) {
        if signal.could_end_a_job() {
            self.last_signal = Some(signal.number);
        }
        let recipients = match self.state {
            State::Ended(_) => Vec::new(),
            // A script that stops leaves its current step running, with nothing to renew the lock.
            _ if signal.number == SIGTSTP => self.tree.members().iter().map(|it| it.pid).collect(),
            _ => vec![self.pid],
        };
        for pid in recipients {
            // SAFETY: neither call takes a pointer.
            let shares_our_group = unsafe { libc::getpgid(pid) == libc::getpgrp() };
            if !(signal.is_from_terminal && shares_our_group) {
                send(pid, signal.number);
                self.passed_on.insert(signal.number);
            }
        }
    }

    fn reap(&mut self) {
        let lost_supervisor = self.supervisor.reap(&mut self.tree);
        while let Some(status) = self.supervisor.next_status() {
            self.state = match status {
                _ if status.continued() => State::Running,
                _ if status.stopped_signal().is_some() => State::Stopped,
                _ => {
                    self.tree.remove(self.pid);
                    State::Ended(status)
                }
            };
        }
        if lost_supervisor && !matches!(self.state, State::Ended(_)) {
            // Linux has sent it already.
            send(self.pid, SIGKILL);
            self.passed_on.insert(SIGKILL);
            self.state = State::Ended(ExitStatus::from_raw(SIGKILL));
        }
    }
}

pub fn fatal_signal(status: ExitStatus) -> Option<c_int> {
    status.signal()
}
