//! How the views show results and times.

use std::time::SystemTime;

use clap::builder::styling::{AnsiColor, Style};
use jiff::Timestamp;
use jiff::tz::TimeZone;
use tslock::{JobState, Run, RunResult};

use super::table::Cell;
use crate::stderr::HINT;
use crate::text::rounded;

const GOOD: Style = AnsiColor::Green.on_default();
pub const BAD: Style = AnsiColor::Red.on_default().bold();
pub const ACTIVE: Style = AnsiColor::Cyan.on_default();
const DOUBTFUL: Style = AnsiColor::Yellow.on_default().bold();

/// Each has a mark of its own, so that a strip can be read without colour. A later release's
/// result has none.
fn look(result: RunResult) -> (Option<&'static str>, Style) {
    match result {
        RunResult::Succeeded => (Some("✓"), GOOD),
        RunResult::Running => (Some("●"), ACTIVE),
        RunResult::Failed => (Some("✗"), BAD),
        RunResult::Crashed => (Some("!"), BAD),
        RunResult::Lost => (Some("?"), DOUBTFUL),
        RunResult::Missed => (Some("○"), DOUBTFUL),
        RunResult::Paused => (Some("‖"), ACTIVE),
        _ => (None, DOUBTFUL),
    }
}

pub fn result(result: RunResult) -> Cell {
    let (mark, style) = look(result);
    Cell::styled(format!("{} {result}", mark.unwrap_or(" ")), style)
}

pub fn state(state: JobState) -> Cell {
    let style = match state {
        JobState::Ok => GOOD,
        JobState::Running | JobState::Paused => ACTIVE,
        JobState::Failed => BAD,
        _ => DOUBTFUL,
    };
    Cell::styled(state.as_str(), style)
}

/// Reads from left to right in time, like a chart.
pub fn strip(newest_first: &[RunResult]) -> Cell {
    let marks = newest_first.iter().rev().map(|&result| match look(result) {
        (Some(mark), style) => Cell::styled(mark, style),
        (None, style) => Cell::styled(format!("[{result}]"), style),
    });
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

/// How long a run took, or has taken so far.
pub fn took(run: &Run) -> Cell {
    let took = match run.result {
        RunResult::Running => run.started_at.elapsed().ok(),
        _ => run.finished_at.and_then(|end| end.duration_since(run.started_at).ok()),
    };
    Cell::or_dash(took.map(rounded).map(Cell::plain))
}

/// Such as "Tue 2026-03-03 03:00 CET". It has seconds only where they matter to a schedule.
pub fn local_time(time: SystemTime, zone: &TimeZone) -> String {
    let time = Timestamp::try_from(time).unwrap_or(Timestamp::MAX).to_zoned_datetime(zone.clone());
    let has_seconds = time.second() != 0 && time.subsec_nanosecond() == 0;
    time.strftime(if has_seconds { "%a %F %T %Z" } else { "%a %F %R %Z" }).to_string()
}

/// Such as "Wed 2026-03-04 03:00 CET (in 17 h)".
pub fn local_and_relative(time: SystemTime, zone: &TimeZone) -> String {
    format!("{} ({})", local_time(time, zone), relative(time))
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
