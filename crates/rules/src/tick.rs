//! Whether a tick of a schedule has already been run.
//!
//! Each scheduler fires by its own clock, so all replicas read about the same time when they fire
//! for one tick, however far apart their clocks are. Comparing those readings needs no agreement
//! on what time it really is.

use std::time::{Duration, SystemTime};

/// How far apart the replicas' clocks may be.
const SKEW: Duration = Duration::from_secs(10 * 60);

/// A caller's reading of its wall clock, and its schedule's shortest gap.
#[derive(Clone, Copy)]
pub struct Tick {
    pub reading: Duration,
    pub period: Duration,
}

/// The last winner, as its tick record has it.
#[derive(Clone)]
pub struct Winner {
    pub reading: Duration,
    pub holder: String,
}

impl Winner {
    /// Reads `<Unix ms>/<holder>`.
    pub fn parse(record: &str) -> Option<Self> {
        let (millis, holder) = record.split_once('/')?;
        Some(Self {
            reading: Duration::from_millis(millis.parse().ok()?),
            holder: holder.to_owned(),
        })
    }
}

impl Tick {
    pub fn new(now: SystemTime, period: Duration) -> Self {
        Self { reading: now.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default(), period }
    }

    /// Whether `winner` ran for this tick or a later one.
    pub fn is_spent_by(&self, winner: &Winner) -> bool {
        self.reading < winner.reading + self.period / 2
    }

    /// What the winner records.
    pub fn record(&self, holder: &str) -> String {
        format!("{}/{holder}", self.reading.as_millis())
    }

    /// How long the record must last: until the slowest replica has fired for this tick.
    pub fn retention(&self) -> Duration {
        self.period / 2 + SKEW
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const HOUR: u64 = 3_600_000;

    fn at(millis: u64, period: u64) -> Tick {
        let now = SystemTime::UNIX_EPOCH + Duration::from_millis(millis);
        Tick::new(now, Duration::from_millis(period))
    }

    #[test]
    fn a_tick_is_spent_until_half_a_period_past_the_record() {
        let record = at(600_000, 60_000).record("web/1");
        assert_eq!(record, "600000/web/1");
        let run = Winner::parse(&record).unwrap();
        assert_eq!(run.holder, "web/1");
        for (reading, spent) in [(0, true), (600_000, true), (629_999, true), (630_000, false)] {
            assert_eq!(at(reading, 60_000).is_spent_by(&run), spent, "{reading}");
        }
    }

    #[test]
    fn a_daily_job_runs_after_a_short_day_and_once_in_a_repeated_hour() {
        let record = at(0, 24 * HOUR).record("a");
        let run = Winner::parse(&record).unwrap();
        assert!(!at(23 * HOUR, 24 * HOUR).is_spent_by(&run));
        assert!(at(HOUR, 24 * HOUR).is_spent_by(&run));
    }

    #[test]
    fn a_damaged_record_is_no_run() {
        for record in ["", "unknown", "soon/a", "-1/a", "99999999999999999999999/a"] {
            assert!(Winner::parse(record).is_none(), "{record}");
        }
    }
}
