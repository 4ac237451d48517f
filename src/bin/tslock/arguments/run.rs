//! The arguments of `tslock run`.

use std::ffi::OsString;
use std::time::Duration;

use clap::Args;
use tslock::binding::format_duration;
use tslock::parse_duration;

use super::lock::LockFlags;
use crate::error::{CommandError, USAGE};

const KILL_AFTER: Duration = Duration::from_secs(10);
/// The least time that is left to find the command's processes and kill them.
const KILL_MARGIN: Duration = Duration::from_millis(100);

#[derive(Args)]
pub struct RunArguments {
    /// The lock's name
    pub name: String,
    #[command(flatten)]
    pub lock: LockFlags,
    /// The exit status of a skip
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub skip_exit_code: u8,
    /// After a loss, the time between SIGTERM and SIGKILL [default: 10s, or most of --grace]
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    kill_after: Option<Duration>,
    /// The command and its arguments; no shell reads them
    #[arg(last = true, required = true)]
    pub command: Vec<OsString>,
}

impl RunArguments {
    /// A rival can start when the grace is over, so by then the command must be dead.
    pub fn kill_after(&self) -> Result<Duration, CommandError> {
        let Some(grace) = self.lock.duration("grace").filter(|grace| !grace.is_zero()) else {
            return Ok(self.kill_after.unwrap_or(KILL_AFTER));
        };
        let latest = grace.saturating_sub(KILL_MARGIN.max(grace / 10));
        match self.kill_after {
            Some(given) if given > grace => {
                let (given, grace) = (format_duration(given), format_duration(grace));
                let message = format!("--kill-after ({given}) is longer than --grace ({grace})");
                Err(CommandError::new(USAGE, message))
            }
            given => Ok(given.unwrap_or(latest).min(latest)),
        }
    }
}
