//! The order of fair waiters, and how often each looks at the store. Exclusion never depends on it.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

/// A client with waiters shows this often that it is alive.
pub const HEARTBEAT: Duration = Duration::from_secs(1);
/// With a store's rounding and the next look, a dead client's waiters are gone within 5 seconds.
pub const HEARTBEAT_TTL: Duration = Duration::from_secs(3);
/// Only a queue whose waiters all died is left to run out.
pub const QUEUE_TTL: Duration = Duration::from_secs(24 * 60 * 60);
/// About the quickest that a lock changes hands.
const HAND_OVER: Duration = Duration::from_millis(2);

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Queue {
    /// Each is `<client>.<number>`. The first is served next.
    pub waiters: Vec<String>,
    #[serde(flatten)]
    unknown: Map<String, Value>,
}

impl Queue {
    pub fn position(&self, waiter: &str) -> Option<usize> {
        self.waiters.iter().position(|other| other == waiter)
    }
}

pub fn client_of(waiter: &str) -> &str {
    waiter.split_once('.').map_or(waiter, |(client, _)| client)
}

/// The time to a waiter's next look. One that will be woken only needs to keep its heartbeat going,
/// unless it is first: a lock that runs out, or whose holder isn't fair, wakes nobody. The others
/// look less often the further back they are, and the longer the queue has stood still.
pub fn pause(
    position: usize,
    still_for: Duration,
    will_be_woken: bool,
    most: Duration,
) -> Duration {
    if will_be_woken && position > 0 {
        return HEARTBEAT;
    }
    let least = if will_be_woken { HAND_OVER * 5 } else { HAND_OVER * (position as u32 + 1) };
    least.max(still_for / 2).min(if position > 1 { HEARTBEAT } else { most.min(HEARTBEAT) })
}
