//! Why a call was skipped.

use std::fmt;

/// Why a task was skipped or a lock refused. More reasons may come.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Reason {
    /// Someone else has the lock.
    Held,
    /// This occurrence is running elsewhere.
    Running,
    /// This occurrence has succeeded. A tick whose result isn't known counts as done.
    Done,
    /// Every allowed attempt at this occurrence has failed or crashed, or an operator stopped it.
    Exhausted,
    /// The next due time came before this one could be started.
    Missed,
    /// An operator has paused the job.
    Paused,
}

impl Reason {
    /// The reason's name in every language, such as `held`.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Held => "held",
            Self::Running => "running",
            Self::Done => "done",
            Self::Exhausted => "exhausted",
            Self::Missed => "missed",
            Self::Paused => "paused",
        }
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}
