//! `tslock status`.

use std::time::SystemTime;

use jiff::Timestamp;
use serde::Serialize;
use tslock::Status;
use tslock::binding::{ClientHandle, block_on};

use crate::error::CommandError;
use crate::stdout::{answer, answer_in_json};
use crate::text::{printable, rounded};

/// What `--json` prints. Scripts rely on it, so fields may only be added.
#[derive(Serialize)]
struct Report<'a> {
    name: &'a str,
    held: bool,
    holder: Option<&'a str>,
    acquired_at: Option<String>,
    expires_at: Option<String>,
    slots_held: u32,
}

pub fn show(client: &ClientHandle, name: &str, json: bool) -> Result<u8, CommandError> {
    let status = block_on(client.status(name))?;
    let status = status.as_ref();
    if json {
        answer_in_json(&Report {
            name,
            held: status.is_some(),
            holder: status.map(|status| status.holder.as_str()),
            acquired_at: status.and_then(|status| in_utc(status.acquired_at?, 3)),
            expires_at: status.and_then(|status| in_utc(status.expires_at?, 3)),
            slots_held: status.map_or(0, |status| status.slots_held),
        })?;
    } else {
        answer(status.map_or_else(|| format!("{name:?} is free"), describe))?;
    }
    Ok(u8::from(status.is_none()))
}

fn describe(status: &Status) -> String {
    let line = |label, time: Option<SystemTime>| {
        let time = time?;
        let distance = match time.elapsed() {
            Ok(past) => format!("{} ago", rounded(past)),
            Err(future) => format!("in {}", rounded(future.duration())),
        };
        Some(format!("\n  {label} {} ({distance})", in_utc(time, 0)?))
    };
    let others = match status.slots_held {
        ..=1 => String::new(),
        slots => format!(", in the lowest of {slots} held slots"),
    };
    format!(
        "{:?} is held by {}{others}{}{}",
        status.name,
        printable(&status.holder),
        line("since", status.acquired_at).unwrap_or_default(),
        line("until", status.expires_at).unwrap_or_default(),
    )
}

fn in_utc(time: SystemTime, decimals: usize) -> Option<String> {
    Timestamp::try_from(time).ok().map(|time| format!("{time:.decimals$}"))
}
