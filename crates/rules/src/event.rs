//! What a client tells its event callback.

use std::fmt;
use std::time::Duration;

use crate::error::Error;
use crate::history::RunResult;
use crate::reason::Reason;

/// What happened. More kinds may come.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum EventKind {
    /// A call began trying for the lock. A wait is one attempt.
    Attempt,
    /// The lock was taken; `elapsed` is how long that took.
    Acquired,
    /// The call was skipped, for `reason`; `elapsed` is how long it tried.
    Skipped,
    /// The lock was extended, by hand or in the background.
    Renewed,
    /// Exclusivity can no longer be vouched for; `error` says why.
    Lost,
    /// The lock was given back; `elapsed` is how long it was held.
    Released,
    /// A task began, for `occurrence`.
    TaskStarted,
    /// A task ended, with `result`; `elapsed` is how long it ran.
    TaskFinished,
    /// The store failed; see `error`.
    Error,
}

impl EventKind {
    /// The kind's name in every language: `attempt`, `task_started` and so on.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Attempt => "attempt",
            Self::Acquired => "acquired",
            Self::Skipped => "skipped",
            Self::Renewed => "renewed",
            Self::Lost => "lost",
            Self::Released => "released",
            Self::TaskStarted => "task_started",
            Self::TaskFinished => "task_finished",
            Self::Error => "error",
        }
    }
}

impl fmt::Display for EventKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

/// One step in a lock's life.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Event {
    /// What happened.
    pub kind: EventKind,
    /// The lock's name.
    pub name: String,
    /// Who has the lock: this client when acquired, the other when skipped.
    pub holder: Option<String>,
    /// Why the call was skipped.
    pub reason: Option<Reason>,
    /// How long the step took; see [`EventKind`].
    pub elapsed: Option<Duration>,
    /// The cause of a loss or failure.
    pub error: Option<Error>,
    /// The occurrence of a task that has one.
    pub occurrence: Option<String>,
    /// Which attempt at its occurrence the task is.
    pub attempt: Option<u32>,
    /// How the task ended.
    pub result: Option<RunResult>,
}

impl Event {
    #[doc(hidden)]
    pub fn new(kind: EventKind, name: &str) -> Self {
        let (holder, reason, elapsed, error, occurrence, attempt, result) = Default::default();
        let name = name.to_owned();
        Self { kind, name, holder, reason, elapsed, error, occurrence, attempt, result }
    }
}
