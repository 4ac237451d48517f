//! Ends a released lock's `lock_at_least_for` on time, though an election has restarted its lease.
//!
//! The release notes in the value when that is by the members' clocks, and the leader's term. Those
//! clocks count only in a later term, and never for a lock that somebody still holds.

use std::time::Duration;

use tslock_rules::Instant;
use tslock_store::net::ServerTime;

/// An annotation on the value's time, which a reader that doesn't know it skips.
const MARK: &str = "[until=";

/// What a response said of the cluster.
#[derive(Clone, Copy)]
pub struct Moment {
    pub time: ServerTime,
    pub term: u64,
}

impl Moment {
    /// `value` with the note that it is to be kept for `keep` from `now`.
    pub fn annotate(self, value: &str, keep: Duration, now: Instant) -> String {
        let end = self.time.after(keep, now);
        value.replacen('@', &format!("{MARK}{}-{}]@", end.as_second() + 1, self.term), 1)
    }

    pub fn is_past_the_end_of(self, value: &[u8]) -> bool {
        read_note(value)
            .is_some_and(|(end, term)| term != self.term && end <= self.time.date.as_second())
    }
}

fn read_note(value: &[u8]) -> Option<(i64, u64)> {
    let (time, _holder) = str::from_utf8(value).ok()?.split_once('@')?;
    let (end, term) = time.split_once(MARK)?.1.strip_suffix(']')?.split_once('-')?;
    Some((end.parse().ok()?, term.parse().ok()?))
}

#[cfg(test)]
mod tests {
    use jiff::Timestamp;
    use tslock_store::api::Entry;

    use super::*;

    const VALUE: &str = "ADDED:2023-11-14T22:13:20.000Z@a@b:00000000-0000-0000-0000-000000000007";

    fn at(second: i64, term: u64) -> Moment {
        let (date, sent) = (Timestamp::from_second(second).unwrap(), Instant::default());
        Moment { time: ServerTime { date, sent, received: sent }, term }
    }

    #[test]
    fn the_clocks_end_a_minimum_only_after_an_election() {
        let now = Instant::default() + Duration::from_secs(5);
        let kept = at(1000, 2).annotate(VALUE, Duration::from_secs(18), now);
        assert_eq!(Entry::from_value(kept.as_bytes()), Entry::from_value(VALUE.as_bytes()));
        let is_over = |second, term| at(second, term).is_past_the_end_of(kept.as_bytes());
        assert_eq!([is_over(1025, 3), is_over(1026, 3), is_over(9999, 2)], [false, true, false]);
        assert!(!at(9999, 3).is_past_the_end_of(b"ADDED:now@holder[until=1-1]@host"));
    }
}
