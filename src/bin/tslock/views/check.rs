//! `tslock check`.

use std::collections::HashSet;
use std::time::SystemTime;

use tslock::binding::{ClientHandle, block_on};
use tslock::{CheckOptions, Health};

use super::table::{Cell, answer_in_table};
use super::{cells, prometheus};
use crate::arguments::{CheckArguments, CheckedJobs};
use crate::error::CommandError;
use crate::stdout::{answer, answer_in_json};

const HEADINGS: [&str; 5] = ["NAME", "STATE", "LAST SUCCESS", "NEXT DUE", "LAST RUN"];

pub fn show(client: &ClientHandle, arguments: &CheckArguments) -> Result<u8, CommandError> {
    let jobs = read(client, &arguments.jobs)?;
    if arguments.json {
        answer_in_json(&jobs)?;
    } else if arguments.prometheus {
        answer(prometheus::metrics(client.env(), &jobs, SystemTime::now()))?;
    } else if !jobs.is_empty() {
        answer_in_table(HEADINGS, jobs.iter().map(row))?;
    }
    if jobs.is_empty() {
        let error = CommandError::new(1, format!("no job has a history in env {}", client.env()));
        return Err(error.with_hint("check the URL and --env; or the store has lost its data"));
    }
    Ok(u8::from(!jobs.iter().all(|job| job.state.is_healthy())))
}

pub fn read(client: &ClientHandle, jobs: &CheckedJobs) -> tslock::Result<Vec<Health>> {
    let options = jobs.late_after.into_iter().fold(CheckOptions::new(), CheckOptions::late_after);
    let options = jobs.max_age.into_iter().fold(options, CheckOptions::max_age);
    // Prometheus refuses a whole file that repeats a series.
    let mut seen = HashSet::new();
    let names: Vec<_> = jobs.names.iter().filter(|&name| seen.insert(name)).cloned().collect();
    let names = (!names.is_empty()).then_some(names.as_slice());
    block_on(client.check(names, &options))
}

fn row(job: &Health) -> [Cell; 5] {
    [
        Cell::plain(&job.name),
        cells::state(job.state),
        cells::time(job.last_success_at),
        cells::time(job.next_due_at),
        job.error
            .as_deref()
            .map_or_else(|| cells::last_run(job.last_run.as_ref()), cells::unreadable),
    ]
}
