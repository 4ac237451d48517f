//! The subcommands that delete from the store: `unlock`, `forget` and `prune`.

use tslock::binding::{ClientHandle, block_on};

use crate::error::CommandError;
use crate::stdout::answer;

pub fn unlock(client: &ClientHandle, name: &str) -> Result<u8, CommandError> {
    let cleared = block_on(client.force_unlock(name))?;
    let lock = if cleared.was_held { "is now free" } else { "was already free" };
    let tick =
        if cleared.had_tick { "; cleared its last tick, which can now run again" } else { "" };
    answer(format_args!("{name:?} {lock}{tick}"))?;
    Ok(0)
}

pub fn forget(client: &ClientHandle, name: &str, once: Option<&str>) -> Result<u8, CommandError> {
    let was_recorded = block_on(client.forget(name, once))?;
    let what = match once {
        Some(key) => format!("the key {key:?} of {name:?}"),
        None => format!("{name:?}"),
    };
    answer(format_args!("{} {what}", if was_recorded { "forgot" } else { "found no record of" }))?;
    Ok(0)
}

pub fn prune(client: &ClientHandle) -> Result<u8, CommandError> {
    let count = block_on(client.prune())?;
    answer(format_args!("deleted {count} expired record{}", if count == 1 { "" } else { "s" }))?;
    Ok(0)
}
