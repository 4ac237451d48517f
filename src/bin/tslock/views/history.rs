//! `tslock history`.

use tslock::Run;
use tslock::binding::{ClientHandle, block_on};

use super::cells;
use super::table::{Cell, answer_in_table};
use crate::error::CommandError;
use crate::stderr::{HINT, notice};
use crate::stdout::answer_in_json;

const HEADINGS: [&str; 7] =
    ["STARTED", "RESULT", "TOOK", "HOLDER", "OCCURRENCE", "ATTEMPT", "DETAIL"];

pub fn show(client: &ClientHandle, name: &str, json: bool) -> Result<u8, CommandError> {
    let runs = block_on(client.history(name))?;
    if json {
        answer_in_json(&runs)?;
    } else if runs.is_empty() {
        notice(format_args!(
            "{name:?} has no history in env {}{HINT}runs are kept with --schedule, --once, --tick \
             or --keep-for",
            client.env()
        ));
    } else {
        answer_in_table(HEADINGS, runs.iter().map(row))?;
    }
    Ok(0)
}

fn row(run: &Run) -> [Cell; 7] {
    [
        cells::time(Some(run.started_at)),
        cells::result(run.result),
        cells::took(run),
        Cell::plain(&run.holder),
        Cell::or_dash(run.occurrence.as_ref().map(Cell::plain)),
        Cell::plain(run.attempt.to_string()),
        Cell::or_dash(run.detail.as_ref().map(Cell::plain)),
    ]
}
