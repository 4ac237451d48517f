//! `tslock catch-up`: one ordinary call for each due time that is owed.

use tslock::binding::block_on;

use crate::arguments::{CatchUpArguments, GlobalFlags};
use crate::error::CommandError;
use crate::hold::Job;
use crate::run::{call, catch_signals};

pub fn catch_up(global: &GlobalFlags, arguments: &CatchUpArguments) -> Result<i32, CommandError> {
    let CatchUpArguments { within, each, job } = arguments;
    let (name, command, (options, kill_after)) = (&job.name, &job.command, job.terms()?);
    let owed = global.with_client(|client| {
        block_on(client.owed(name, &options, *within, *each))
            .map_err(|error| CommandError::from(error).before_running(name))
    })?;
    let mut signals = catch_signals()?;
    for options in owed {
        // The last command may have taken a request to end as its cue to exit 0.
        if let Err(signal) = signals.check() {
            return Ok(signals.ended_by(signal));
        }
        let job = Job { name, command, options, kill_after };
        if let Some(status) = call(global, &job, &mut signals)?.filter(|&status| status != 0) {
            return Ok(status);
        }
    }
    Ok(0)
}
