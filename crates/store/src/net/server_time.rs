//! A server's time, as its `Date` header gives it.

use std::time::Duration;

use jiff::Timestamp;
use tslock_rules::Instant;

/// The header drops the fraction of a second.
const GRAIN: Duration = Duration::from_secs(1);
/// For the drift of this machine's clock since the reading, and differences between servers.
const SLACK: Duration = Duration::from_secs(1);
const FRESH_FOR: Duration = Duration::from_secs(60);

/// The server's clock showed `date` at some moment between `sent` and `received`.
#[derive(Clone, Copy)]
pub struct ServerTime {
    pub date: Timestamp,
    pub sent: Instant,
    pub received: Instant,
}

impl ServerTime {
    /// What has run out by this time has surely run out.
    pub fn earliest(&self, now: Instant) -> Timestamp {
        later(self.date, self.received.until(now))
    }

    fn latest(&self, now: Instant) -> Timestamp {
        later(self.date, GRAIN + self.sent.until(now))
    }

    /// An end that is surely `time` away.
    pub fn after(&self, time: Duration, now: Instant) -> Timestamp {
        later(self.latest(now), time.saturating_add(SLACK))
    }

    pub fn is_fresh(&self, now: Instant) -> bool {
        self.sent.until(now) < FRESH_FOR
    }

    /// True if this machine's clock stood still, as in a restored snapshot, or the server's jumped.
    pub fn is_disproved_by(&self, next: &Self) -> bool {
        next.date > self.latest(next.received)
    }
}

fn later(time: Timestamp, by: Duration) -> Timestamp {
    time.checked_add(by).unwrap_or(Timestamp::MAX)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(millis: u64) -> Instant {
        Instant::default() + Duration::from_millis(millis)
    }

    fn reading(second: i64, sent: u64, received: u64) -> ServerTime {
        let date = Timestamp::from_second(second).unwrap();
        ServerTime { date, sent: at(sent), received: at(received) }
    }

    #[test]
    fn a_slow_reply_widens_the_bounds_on_both_sides() {
        let slow = reading(100, 1000, 4000);
        assert_eq!(slow.earliest(at(5000)).as_millisecond(), 101_000);
        assert_eq!(slow.after(Duration::from_secs(30), at(5000)).as_millisecond(), 136_000);
        assert!(!slow.is_disproved_by(&reading(105, 5000, 5000)));
        assert!(slow.is_disproved_by(&reading(106, 5000, 5000)));
    }
}
