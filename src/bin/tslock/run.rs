//! `tslock run`: takes the lock, runs the command, and gives the lock back.

use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::time::Duration;

use log::LevelFilter;
use tslock::Options;
use tslock::binding::{Attempt, Core, Scope, Task, Via, block_on, block_on_checking};

use crate::arguments::{Common, OnLost, Run};
use crate::failure::{FAILED, Failure, LOST};
use crate::job::Job;
use crate::output::{is_watched, tell};
use crate::signals::Signals;
use crate::waiting::Waiting;

/// How soon a signal ends a wait.
const SIGNAL_CHECK: Duration = Duration::from_millis(50);

enum Ending {
    Skipped(String),
    /// This signal came before the command started.
    Cancelled(i32),
    Ran(ExitStatus),
}

pub fn run(common: &Common, run: &Run) -> Result<u8, Failure> {
    let options = run.options()?;
    let mut signals = Signals::catch()
        .map_err(|error| Failure::new(FAILED, format!("can't catch signals: {error}")))?;
    let ending = crate::with_client(common, |client| {
        match acquire(client, run, &options, common.level(), &mut signals) {
            Ok(Ok(Attempt::Won(task))) => hold(task, run, &mut signals),
            Ok(Ok(Attempt::HeldBy(holder))) => Ok(Ending::Skipped(holder)),
            Ok(Err(error)) => Err(Failure::from(error).before_running(&run.name)),
            Err(signal) => Ok(Ending::Cancelled(signal)),
        }
    })?;
    Ok(match ending {
        Ending::Skipped(holder) => {
            if is_watched(common.level()) {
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
    client: &Core,
    run: &Run,
    options: &Options,
    level: LevelFilter,
    signals: &mut Signals,
) -> Result<tslock::Result<Attempt<Task>>, i32> {
    let mut waiting = run.wait.and_then(|wait| Waiting::new(client, &run.name, wait, level));
    let outermost = Scope::default();
    let attempt = client.begin_task(Via::Caller, &run.name, options, &outermost);
    block_on_checking(attempt, SIGNAL_CHECK, || {
        signals.check()?;
        waiting.iter_mut().for_each(Waiting::update);
        Ok(())
    })
}

/// If the command never starts, the lock is discarded; closing the client waits for that to land.
fn hold(task: Task, run: &Run, signals: &mut Signals) -> Result<Ending, Failure> {
    let terminates = run.on_lost == OnLost::Terminate;
    if let Err(signal) = signals.check() {
        task.discard_in_background();
        return Ok(Ending::Cancelled(signal));
    }
    if terminates && task.lock().is_lost() {
        task.discard_in_background();
        return Err(Failure::new(LOST, "the lock was lost".to_owned()).before_running(&run.name));
    }
    let mut job = match Job::start(&run.command, signals) {
        Ok(job) => job,
        Err(error) => {
            task.discard_in_background();
            return Err(Failure::could_not_start(&run.command[0], &error));
        }
    };

    if terminates {
        task.lock().on_lost(job.interrupter());
    }
    let Some(status) = job.wait() else {
        job.terminate(run.kill_after);
        block_on(task.finish(Via::Caller));
        return Err(lost(run, "was stopped because it lost its lock"));
    };
    if job.was_cut_short() {
        // A script's current step would otherwise work on without the lock.
        job.terminate(run.kill_after);
    }
    if block_on(task.finish(Via::Caller)) && terminates {
        job.terminate(run.kill_after);
        return Err(lost(run, "had lost its lock by the time it ended"));
    }
    Ok(Ending::Ran(status))
}

fn lost(run: &Run, what: &str) -> Failure {
    Failure::new(LOST, format!("{:?} {what}; another run may have overlapped", run.name))
}
