//! What `describe` reports. It serializes with its times in RFC 3339.

use std::time::SystemTime;

use serde::Serialize;

use crate::history::{JobState, Run, RunResult};
use crate::time;

/// All that says why a job did or didn't run.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Description {
    /// The job's name.
    pub name: String,
    /// What `check` makes of it.
    pub state: JobState,
    /// Its stored schedule. A job whose scheduler gives its own due times has none.
    pub schedule: Option<String>,
    /// The zone of its due times.
    pub timezone: Option<String>,
    /// The coming due time, or the first one after its pause.
    #[serde(serialize_with = "time::serialize")]
    pub next_due_at: Option<SystemTime>,
    /// The pause that is in force.
    pub pause: Option<Pause>,
    /// Who holds its lock.
    pub holder: Option<String>,
    /// Its latest run.
    pub last_run: Option<Run>,
    /// Its last 20 due times, newest first.
    pub due: Vec<DueState>,
    /// Its `once` keys that have failed or crashed, and are not done.
    pub unfinished_keys: Vec<String>,
    /// The `once` key that was asked about.
    pub key: Option<String>,
    /// What became of that key, unless it was never started.
    pub key_state: Option<RunResult>,
}

/// A pause that is in force.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Pause {
    /// When it ends.
    #[serde(serialize_with = "time::serialize")]
    pub until: SystemTime,
    /// The reason that was given.
    pub reason: Option<String>,
    /// Who paused the job.
    pub holder: String,
}

/// What became of one due time.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct DueState {
    /// The due time.
    #[serde(serialize_with = "time::serialize")]
    pub at: SystemTime,
    /// `Succeeded`, `Failed`, `Crashed`, `Running`, `Missed` or `Paused`.
    pub state: RunResult,
}
