//! `tslock run`: takes the lock, runs the command, and gives the lock back.

use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::time::Duration;

use log::LevelFilter;
use tslock::binding::{Attempt, ClientHandle, Ending, Io, LockHandle, Scope, Skip, Task};
use tslock::binding::{block_on, block_on_checking};
use tslock::{Options, Reason};

use crate::arguments::{GlobalFlags, RunArguments};
use crate::error::{CommandError, FAILED, LOST};
use crate::process::{Child, Signals, Supervisor};
use crate::progress::WaitProgress;
use crate::stderr::{is_watched, tell};

/// How soon a signal ends a wait.
const SIGNAL_CHECK: Duration = Duration::from_millis(50);

enum Outcome {
    Skipped(Skip),
    /// This signal came before the command started.
    Cancelled(i32),
    Ran(ExitStatus),
}

pub fn run(global: &GlobalFlags, run: &RunArguments) -> Result<u8, CommandError> {
    let (options, kill_after) = (run.lock.options()?, run.kill_after()?);
    // SAFETY: the first thread is started by the client, below.
    let supervisor = unsafe { Supervisor::fork(&run.command) }
        .map_err(|error| CommandError::could_not_start(&run.command[0], &error))?;
    let mut signals = Signals::catch()
        .map_err(|error| CommandError::new(FAILED, format!("can't catch signals: {error}")))?;
    let outcome = global.with_client(|client| {
        match acquire(client, run, &options, global.level(), &mut signals) {
            Ok(Ok(Attempt::Won(task))) => hold(task, run, kill_after, supervisor, &mut signals),
            Ok(Ok(Attempt::Skipped(skip))) => Ok(Outcome::Skipped(skip)),
            Ok(Err(error)) => Err(CommandError::from(error).before_running(&run.name)),
            Err(signal) => Ok(Outcome::Cancelled(signal)),
        }
    })?;
    match outcome {
        Outcome::Skipped(skip) if skip.is_failure => {
            let error = CommandError::from(skip.to_error(&run.name));
            Err(if skip.reason == Reason::Exhausted { error } else { error.and("--wait ran out") })
        }
        Outcome::Skipped(skip) => {
            // With -v, the core has logged it.
            if global.level() < LevelFilter::Info && is_watched(global.level()) {
                tell(format_args!("skipped: {}", skip.to_error(&run.name)));
            }
            Ok(run.skip_exit_code)
        }
        Outcome::Cancelled(signal) => Ok(signals.ended_by(signal)),
        Outcome::Ran(status) => Ok(match status.signal() {
            Some(signal) => signals.ended_by(signal),
            None => status.code().map_or(FAILED, |code| code as u8),
        }),
    }
}

/// The outer error is the signal that ended the wait.
fn acquire(
    client: &ClientHandle,
    run: &RunArguments,
    options: &Options,
    level: LevelFilter,
    signals: &mut Signals,
) -> Result<tslock::Result<Attempt<Task>>, i32> {
    let wait = run.lock.duration("wait");
    let mut progress = wait.and_then(|wait| WaitProgress::new(client, &run.name, wait, level));
    let outermost = Scope::default();
    let attempt = client.begin_task(Io::Blocking, &run.name, options, &outermost);
    block_on_checking(attempt, SIGNAL_CHECK, || {
        signals.check()?;
        progress.iter_mut().for_each(WaitProgress::update);
        Ok(())
    })
}

/// Closing the client waits for whatever this leaves to the background.
fn hold(
    task: Task,
    run: &RunArguments,
    kill_after: Duration,
    supervisor: Supervisor,
    signals: &mut Signals,
) -> Result<Outcome, CommandError> {
    let terminates = run.lock.options()?.cancels_on_loss();
    if let Err(signal) = signals.check() {
        task.discard_in_background();
        return Ok(Outcome::Cancelled(signal));
    }
    let lock = task.lock().clone();
    if task.start().is_err() && terminates {
        task.discard_in_background();
        return Err(CommandError::new(LOST, "the lock was lost".into()).before_running(&run.name));
    }
    let mut child = match Child::start(supervisor, &variables(&lock), signals) {
        Ok(child) => child,
        Err(error) => {
            let error = CommandError::could_not_start(&run.command[0], &error);
            // It counts as a failed run, so that `check` reports it. But no minimum applies.
            let finished =
                task.finish(Io::Blocking, Ending::Failed(format!("exit {}", error.status())));
            if run.lock.duration("lock_at_least_for").is_some() {
                block_on(lock.discard(Io::Blocking));
            }
            block_on(finished);
            return Err(error);
        }
    };

    if terminates {
        lock.on_lost(child.interrupter());
    }
    let Some(status) = child.wait() else {
        child.terminate(kill_after);
        // However it answered SIGTERM, it didn't get to finish.
        block_on(task.finish(Io::Blocking, Ending::Failed("terminated".to_owned())));
        return Err(lost(run, "was stopped because it lost its lock"));
    };
    if child.was_cut_short() {
        // A script's current step would otherwise work on without the lock.
        child.terminate(kill_after);
    }
    if block_on(task.finish(Io::Blocking, ending(status))).lock_lost && terminates {
        child.terminate(kill_after);
        return Err(lost(run, "had lost its lock by the time it ended"));
    }
    Ok(Outcome::Ran(status))
}

/// One that doesn't apply is removed, or a run inside another would see the outer one's.
fn variables(lock: &LockHandle) -> [(&'static str, Option<String>); 5] {
    [
        ("TSLOCK_NAME", Some(lock.name().to_owned())),
        ("TSLOCK_OCCURRENCE", lock.occurrence().map(str::to_owned)),
        ("TSLOCK_ATTEMPT", lock.attempt().map(|attempt| attempt.to_string())),
        ("TSLOCK_FENCE", lock.fence().map(|fence| fence.to_string())),
        ("TSLOCK_SLOT", Some(lock.slot().to_string())),
    ]
}

fn ending(status: ExitStatus) -> Ending {
    match status.code() {
        Some(0) => Ending::Succeeded(Some("exit 0".to_owned())),
        Some(code) => Ending::Failed(format!("exit {code}")),
        None => Ending::Failed(format!("signal {}", status.signal().unwrap_or_default())),
    }
}

fn lost(run: &RunArguments, what: &str) -> CommandError {
    CommandError::new(LOST, format!("{:?} {what}; another run may have overlapped", run.name))
}
