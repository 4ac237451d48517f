//! When an event loop should keep turning for an answer, and not leave the wait to a thread.

use std::time::Duration;

use tslock_rules::Instant;

/// A server is near if it has ever answered this quickly.
const NEAR: Duration = Duration::from_micros(150);
/// How long a loop keeps turning for one answer.
const LONGEST_SPIN: Duration = Duration::from_micros(300);
/// After that was in vain, how long the lane keeps to threads. The server may need the loop's core.
const PAUSE: Duration = Duration::from_millis(10);
/// The longest that a loop keeps a worker, however many answers come.
pub const LONGEST_STAY: Duration = Duration::from_millis(5);

/// What one connection has shown so far.
#[derive(Default)]
pub struct Spin {
    is_near: bool,
    last_in_vain: Option<Instant>,
}

impl Spin {
    pub fn note_answer(&mut self, latency: Duration) {
        self.is_near |= latency <= NEAR;
    }

    pub fn is_worthwhile(&self, now: Instant) -> bool {
        self.is_near && self.last_in_vain.is_none_or(|at| at + PAUSE <= now)
    }

    pub fn gives_up(&mut self, silent_since: Instant, now: Instant) -> bool {
        let is_late = silent_since + LONGEST_SPIN < now;
        if is_late {
            self.last_in_vain = Some(now);
        }
        is_late
    }
}
