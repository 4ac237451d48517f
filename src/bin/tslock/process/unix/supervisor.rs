//! The process between tslock and the command.
//!
//! A tslock that is killed can't end the command's descendants, and nothing renews their lock. Only
//! an ancestor can be sure to find them all, so the command is started by one that outlives tslock.
//!
//! They talk over a socket. tslock sends the command's variables as a line of JSON. The supervisor
//! answers in numbers: the command's pid or a negated errno, and then each of its wait statuses.

use std::ffi::{OsString, c_int};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::unix::net::UnixStream;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus};
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use libc::{SIGCHLD, SIGCONT, SIGKILL, SIGTERM, pid_t};
use rustix::process::{Pid, WaitOptions, setpgid, setsid, waitpid};

use super::deadline::Deadline;
use super::signals::{self, BlockedSignals};
use super::system::{self, has_children, has_ended, own_pid, parent_pid, send};
use super::tree::ProcessTree;
use crate::process::Variables;

/// How often the processes of a job whose time is up are looked for again.
const KILL_AGAIN: Duration = Duration::from_millis(250);

/// tslock's handle on the supervisor. Dropping it leaves whatever is still running to itself.
pub struct Supervisor {
    pid: pid_t,
    socket: UnixStream,
    pub(super) deadline: Arc<Deadline>,
    is_reaped: bool,
    /// Whether every child of tslock's is the command's, if the supervisor is killed. It is not so
    /// after `helper & exec tslock …` or `2> >(logger)`.
    is_only_child: bool,
}

impl Supervisor {
    /// Starts the supervisor, which gets ready while tslock takes the lock.
    ///
    /// # Safety
    ///
    /// No client may be open, since the child goes on without `exec`.
    pub unsafe fn start(command: &[OsString], kill_after: Duration) -> io::Result<Self> {
        let deadline = Arc::new(Deadline::new(kill_after)?);
        let (socket, their_socket) = UnixStream::pair()?;
        let (tslock, is_only_child) = (own_pid(), !has_children());
        if is_only_child {
            system::adopt_orphans();
        }
        let blocked = BlockedSignals::all();
        // SAFETY: the only other threads are a closed client's idle ones. The child uses none of
        // their state, and the C library hands it the allocator unlocked.
        match unsafe { libc::fork() } {
            -1 => Err(io::Error::last_os_error()),
            0 => {
                drop(socket);
                // So that `pkill -9 tslock` spares it.
                // SAFETY: the child of a fork has one thread.
                unsafe { system::set_title(c"lock-supervisor") };
                supervise(command, tslock, &their_socket, &blocked, &deadline);
                // SAFETY: the call takes no pointer. It skips the exit handlers, which are tslock's.
                unsafe { libc::_exit(0) }
            }
            pid => Ok(Self { pid, socket, deadline, is_reaped: false, is_only_child }),
        }
    }

    /// Starts the command, and gives its pid and its processes.
    pub(super) fn spawn(&mut self, variables: &Variables) -> io::Result<(pid_t, ProcessTree)> {
        let line = serde_json::to_string(variables)? + "\n";
        let answer = self.socket.write_all(line.as_bytes()).and_then(|()| self.read_number());
        let pid = answer.map_err(|_| io::Error::other("tslock's supervisor process was killed"))?;
        if pid < 0 {
            return Err(io::Error::from_raw_os_error(-pid));
        }
        self.socket.set_nonblocking(true)?;
        Ok((pid, ProcessTree::new(self.pid, pid)))
    }

    /// The command's next change of state. SIGCHLD tells when there is one.
    pub(super) fn next_status(&mut self) -> Option<ExitStatus> {
        self.read_number().ok().map(ExitStatus::from_raw)
    }

    /// Reaps tslock's children. True if the supervisor has just been found killed.
    pub(super) fn reap(&mut self, tree: &mut ProcessTree) -> bool {
        let mut was_killed = false;
        for (pid, status) in system::reap() {
            if pid != self.pid || self.is_reaped {
                continue;
            }
            if has_ended(status) {
                (self.is_reaped, was_killed) = (true, !status.success());
                tree.set_root((was_killed && self.is_only_child).then(own_pid));
            } else if !status.continued() {
                // While it is stopped, nobody would see the command end.
                send(pid, SIGCONT);
            }
        }
        was_killed
    }

    /// Has it end the job when `time_left` runs out, even if tslock is stopped by then.
    pub fn follow(&self, time_left: impl Fn() -> Duration + Send + 'static) -> io::Result<()> {
        self.deadline.follow(time_left)
    }

    pub(super) fn has_ended(&self) -> bool {
        self.is_reaped
    }

    fn read_number(&mut self) -> io::Result<c_int> {
        let mut bytes = [0; size_of::<c_int>()];
        self.socket.read_exact(&mut bytes)?;
        Ok(c_int::from_ne_bytes(bytes))
    }
}

impl Drop for Supervisor {
    fn drop(&mut self) {
        // A panic is a death like any other, after which the supervisor has work to do.
        if !self.is_reaped && !thread::panicking() {
            send(self.pid, SIGKILL);
            let _ = waitpid(Pid::from_raw(self.pid), WaitOptions::empty());
        }
    }
}

/// The supervisor's whole life. It ends when nothing is left below it.
fn supervise(
    words: &[OsString],
    tslock: pid_t,
    socket: &UnixStream,
    blocked: &BlockedSignals,
    deadline: &Deadline,
) {
    let report = |number: c_int| _ = { socket }.write_all(&number.to_ne_bytes());
    signals::keep_child_statuses();
    system::adopt_orphans();

    let Some(variables) = receive_variables(socket) else { return };
    let command = match system::wake_when_parent_dies().and_then(|()| start(words, &variables)) {
        Ok(pid) => pid,
        Err(error) => return report(-error.raw_os_error().unwrap_or(libc::EINVAL)),
    };
    leave_process_group();
    report(command);

    let mut tree = ProcessTree::new(own_pid(), command);
    let mut running = Some(command);
    while parent_pid() == tslock {
        for (pid, status) in system::reap() {
            if Some(pid) == running {
                report(status.into_raw());
                send(tslock, SIGCHLD);
                if has_ended(status) {
                    running = None;
                    tree.remove(pid);
                }
            }
        }
        if !has_children() {
            return;
        }
        let is_at_work = running.is_some() || deadline.is_sigterm_claimed();
        let timeout = if is_at_work { enforce(deadline, &mut tree) } else { Duration::MAX };
        // Someone who signals the command's parent, as in `kill $PPID`, means tslock.
        if let Some(signal) = blocked.wait(timeout).filter(|_| parent_pid() == tslock) {
            send(tslock, signal);
        }
    }
    kill_all(&mut tree);
}

/// Does what is due for a job that has outlived its lock, and says how soon to look again.
fn enforce(deadline: &Deadline, tree: &mut ProcessTree) -> Duration {
    let (until_sigterm, until_sigkill) = deadline.time_left();
    let (signals, timeout): (&[c_int], _) = if !until_sigterm.is_zero() {
        return until_sigterm;
    } else if deadline.claim_sigterm() {
        (&[SIGTERM, SIGCONT], until_sigkill)
    } else if until_sigkill.is_zero() {
        (&[SIGKILL], KILL_AGAIN)
    } else {
        return until_sigkill;
    };
    for member in tree.members() {
        signals.iter().for_each(|&signal| _ = send(member.pid, signal));
    }
    timeout
}

/// `None` if tslock has gone without asking for the command.
fn receive_variables(socket: &UnixStream) -> Option<Vec<(String, Option<String>)>> {
    let mut line = String::new();
    BufReader::new(socket).read_line(&mut line).ok()?;
    serde_json::from_str(&line).ok()
}

fn start(words: &[OsString], variables: &[(String, Option<String>)]) -> io::Result<pid_t> {
    match spawn(words, variables) {
        // A script with no #! line. Other C libraries hand it to the shell, but musl doesn't.
        Err(error) if error.raw_os_error() == Some(libc::ENOEXEC) => {
            let shell = ["/bin/sh", "-c", r#"exec "$0" "$@""#].map(OsString::from);
            spawn(&[&shell, words].concat(), variables)
        }
        started => started,
    }
}

fn spawn(words: &[OsString], variables: &[(String, Option<String>)]) -> io::Result<pid_t> {
    let mut command = Command::new(&words[0]);
    command.args(&words[1..]);
    for (name, value) in variables {
        match value {
            Some(value) => command.env(name, value),
            None => command.env_remove(name),
        };
    }
    let supervisor = own_pid();
    // SAFETY: these calls are async-signal-safe, and none allocates.
    unsafe {
        command.pre_exec(move || {
            // In case the supervisor is killed along with tslock.
            system::die_with_parent();
            if parent_pid() != supervisor {
                return Err(io::Error::from_raw_os_error(libc::ESRCH));
            }
            signals::reset_for_command();
            Ok(())
        });
    }
    Ok(command.spawn()?.id() as pid_t)
}

/// Gets out of the way of `kill -9 -GROUP`, and of the terminal's signals.
///
/// The kernel lets Ctrl-Z stop a group only if a member's parent is in another group of the same
/// session, as a shell that can resume it would be. Where tslock shares the session leader's group
/// there is no such shell, and the supervisor must not pass for one. Elsewhere it must, for a command
/// like `timeout` that makes a group of its own.
fn leave_process_group() {
    // SAFETY: neither call takes a pointer.
    let shares_the_leaders_group = unsafe { libc::getpgrp() == libc::getsid(0) };
    let _ = if shares_the_leaders_group { setsid().map(drop) } else { setpgid(None, None) };
}

/// There is no SIGTERM first: the lock may run out at any moment.
fn kill_all(tree: &mut ProcessTree) {
    let (supervisor, mut pause) = (own_pid(), Duration::ZERO);
    // Where orphans go to init, they can be found only if they were seen before their parents died.
    tree.members();
    // One that is born during a search soon becomes our child, and is found by the next.
    while has_children() {
        // Our own children die as they are found. One that keeps forking and exiting would be gone
        // by the end of a whole search.
        for child in system::processes().into_iter().flatten().filter(|it| it.parent == supervisor)
        {
            send(child.pid, SIGKILL);
        }
        for member in tree.members() {
            send(member.pid, SIGKILL);
        }
        thread::sleep(pause);
        pause = match system::reap().map(|(pid, _)| tree.remove(pid)).count() {
            // One that we may not signal, such as `sudo`, can run for hours.
            0 => (pause * 2).clamp(Duration::from_millis(1), Duration::from_secs(1)),
            _ => Duration::ZERO,
        };
    }
}
