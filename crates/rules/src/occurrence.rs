//! Which piece of work a call is for.

use std::time::Duration;

use jiff::tz::TimeZone;

use crate::schedule::{Due, Schedule};
use crate::tick::Tick;
use crate::time::{self, DueTime};

const USUALLY_KEPT_FOR: Duration = Duration::from_secs(30 * 24 * 60 * 60);

#[derive(Clone)]
pub enum Occurrence {
    /// Each call is its own, and only the history is kept.
    Any,
    Tick(Tick),
    Due(Box<Timing>),
    Once(String),
}

/// A due time, and how the call came by it.
#[derive(Clone)]
pub struct Timing {
    pub due: Due,
    pub zone: TimeZone,
    pub schedule: Option<Schedule>,
    pub source: Source,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    /// The caller's clock, read by its `schedule`.
    Clock,
    /// A scheduler, which gave `due` and `next_due`.
    Scheduler,
    /// A person, or `catch_up`. Such a call says nothing of what the job's schedule is now.
    Hand,
}

impl Occurrence {
    /// What the task sees as `lock.occurrence`.
    pub fn label(&self) -> Option<String> {
        match self {
            Self::Any => None,
            Self::Tick(tick) => Some(time::label(tick.reading.as_secs() * 1000)),
            Self::Due(timing) => Some(time::label(timing.due.at)),
            Self::Once(key) => Some(key.clone()),
        }
    }

    /// What the task sees as `lock.due`.
    pub fn due_time(&self) -> Option<DueTime> {
        let Self::Due(timing) = self else { return None };
        Some(DueTime::new(timing.due.at, &timing.zone))
    }

    /// The time until the next one.
    pub fn gap(&self) -> Duration {
        match self {
            Self::Tick(tick) => tick.period,
            Self::Due(timing) => timing.due.gap(),
            Self::Any | Self::Once(_) => Duration::ZERO,
        }
    }

    /// How long runs are remembered with no `keep_for`.
    pub fn usually_kept_for(&self) -> Duration {
        USUALLY_KEPT_FOR.max(self.gap() * 3)
    }
}
