//! Which piece of work a call is for.

use std::time::{Duration, SystemTime};

use jiff::Timestamp;

use super::schedule::{Due, Schedule};
use super::tick::Tick;
use crate::error::Result;
use crate::options::Options;

/// This long after the next due time, a call that is still waiting is for that one instead.
const MOVES_ON_AFTER: Duration = Duration::from_secs(5 * 60);
const USUALLY_KEPT_FOR: Duration = Duration::from_secs(30 * 24 * 60 * 60);

#[derive(Clone)]
pub enum Occurrence {
    /// Each call is its own, and only the history is kept.
    Any,
    Tick(Tick),
    Due(Box<Schedule>, Due),
    Once(String),
}

impl Occurrence {
    /// `None` for a plain lock.
    pub fn of(options: &Options, now: impl FnOnce() -> SystemTime) -> Result<Option<Self>> {
        Ok(Some(if let Some(expression) = &options.schedule {
            let schedule = Schedule::parse(expression, options.timezone.as_deref())?;
            // A run by hand just before a due time must not use that one up.
            let find = if options.again == Some(true) { Schedule::latest } else { Schedule::meant };
            let due = find(&schedule, now())?;
            Self::Due(schedule.into(), due)
        } else if let Some(key) = &options.once {
            Self::Once(key.clone())
        } else if let Some(period) = options.tick {
            Self::Tick(Tick::new(now(), period))
        } else if options.keep_for.is_some() {
            Self::Any
        } else {
            return Ok(None);
        }))
    }

    /// Missed due times are not made up, and what became of old ones is not remembered for ever.
    pub fn move_on(&mut self, now: SystemTime) -> Result<()> {
        if let Self::Due(schedule, due) = self
            && unix_millis(now) > due.next + MOVES_ON_AFTER.as_millis() as u64
        {
            *due = schedule.latest(now)?;
        }
        Ok(())
    }

    /// What the task sees as `lock.occurrence`.
    pub fn label(&self) -> Option<String> {
        match self {
            Self::Any => None,
            Self::Tick(tick) => Some(time_label(tick.reading.as_millis() as u64)),
            Self::Due(_, due) => Some(time_label(due.at)),
            Self::Once(key) => Some(key.clone()),
        }
    }

    /// The time until the next one.
    pub fn gap(&self) -> Duration {
        match self {
            Self::Tick(tick) => tick.period,
            Self::Due(_, due) => due.gap(),
            Self::Any | Self::Once(_) => Duration::ZERO,
        }
    }

    /// How long runs are remembered with no `keep_for`.
    pub fn usually_kept_for(&self) -> Duration {
        USUALLY_KEPT_FOR.max(self.gap() * 3)
    }

    /// How often it may be started with no `attempts`.
    pub fn usual_attempts(&self) -> u32 {
        if matches!(self, Self::Once(_)) { u32::MAX } else { 1 }
    }
}

pub fn unix_millis(time: SystemTime) -> u64 {
    time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_millis() as u64
}

/// A stored time. One that no calendar could show becomes 1970.
pub fn from_unix_millis(millis: u64) -> SystemTime {
    let is_valid = i64::try_from(millis).is_ok_and(|it| Timestamp::from_millisecond(it).is_ok());
    SystemTime::UNIX_EPOCH + Duration::from_millis(if is_valid { millis } else { 0 })
}

fn time_label(millis: u64) -> String {
    Timestamp::from_second((millis / 1000) as i64).unwrap_or_default().to_string()
}
