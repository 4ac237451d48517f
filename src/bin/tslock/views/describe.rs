//! `tslock describe`.

use clap::builder::styling::Style;
use jiff::Timestamp;
use jiff::tz::TimeZone;
use tslock::binding::{ClientHandle, block_on};
use tslock::{Description, DueState, JobState, Pause, Run, RunResult};

use super::cells::{self, ACTIVE, BAD};
use super::table::{Cell, answer_in_colour, columns, table};
use crate::error::CommandError;
use crate::stdout::answer_in_json;

const HEADINGS: [&str; 6] = ["DUE", "RESULT", "TOOK", "HOLDER", "ATTEMPT", "DETAIL"];
/// The JSON has them all.
const MOST_KEYS: usize = 10;

pub fn show(
    client: &ClientHandle,
    name: &str,
    once: Option<&str>,
    json: bool,
) -> Result<u8, CommandError> {
    let job = block_on(client.describe(name, once))?;
    if json {
        answer_in_json(&job)?;
    } else {
        let zone = job.timezone.as_deref().and_then(|name| TimeZone::get(name).ok());
        let zone = zone.unwrap_or_else(TimeZone::system);
        let mut page = columns(summary(&job, client.env(), &zone));
        if !job.due.is_empty() {
            let runs = block_on(client.history(name))?;
            page += "\n\n";
            page += &table(HEADINGS, job.due.iter().map(|due| row(due, &runs, &zone)));
        }
        answer_in_colour(&page)?;
    }
    Ok(match once {
        Some(_) => u8::from(job.key_state != Some(RunResult::Succeeded)),
        None => u8::from(job.state == JobState::Unknown),
    })
}

/// A line for each thing that there is to say.
fn summary(job: &Description, env: &str, zone: &TimeZone) -> impl Iterator<Item = [Cell; 2]> {
    let verdict = match job.state {
        JobState::Unknown => format!(": it has no history in env {env}; see `tslock list`"),
        JobState::Overdue => ": a due time has passed, and no run has started".to_owned(),
        _ => String::new(),
    };
    let schedule = match (&job.schedule, &job.timezone) {
        (Some(expression), Some(zone)) => Some(format!("{expression} in {zone}")),
        (None, Some(zone)) => Some(format!("set by its scheduler, in {zone}")),
        (expression, None) => expression.clone(),
    };
    let next_due = job.next_due_at.map(|time| cells::local_and_relative(time, zone));
    let lines = [
        ("Job", Some(Cell::plain(&job.name))),
        ("State", Some([cells::state(job.state), Cell::plain(verdict)].into_iter().collect())),
        ("Key", job.key.as_deref().map(|it| key(it, job.key_state))),
        ("Paused", job.pause.as_ref().map(|it| pause(it, zone))),
        ("Held by", job.holder.as_ref().map(|holder| Cell::styled(holder, ACTIVE))),
        ("Last run", job.last_run.as_ref().map(last_run)),
        ("Schedule", schedule.map(Cell::plain)),
        ("Next due", next_due.map(Cell::plain)),
        ("Keys not done", unfinished(&job.unfinished_keys)),
    ];
    let line = |(label, cell)| Some([Cell::styled(label, Style::new().bold()), cell?]);
    lines.into_iter().filter_map(line)
}

fn key(key: &str, state: Option<RunResult>) -> Cell {
    let state = state.map_or_else(|| Cell::plain("never started"), cells::result);
    [Cell::plain(format!("{key}: ")), state].into_iter().collect()
}

fn pause(Pause { until, reason, holder, .. }: &Pause, zone: &TimeZone) -> Cell {
    let reason = reason.as_ref().map(|reason| format!(": {reason}")).unwrap_or_default();
    Cell::plain(format!("until {}, by {holder}{reason}", cells::local_and_relative(*until, zone)))
}

fn last_run(run: &Run) -> Cell {
    let detail = run.detail.as_ref().map(|detail| Cell::plain(format!(" ({detail})")));
    [cells::last_run(Some(run))].into_iter().chain(detail).collect()
}

fn unfinished(keys: &[String]) -> Option<Cell> {
    let (shown, rest) = keys.split_at(keys.len().min(MOST_KEYS));
    let more = if rest.is_empty() { String::new() } else { format!(" and {} more", rest.len()) };
    (!keys.is_empty()).then(|| Cell::styled(shown.join(", ") + &more, BAD))
}

/// A due time, with its latest run if the history still has that.
fn row(due: &DueState, runs: &[Run], zone: &TimeZone) -> [Cell; 6] {
    let at = Timestamp::try_from(due.at).ok();
    let due_time = |run: &Run| run.occurrence.as_ref()?.parse::<Timestamp>().ok();
    let run = runs.iter().find(|run| due_time(run).is_some_and(|it| Some(it) == at));
    [
        Cell::plain(cells::local_time(due.at, zone)),
        cells::result(due.state),
        Cell::or_dash(run.map(cells::took)),
        Cell::or_dash(run.map(|run| Cell::plain(&run.holder))),
        Cell::or_dash(run.map(|run| Cell::plain(run.attempt.to_string()))),
        Cell::or_dash(run.and_then(|run| run.detail.as_ref()).map(Cell::plain)),
    ]
}
