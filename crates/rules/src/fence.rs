//! Fencing tokens.

use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

/// After this long with no holder, the clock alone keeps the tokens rising.
pub const KEPT_FOR: Duration = Duration::from_secs(30 * 24 * 60 * 60);

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Fence {
    last: u64,
    #[serde(flatten)]
    unknown: Map<String, Value>,
}

impl Fence {
    /// Microseconds fit a JavaScript number until the year 2255.
    pub fn next(&mut self, now: SystemTime) -> u64 {
        let micros = now.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_micros();
        self.last = self.last.saturating_add(1).max(micros as u64);
        self.last
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_follows_the_clock_and_never_goes_back_with_it() {
        let mut fence = Fence::default();
        let mut at = |second| fence.next(SystemTime::UNIX_EPOCH + Duration::from_secs(second));
        assert_eq!([at(5), at(5), at(1), at(6)], [5_000_000, 5_000_001, 5_000_002, 6_000_000]);
    }
}
