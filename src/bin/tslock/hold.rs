//! Runs the command under a lock that has been taken, and records how it ended.

use std::ffi::OsString;
use std::io;
use std::process::ExitStatus;
use std::time::{Duration, Instant};

use tslock::Options;
use tslock::binding::{Ending, LockHandle, Skip, Task, block_on, block_on_checking};

use crate::error::{CommandError, LOST};
use crate::process::{Child, Signals, Supervisor, fatal_signal, signal_name};
use crate::stderr::tell;

/// How soon a signal ends a wait.
pub const SIGNAL_CHECK: Duration = Duration::from_millis(50);

/// What one call runs, and on what terms.
pub struct Job<'a> {
    pub name: &'a str,
    pub command: &'a [OsString],
    pub options: Options,
    /// The time between SIGTERM and SIGKILL.
    pub kill_after: Duration,
}

pub enum Outcome {
    Skipped(Skip),
    /// This signal came before the command started.
    Cancelled(i32),
    Ran(ExitStatus),
}

/// Closing the client waits for whatever this leaves to the background.
pub fn hold(
    task: Task,
    job: &Job<'_>,
    supervisor: Supervisor,
    signals: &mut Signals,
) -> Result<Outcome, CommandError> {
    let (lock, terminates) = (task.lock().clone(), job.options.cancels_on_loss());
    if let Err(signal) = signals.check() {
        task.discard_in_background();
        return Ok(Outcome::Cancelled(signal));
    }
    if task.start().is_err() && terminates {
        task.discard_in_background();
        return Err(CommandError::new(LOST, "the lock was lost".into()).before_running(job.name));
    }
    let mut child = match start(&lock, terminates, supervisor, signals) {
        Ok(child) => child,
        Err(error) => return Err(fail_to_start(task, job, &error)),
    };

    let Some(status) = child.wait() else {
        lock.mark_told();
        child.terminate(job.kill_after);
        // However it answered SIGTERM, it didn't get to finish.
        finish(task, Ending::Failed("terminated".to_owned()), child.signals());
        return Err(match lock.is_stopped() && !lock.was_lost() {
            true => CommandError::new(LOST, format!("{:?} was stopped by an operator", job.name)),
            false => lost(job, "was stopped because it lost its lock"),
        });
    };
    if child.was_cut_short() {
        // A script's current step would otherwise work on without the lock.
        child.terminate(job.kill_after);
    }
    child.let_go();
    let (had_lost, expiry) = (lock.was_lost(), Instant::now() + lock.time_left().0);
    finish(task, ending(status, child.last_signal()), child.signals());
    // A lock that ran out while the store was away had still covered the whole command.
    if terminates && (had_lost || lock.was_lost() && Instant::now() < expiry) {
        child.terminate(job.kill_after);
        return Err(lost(job, "had lost its lock by the time it ended"));
    }
    Ok(Outcome::Ran(status))
}

/// Starts the command, and has a loss or an operator's `stop` interrupt the wait for it.
fn start<'a>(
    lock: &LockHandle,
    terminates: bool,
    supervisor: Supervisor,
    signals: &'a mut Signals,
) -> io::Result<Child<'a>> {
    if terminates {
        let lock = lock.clone();
        supervisor.follow(move || lock.time_left().0)?;
    }
    let child = Child::start(supervisor, &variables(lock), signals)?;
    let (interrupt, fired) = (child.interrupter(), lock.clone());
    lock.on_fired(move || {
        if terminates || fired.is_stopped() {
            interrupt();
        }
    });
    Ok(child)
}

/// It counts as a failed run, so that `check` reports it. But no minimum applies.
fn fail_to_start(task: Task, job: &Job<'_>, error: &io::Error) -> CommandError {
    let (lock, error) =
        (task.lock().clone(), CommandError::could_not_start(&job.command[0], error));
    let finished = task.finish(Ending::Failed(format!("exit {}", error.status())));
    if job.options.lock_at_least_for.is_some() {
        block_on(lock.discard());
    }
    block_on(finished);
    error
}

/// Only Ctrl-C ends the tries to store the result. A deploy's SIGTERM must not cost a finished run.
fn finish(task: Task, ending: Ending, signals: &mut Signals) {
    let (lock, has_succeeded) = (task.lock().clone(), matches!(ending, Ending::Succeeded(_)));
    let finished = task.finish(ending);
    let _ = block_on_checking(finished, SIGNAL_CHECK, || signals.check_interrupt());
    if has_succeeded && lock.lacks_result() {
        tell(format_args!(
            "{:?} succeeded, but its result could not be stored, so it may be run again",
            lock.name()
        ));
    }
}

/// One that doesn't apply is removed, or a run inside another would see the outer one's.
fn variables(lock: &LockHandle) -> [(&'static str, Option<String>); 7] {
    [
        ("TSLOCK_NAME", Some(lock.name().to_owned())),
        ("TSLOCK_OCCURRENCE", lock.occurrence().map(str::to_owned)),
        ("TSLOCK_DUE", lock.due().map(|due| due.to_string())),
        ("TSLOCK_DATE", lock.due().map(|due| due.date())),
        ("TSLOCK_ATTEMPT", lock.attempt().map(|attempt| attempt.to_string())),
        ("TSLOCK_FENCE", lock.fence().map(|fence| fence.to_string())),
        ("TSLOCK_SLOT", Some(lock.slot().to_string())),
    ]
}

/// A command that was signalled may have exited before its work was done, so the detail says so.
fn ending(status: ExitStatus, passed_on: Option<i32>) -> Ending {
    let Some(code) = status.code() else {
        return Ending::Failed(format!("signal {}", fatal_signal(status).unwrap_or_default()));
    };
    let detail = match passed_on.map(|number| (number, signal_name(number))) {
        Some((_, Some(name))) => format!("exit {code} after {name}"),
        Some((number, None)) => format!("exit {code} after signal {number}"),
        None => format!("exit {code}"),
    };
    if code == 0 { Ending::Succeeded(Some(detail)) } else { Ending::Failed(detail) }
}

fn lost(job: &Job<'_>, what: &str) -> CommandError {
    CommandError::new(LOST, format!("{:?} {what}; another run may have overlapped", job.name))
}
