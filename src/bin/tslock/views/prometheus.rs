//! `check`'s answer in Prometheus's text format. Alert rules rely on it, so metrics may only be added.

use std::time::{SystemTime, UNIX_EPOCH};

use tslock::{Health, JobState, RunResult};

const STATES: [JobState; 6] = {
    use JobState::*;
    [Ok, Running, Failed, Overdue, Paused, Unknown]
};

struct Metric {
    name: &'static str,
    help: &'static str,
    /// `None` leaves the job out.
    value: fn(&Health) -> Option<f64>,
}

const METRICS: [Metric; 6] = [
    Metric {
        name: "tslock_job_last_success_timestamp_seconds",
        help: "When the job last succeeded.",
        value: |job| job.last_success_at.map(unix_time),
    },
    Metric {
        name: "tslock_job_next_due_timestamp_seconds",
        help: "The first due time of the job's schedule that has had no run.",
        value: |job| job.next_due_at.map(unix_time),
    },
    Metric {
        name: "tslock_job_running_since_timestamp_seconds",
        help: "When the run that is going on started.",
        value: |job| {
            let run = job.last_run.as_ref()?;
            (run.result == RunResult::Running).then(|| unix_time(run.started_at))
        },
    },
    Metric {
        name: "tslock_job_last_duration_seconds",
        help: "How long the latest run took, if it has finished.",
        value: |job| {
            let run = job.last_run.as_ref()?;
            Some(run.finished_at?.duration_since(run.started_at).ok()?.as_secs_f64())
        },
    },
    Metric {
        name: "tslock_job_consecutive_failures",
        help: "How many runs in a row have failed, crashed or lost their lock.",
        value: |job| Some(job.consecutive_failures.into()),
    },
    Metric {
        name: "tslock_job_missed_total",
        help: "How many due times had no run by the time that the next one came.",
        value: |job| Some(job.missed_total as f64),
    },
];

pub fn metrics(env: &str, jobs: &[Health], now: SystemTime) -> String {
    // Not `job`, which is Prometheus's own label for what it scraped.
    let labels = |job: &Health| format!("env={},name={}", quoted(env), quoted(&job.name));

    let mut lines = vec![
        heading("tslock_check_timestamp_seconds", "When these metrics were read from the store."),
        format!("tslock_check_timestamp_seconds{{env={}}} {}", quoted(env), unix_time(now)),
        up(env, true),
        heading("tslock_job_state", "1 for the state that the job is in, and 0 for the others."),
    ];
    for job in jobs {
        lines.extend(STATES.map(|state| {
            let (name, value) = (state.as_str(), u8::from(state == job.state));
            format!("tslock_job_state{{{},state=\"{name}\"}} {value}", labels(job))
        }));
    }
    for Metric { name, help, value } in METRICS {
        lines.push(heading(name, help));
        let sample = |job| Some(format!("{name}{{{}}} {}", labels(job), value(job)?));
        lines.extend(jobs.iter().filter_map(sample));
    }
    lines.join("\n")
}

/// All that can be said while the store is failing.
pub fn up(env: &str, is_up: bool) -> String {
    let heading = heading("tslock_up", "1 if the store could be read, and 0 if not.");
    format!("{heading}\ntslock_up{{env={}}} {}", quoted(env), u8::from(is_up))
}

fn heading(name: &str, help: &str) -> String {
    let kind = if name.ends_with("_total") { "counter" } else { "gauge" };
    format!("# HELP {name} {help}\n# TYPE {name} {kind}")
}

fn unix_time(time: SystemTime) -> f64 {
    time.duration_since(UNIX_EPOCH).unwrap_or_default().as_millis() as f64 / 1000.0
}

fn quoted(label: &str) -> String {
    let escape = |c: char| match c {
        '\\' | '"' => format!("\\{c}"),
        // The format has no escape for these. Only a foreign record's name can hold one.
        _ if c.is_control() => format!("\\{}", c.escape_default()),
        _ => c.to_string(),
    };
    format!("\"{}\"", label.chars().map(escape).collect::<String>())
}
