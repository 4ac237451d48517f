//! How the views show results and times.

use std::time::SystemTime;

use clap::builder::styling::{AnsiColor, Style};
use tslock::{Run, RunResult};

use super::table::Cell;
use crate::stderr::HINT;

pub const GOOD: Style = AnsiColor::Green.on_default();
pub const BAD: Style = AnsiColor::Red.on_default().bold();
pub const ACTIVE: Style = AnsiColor::Cyan.on_default();
pub const DOUBTFUL: Style = AnsiColor::Yellow.on_default().bold();

/// Each has a mark of its own, so that a strip can be read without colour.
fn look(result: RunResult) -> (&'static str, Style) {
    match result {
        RunResult::Succeeded => ("✓", GOOD),
        RunResult::Running => ("●", ACTIVE),
        RunResult::Failed => ("✗", BAD),
        RunResult::Crashed => ("!", BAD),
        _ => ("?", DOUBTFUL),
    }
}

pub fn result(result: RunResult) -> Cell {
    let (mark, style) = look(result);
    Cell::styled(format!("{mark} {}", result.as_str()), style)
}

/// Reads from left to right in time, like a chart.
pub fn strip(newest_first: &[RunResult]) -> Cell {
    let marks = newest_first.iter().rev().map(|&result| look(result));
    let marks = marks.map(|(mark, style)| Cell::styled(mark, style));
    Cell::or_dash((!newest_first.is_empty()).then(|| marks.collect()))
}

/// Such as "failed 3 min ago on web-1". The time is that of the run's end, if that is known.
pub fn last_run(run: Option<&Run>) -> Cell {
    Cell::or_dash(run.map(|run| {
        let when = match (run.result, run.started_at.elapsed()) {
            (RunResult::Running, elapsed) => {
                format!("for {}", roughly(elapsed.unwrap_or_default().as_secs()))
            }
            _ => relative(run.finished_at.unwrap_or(run.started_at)),
        };
        let result = Cell::styled(run.result.as_str(), look(run.result).1);
        [result, Cell::plain(format!(" {when} on {}", run.holder))].into_iter().collect()
    }))
}

/// Why a record can't be read. It belongs in the last column, where its length moves nothing.
pub fn unreadable(error: &str) -> Cell {
    Cell::styled(error.replace(HINT, "; "), BAD)
}

pub fn time(time: Option<SystemTime>) -> Cell {
    Cell::or_dash(time.map(|time| Cell::plain(relative(time))))
}

fn relative(time: SystemTime) -> String {
    match time.elapsed() {
        Ok(past) => format!("{} ago", roughly(past.as_secs())),
        Err(future) => format!("in {}", roughly(future.duration().as_secs())),
    }
}

/// Hours go on to two days, which tells last night's run from the one before.
fn roughly(seconds: u64) -> String {
    match seconds {
        ..120 => format!("{seconds} s"),
        120..7_200 => format!("{} min", seconds / 60),
        7_200..172_800 => format!("{} h", seconds / 3_600),
        _ => format!("{} days", seconds / 86_400),
    }
}
