//! The subcommands that steer a job on every machine: `pause`, `resume` and `stop`.

use std::time::Duration;

use jiff::tz::TimeZone;
use tslock::binding::{ClientHandle, block_on};

use crate::error::CommandError;
use crate::stdout::answer;
use crate::views::cells::local_and_relative;

pub fn pause(
    client: &ClientHandle,
    name: &str,
    length: Option<Duration>,
    reason: Option<&str>,
) -> Result<u8, CommandError> {
    let pause = block_on(client.pause(name, length, reason))?;
    let end = local_and_relative(pause.until, &TimeZone::system());
    answer(format_args!("{name:?} is paused until {end}"))?;
    Ok(0)
}

pub fn resume(client: &ClientHandle, name: &str) -> Result<u8, CommandError> {
    let was_paused = block_on(client.resume(name))?;
    let news = if was_paused { "is no longer paused" } else { "was not paused" };
    answer(format_args!("{name:?} {news}"))?;
    Ok(0)
}

pub fn stop(client: &ClientHandle, name: &str) -> Result<u8, CommandError> {
    answer(match block_on(client.stop(name))? {
        true => format!("asked {name:?} to stop; its run will be told within 10s"),
        false => format!("{name:?} is not running"),
    })?;
    Ok(0)
}
