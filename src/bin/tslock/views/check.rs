//! `tslock check`.

use std::collections::HashSet;
use std::time::SystemTime;

use tslock::binding::{ClientHandle, Io, block_on};
use tslock::{CheckOptions, Health, JobState};

use super::cells::{self, ACTIVE, BAD, DOUBTFUL, GOOD};
use super::prometheus;
use super::table::{Cell, answer_in_table};
use crate::arguments::CheckArguments;
use crate::error::CommandError;
use crate::stderr::notice;
use crate::stdout::{answer, answer_in_json};

const HEADINGS: [&str; 5] = ["NAME", "STATE", "LAST SUCCESS", "NEXT DUE", "LAST RUN"];

pub fn show(client: &ClientHandle, arguments: &CheckArguments) -> Result<u8, CommandError> {
    let options =
        arguments.late_after.into_iter().fold(CheckOptions::new(), CheckOptions::late_after);
    let options = arguments.max_age.into_iter().fold(options, CheckOptions::max_age);
    // Prometheus refuses a whole file that repeats a series.
    let mut seen = HashSet::new();
    let names: Vec<_> = arguments.names.iter().filter(|&name| seen.insert(name)).cloned().collect();
    let names = (!names.is_empty()).then_some(names.as_slice());

    let jobs = block_on(client.check(Io::Blocking, names, &options))?;
    if arguments.json {
        answer_in_json(&jobs)?;
    } else if arguments.prometheus {
        answer(prometheus::metrics(client.env(), &jobs, SystemTime::now()))?;
    } else if jobs.is_empty() {
        notice(format_args!("no job has a history in env {}", client.env()));
    } else {
        answer_in_table(HEADINGS, jobs.iter().map(row))?;
    }
    Ok(u8::from(!jobs.iter().all(|job| job.state.is_healthy())))
}

fn row(job: &Health) -> [Cell; 5] {
    let style = match job.state {
        JobState::Ok => GOOD,
        JobState::Running => ACTIVE,
        JobState::Failed => BAD,
        _ => DOUBTFUL,
    };
    [
        Cell::plain(&job.name),
        Cell::styled(job.state.as_str(), style),
        cells::time(job.last_success_at),
        cells::time(job.next_due_at),
        job.error
            .as_deref()
            .map_or_else(|| cells::last_run(job.last_run.as_ref()), cells::unreadable),
    ]
}
