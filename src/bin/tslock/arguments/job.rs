//! The arguments of `run` and `catch-up`.

use std::env;
use std::ffi::OsString;
use std::time::Duration;

use clap::Args;
use tslock::binding::{LONGEST, default_grace, format_duration};
use tslock::{Options, parse_duration};

use super::lock::LockFlags;
use crate::error::{CommandError, USAGE};

/// For a lock with no grace.
const KILL_AFTER: Duration = Duration::from_secs(10);
/// The least time that is left to find the command's processes and kill them.
const KILL_MARGIN: Duration = Duration::from_millis(100);

#[derive(Args)]
pub struct RunArguments {
    #[command(flatten)]
    pub job: JobArguments,
    /// The exit status of a skip that is no failure
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub skip_exit_code: u8,
}

#[derive(Args)]
pub struct CatchUpArguments {
    /// How far back to look for due times
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    pub within: Duration,
    /// Run for each due time that is owed, oldest first, and not only for the latest
    #[arg(long)]
    pub each: bool,
    #[command(flatten)]
    pub job: JobArguments,
}

#[derive(Args)]
pub struct JobArguments {
    /// The job's name
    pub name: String,
    #[command(flatten)]
    lock: LockFlags,
    /// After a loss, the time between SIGTERM and SIGKILL [default: most of --grace, or 10s]
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    kill_after: Option<Duration>,
    /// The command and its arguments; no shell reads them
    #[arg(last = true, required = true)]
    pub command: Vec<OsString>,
}

/// Whether this process was started by a run of the job.
pub fn is_inside(name: &str) -> bool {
    env::var_os("TSLOCK_NAME").is_some_and(|outer| outer == name)
}

impl JobArguments {
    /// The options, and the time between SIGTERM and SIGKILL. A rival can start when the grace is
    /// over, so by then the command must be dead.
    pub fn terms(&self) -> Result<(Options, Duration), CommandError> {
        let mut options = self.lock.options()?;
        if is_inside(&self.name) && options.tracks_results() {
            // The outer run can't end before this call does.
            options.wait.get_or_insert_default();
        }
        let grace = options.grace.or_else(|| default_grace(&options));
        let Some(grace) = grace.filter(|grace| !grace.is_zero()) else {
            return Ok((options, self.kill_after.unwrap_or(KILL_AFTER)));
        };
        let latest = grace.saturating_sub(KILL_MARGIN.max(grace / 10));
        match self.kill_after {
            Some(given) if given > latest && options.grace.is_none() => {
                let stretched = given + KILL_MARGIN.max(given / 9);
                Ok((options.grace(stretched.min(LONGEST)), given))
            }
            Some(given) if given > grace => {
                let (given, grace) = (format_duration(given), format_duration(grace));
                let message = format!("--kill-after ({given}) is longer than --grace ({grace})");
                Err(CommandError::new(USAGE, message))
            }
            given => Ok((options, given.unwrap_or(latest).min(latest))),
        }
    }
}
