//! `tslock init`.

use tslock::binding::ClientHandle;

use crate::error::CommandError;
use crate::stdout::answer;
use crate::text::printable;

const NOTHING: &str = "this store needs no setting up";

pub fn create(client: &ClientHandle) -> Result<u8, CommandError> {
    let lines: Vec<_> = client.init()?.iter().map(|line| printable(line)).collect();
    answer(if lines.is_empty() { NOTHING.to_owned() } else { lines.join("\n") })?;
    Ok(0)
}

pub fn print(client: &ClientHandle) -> Result<u8, CommandError> {
    match client.init_script()? {
        Some(script) => answer(script.trim_end())?,
        // The output is for a pipe, so it stays empty.
        None => log::warn!("{NOTHING}"),
    }
    Ok(0)
}
