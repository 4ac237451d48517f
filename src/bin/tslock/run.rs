//! `tslock run`: takes the lock for a command, and turns the outcome into an exit status.

use std::time::Duration;

use log::LevelFilter;
use tslock::Reason;
use tslock::binding::{Attempt, ClientHandle, Scope, Skip, Task};
use tslock::binding::{block_on_checking, check_options};

use crate::arguments::{GlobalFlags, RunArguments, is_inside};
use crate::error::{CommandError, FAILED};
use crate::hold::{Job, Outcome, SIGNAL_CHECK, hold};
use crate::process::{Signals, Supervisor, fatal_signal};
use crate::progress::WaitProgress;
use crate::stderr::{is_watched, tell};

pub fn run(global: &GlobalFlags, arguments: &RunArguments) -> Result<i32, CommandError> {
    let (options, kill_after) = arguments.job.terms()?;
    check_options(&options)?;
    let (name, command) = (&arguments.job.name, &arguments.job.command);
    let job = Job { name, command, options, kill_after };
    Ok(call(global, &job, &mut catch_signals()?)?.unwrap_or(arguments.skip_exit_code.into()))
}

pub fn catch_signals() -> Result<Signals, CommandError> {
    Signals::catch()
        .map_err(|error| CommandError::new(FAILED, format!("can't catch signals: {error}")))
}

/// Makes one call, on a client of its own. It gives the exit status, or `None` for a skip that is
/// no failure.
pub fn call(
    global: &GlobalFlags,
    job: &Job<'_>,
    signals: &mut Signals,
) -> Result<Option<i32>, CommandError> {
    // SAFETY: `with_client` closes each client that it opens, and nothing inside it calls this.
    let supervisor = unsafe { Supervisor::start(job.command, job.kill_after) }
        .map_err(|error| CommandError::could_not_start(&job.command[0], &error))?;
    let outcome =
        global.with_client(|client| match acquire(client, job, global.level(), signals) {
            Ok(Ok(Attempt::Won(task))) => hold(task, job, supervisor, signals),
            Ok(Ok(Attempt::Skipped(skip))) => Ok(Outcome::Skipped(skip)),
            Ok(Err(error)) => Err(CommandError::from(error).before_running(job.name)),
            Err(signal) => Ok(Outcome::Cancelled(signal)),
        })?;
    match outcome {
        Outcome::Skipped(skip) if skip.is_failure => Err(not_done(job, &skip)),
        Outcome::Skipped(skip) => {
            // With -v, the core has logged it.
            if global.level() < LevelFilter::Info && is_watched(global.level()) {
                tell(format_args!("skipped: {}", skip.to_error(job.name)));
            }
            Ok(None)
        }
        Outcome::Cancelled(signal) => Ok(Some(signals.ended_by(signal))),
        Outcome::Ran(status) => Ok(Some(match fatal_signal(status) {
            Some(signal) => signals.ended_by(signal),
            None => status.code().unwrap_or(FAILED.into()),
        })),
    }
}

/// The outer error is the signal that ended the wait.
fn acquire(
    client: &ClientHandle,
    job: &Job<'_>,
    level: LevelFilter,
    signals: &mut Signals,
) -> Result<tslock::Result<Attempt<Task>>, i32> {
    let mut progress = WaitProgress::new(client, job.name, &job.options, level);
    let outermost = Scope::default();
    let attempt = client.begin_task(job.name, &job.options, &outermost);
    block_on_checking(attempt, SIGNAL_CHECK, || {
        signals.check()?;
        progress.iter_mut().for_each(WaitProgress::update);
        Ok(())
    })
}

fn not_done(job: &Job<'_>, skip: &Skip) -> CommandError {
    let error = CommandError::from(skip.to_error(job.name));
    match (skip.reason, job.options.wait) {
        (Reason::Exhausted, _) => error,
        (Reason::Paused, _) => error.before_running(job.name),
        _ if is_inside(job.name) => error
            .before_running(job.name)
            .with_hint("this call is inside a run of the same job; give it a name of its own"),
        (_, Some(Duration::ZERO)) => error.and("--wait is 0, and the job is not done"),
        (_, Some(_)) => error.and("--wait ran out, and the job is not done"),
        (_, None) => error.before_running(job.name),
    }
}
