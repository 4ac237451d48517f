//! `tslock list`.

use tslock::Listing;
use tslock::binding::{ClientHandle, block_on, quoted};

use super::cells::{self, ACTIVE};
use super::table::{Cell, answer_in_table};
use crate::error::CommandError;
use crate::stderr::notice;
use crate::stdout::answer_in_json;

const HEADINGS: [&str; 6] = ["NAME", "HELD BY", "TAKEN", "EXPIRES", "LAST RUN", "RECENT"];

pub fn show(client: &ClientHandle, prefix: &str, json: bool) -> Result<u8, CommandError> {
    let listings = block_on(client.list(prefix))?;
    if json {
        answer_in_json(&listings)?;
    } else if listings.is_empty() {
        let matching = match prefix {
            "" => String::new(),
            _ => format!(" starting with {}", quoted(prefix)),
        };
        notice(format_args!("found no locks or jobs{matching} in env {}", client.env()));
    } else {
        answer_in_table(HEADINGS, listings.iter().map(row))?;
    }
    if !client.lists_plain_locks() {
        notice(
            "this store can't list its keys, so plain locks, which keep no history, are left out",
        );
    }
    Ok(0)
}

fn row(listing: &Listing) -> [Cell; 6] {
    let holder = listing.holder.as_ref().map(|holder| match listing.slots_held {
        ..=1 => Cell::styled(holder, ACTIVE),
        slots => Cell::styled(format!("{holder} and {} more", slots - 1), ACTIVE),
    });
    [
        Cell::plain(&listing.name),
        Cell::or_dash(holder),
        cells::time(listing.acquired_at),
        cells::time(listing.expires_at),
        cells::last_run(listing.last_run.as_ref()),
        listing.error.as_deref().map_or_else(|| cells::strip(&listing.recent), cells::unreadable),
    ]
}
