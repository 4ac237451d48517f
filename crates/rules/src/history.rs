//! What `history`, `list` and `check` report. Each serializes with its times in RFC 3339.

use std::fmt;
use std::time::{Duration, SystemTime};

use serde::{Serialize, Serializer};

use crate::time;

/// One run of a task.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Run {
    /// Its `once` key, or its due time or tick as in `2026-03-03T08:00:00Z`.
    pub occurrence: Option<String>,
    /// Which attempt at the occurrence it was, counted from 1.
    pub attempt: u32,
    /// Who ran it.
    pub holder: String,
    /// By the holder's clock.
    #[serde(serialize_with = "time::serialize")]
    pub started_at: SystemTime,
    /// `None` while it runs, and after a crash.
    #[serde(serialize_with = "time::serialize")]
    pub finished_at: Option<SystemTime>,
    /// How it ended.
    pub result: RunResult,
    /// The exit status or the error's type. Never the error's message, which may hold secrets.
    pub detail: Option<String>,
}

/// How a run ended, or why a due time had none. More results may come.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum RunResult {
    /// It still has its lock.
    Running,
    /// Its task returned.
    Succeeded,
    /// Its task failed or was cancelled.
    Failed,
    /// It lost its lock before it ended, so another run may have overlapped it.
    Lost,
    /// Its lock ended with no result recorded.
    Crashed,
    /// A due time that had no run.
    Missed,
    /// A due time that had no run because the job was paused.
    Paused,
    /// A result that a later release stored.
    Other(Word),
}

/// A result's name that this release doesn't know, cut to 30 bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Word(u8, [u8; 30]);

impl RunResult {
    /// The result's name in every language, such as `succeeded`.
    pub fn as_str(&self) -> &str {
        match self {
            Self::Running => "running",
            Self::Succeeded => "succeeded",
            Self::Failed => "failed",
            Self::Lost => "lost",
            Self::Crashed => "crashed",
            Self::Missed => "missed",
            Self::Paused => "paused",
            Self::Other(Word(length, bytes)) => {
                str::from_utf8(&bytes[..usize::from(*length)]).unwrap_or_default()
            }
        }
    }

    pub(crate) fn from_word(word: &str) -> Self {
        let known = [Self::Running, Self::Succeeded, Self::Failed, Self::Lost, Self::Crashed];
        known.into_iter().find(|it| it.as_str() == word).unwrap_or_else(|| {
            let (mut bytes, length) = ([0; 30], word.floor_char_boundary(30));
            bytes[..length].copy_from_slice(&word.as_bytes()[..length]);
            Self::Other(Word(length as u8, bytes))
        })
    }

    pub(crate) fn is_failure(self) -> bool {
        matches!(self, Self::Failed | Self::Lost | Self::Crashed)
    }

    /// How many runs in a row have failed, if this one follows `so_far` that did.
    pub(crate) fn count_failures(self, so_far: u32) -> u32 {
        if self == Self::Succeeded { 0 } else { so_far.saturating_add(self.is_failure().into()) }
    }
}

impl Serialize for RunResult {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.as_str())
    }
}

/// A held lock, or a job with a history.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Listing {
    /// The lock's name.
    pub name: String,
    /// Whether it is held now.
    pub held: bool,
    /// Who holds it, or its lowest slot that is held.
    pub holder: Option<String>,
    /// When it was taken, if what is stored says.
    #[serde(serialize_with = "time::serialize")]
    pub acquired_at: Option<SystemTime>,
    /// When it ends unless it is extended, if the store tells.
    #[serde(serialize_with = "time::serialize")]
    pub expires_at: Option<SystemTime>,
    /// How many of its slots are held.
    pub slots_held: u32,
    /// Its latest run.
    pub last_run: Option<Run>,
    /// The results of its recent runs, and its missed and paused due times, newest first.
    pub recent: Vec<RunResult>,
    /// What is wrong with its lock or its history, if one of them can't be read.
    pub error: Option<String>,
}

/// Whether a job is getting done.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Health {
    /// The job's name.
    pub name: String,
    /// The verdict.
    pub state: JobState,
    /// Its latest run.
    pub last_run: Option<Run>,
    /// When a run last succeeded.
    #[serde(serialize_with = "time::serialize")]
    pub last_success_at: Option<SystemTime>,
    /// The first due time of its `schedule` that has had no run.
    #[serde(serialize_with = "time::serialize")]
    pub next_due_at: Option<SystemTime>,
    /// How many runs in a row have failed, crashed or lost their lock.
    pub consecutive_failures: u32,
    /// How many due times have had no run by the time that the next one came.
    pub missed_total: u64,
    /// What is wrong with its history, if that can't be read.
    pub error: Option<String>,
}

impl Listing {
    #[doc(hidden)]
    pub fn named(name: String) -> Self {
        Self { name, ..Self::default() }
    }
}

impl Health {
    #[doc(hidden)]
    pub fn unknown(name: String, error: Option<String>) -> Self {
        Self { name, error, ..Self::default() }
    }
}

/// What `check` makes of a job. More states may come.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum JobState {
    /// Its latest run succeeded, and none is missing.
    Ok,
    /// Its latest run is under way, and none is missing.
    Running,
    /// No run has succeeded since one failed, was lost or crashed, or a `once` key is left undone.
    Failed,
    /// A due time has passed with no run, or its last success is too old.
    Overdue,
    /// An operator has paused it.
    Paused,
    /// It has no history, or one that can't be read.
    #[default]
    Unknown,
}

impl JobState {
    /// The state's name in every language, such as `overdue`.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Ok => "ok",
            Self::Running => "running",
            Self::Failed => "failed",
            Self::Overdue => "overdue",
            Self::Paused => "paused",
            Self::Unknown => "unknown",
        }
    }

    /// Whether there is no cause for alarm.
    pub fn is_healthy(self) -> bool {
        matches!(self, Self::Ok | Self::Running | Self::Paused)
    }
}

/// When `check` calls a job overdue.
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub struct CheckOptions {
    #[doc(hidden)]
    pub late_after: Duration,
    #[doc(hidden)]
    pub max_age: Option<Duration>,
}

impl CheckOptions {
    /// The defaults: 5 minutes late, and no limit on the age.
    pub fn new() -> Self {
        Self { late_after: Duration::from_secs(5 * 60), max_age: None }
    }

    /// How long after a due time of its `schedule` a job that has not started is overdue.
    pub fn late_after(self, late_after: Duration) -> Self {
        Self { late_after, ..self }
    }

    /// A job whose last success is older than this is overdue, whether or not it has a `schedule`.
    pub fn max_age(self, max_age: Duration) -> Self {
        Self { max_age: Some(max_age), ..self }
    }
}

impl Default for CheckOptions {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Display for RunResult {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

impl fmt::Display for JobState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}
