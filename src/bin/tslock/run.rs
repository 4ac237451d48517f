//! `tslock run`: takes the lock, runs the command, and gives the lock back.

use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::time::Duration;

use log::LevelFilter;
use tslock::Options;
use tslock::binding::{Attempt, ClientHandle, Io, Scope, Task, block_on, block_on_checking};

use crate::arguments::{GlobalFlags, OnLost, Run};
use crate::error::{CommandError, FAILED, LOST};
use crate::process::{Child, Signals, Supervisor};
use crate::progress::WaitProgress;
use crate::stderr::{is_watched, tell};

/// How soon a signal ends a wait.
const SIGNAL_CHECK: Duration = Duration::from_millis(50);

enum Ending {
    Skipped(String),
    /// This signal came before the command started.
    Cancelled(i32),
    Ran(ExitStatus),
}

pub fn run(global: &GlobalFlags, run: &Run) -> Result<u8, CommandError> {
    let options = run.options()?;
    // SAFETY: the first thread is started by the client, below.
    let supervisor = unsafe { Supervisor::fork(&run.command) }
        .map_err(|error| CommandError::could_not_start(&run.command[0], &error))?;
    let mut signals = Signals::catch()
        .map_err(|error| CommandError::new(FAILED, format!("can't catch signals: {error}")))?;
    let ending = global.with_client(|client| {
        match acquire(client, run, &options, global.level(), &mut signals) {
            Ok(Ok(Attempt::Won(task))) => hold(task, run, supervisor, &mut signals),
            Ok(Ok(Attempt::Skipped(tslock::binding::Skip { holder, .. }))) => {
                Ok(Ending::Skipped(holder))
            }
            Ok(Err(error)) => Err(CommandError::from(error).before_running(&run.name)),
            Err(signal) => Ok(Ending::Cancelled(signal)),
        }
    })?;
    Ok(match ending {
        Ending::Skipped(holder) => {
            if is_watched(global.level()) {
                let has = if run.tick.is_some() { "the lock or this tick" } else { "the lock" };
                tell(format_args!("skipped {:?}: {holder} has {has}", run.name));
            }
            run.skip_exit_code
        }
        Ending::Cancelled(signal) => signals.ended_by(signal),
        Ending::Ran(status) => match status.signal() {
            Some(signal) => signals.ended_by(signal),
            None => status.code().map_or(FAILED, |code| code as u8),
        },
    })
}

/// The outer error is the signal that ended the wait.
fn acquire(
    client: &ClientHandle,
    run: &Run,
    options: &Options,
    level: LevelFilter,
    signals: &mut Signals,
) -> Result<tslock::Result<Attempt<Task>>, i32> {
    let mut waiting = run.wait.and_then(|wait| WaitProgress::new(client, &run.name, wait, level));
    let outermost = Scope::default();
    let attempt = client.begin_task(Io::Blocking, &run.name, options, &outermost);
    block_on_checking(attempt, SIGNAL_CHECK, || {
        signals.check()?;
        waiting.iter_mut().for_each(WaitProgress::update);
        Ok(())
    })
}

/// If the command never starts, the lock is discarded; closing the client waits for that to land.
fn hold(
    task: Task,
    run: &Run,
    supervisor: Supervisor,
    signals: &mut Signals,
) -> Result<Ending, CommandError> {
    let terminates = run.on_lost == OnLost::Terminate;
    if let Err(signal) = signals.check() {
        task.discard_in_background();
        return Ok(Ending::Cancelled(signal));
    }
    if terminates && task.lock().is_lost() {
        task.discard_in_background();
        return Err(
            CommandError::new(LOST, "the lock was lost".to_owned()).before_running(&run.name)
        );
    }
    let mut child = match Child::start(supervisor, &[], signals) {
        Ok(child) => child,
        Err(error) => {
            task.discard_in_background();
            return Err(CommandError::could_not_start(&run.command[0], &error));
        }
    };

    if terminates {
        task.lock().on_lost(child.interrupter());
    }
    let Some(status) = child.wait() else {
        child.terminate(run.kill_after);
        block_on(task.finish(Io::Blocking, tslock::binding::Ending::Succeeded(None)));
        return Err(lost(run, "was stopped because it lost its lock"));
    };
    if child.was_cut_short() {
        // A script's current step would otherwise work on without the lock.
        child.terminate(run.kill_after);
    }
    if block_on(task.finish(Io::Blocking, tslock::binding::Ending::Succeeded(None))) && terminates {
        child.terminate(run.kill_after);
        return Err(lost(run, "had lost its lock by the time it ended"));
    }
    Ok(Ending::Ran(status))
}

fn lost(run: &Run, what: &str) -> CommandError {
    CommandError::new(LOST, format!("{:?} {what}; another run may have overlapped", run.name))
}
