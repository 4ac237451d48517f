//! Pauses between attempts.

use std::time::Duration;

/// Pauses that double up to a ceiling, jittered so that rivals fall out of step.
pub struct Backoff {
    next: Duration,
    ceiling: Duration,
}

impl Backoff {
    pub fn new(first: Duration, ceiling: Duration) -> Self {
        Self { next: first.min(ceiling), ceiling }
    }

    /// Between half of the current step and all of it.
    pub fn pause(&mut self, random: u128) -> Duration {
        self.pause_up_to(self.ceiling, random)
    }

    /// The same under a lower ceiling, which may rise from one pause to the next.
    pub fn pause_up_to(&mut self, ceiling: Duration, random: u128) -> Duration {
        let step = self.next.min(ceiling);
        self.next = (step * 2).min(self.ceiling);
        step / 2 + step * u32::from(random as u8) / 510
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn doubles_up_to_the_ceiling_and_jitters_down_to_half() {
        let pauses = |random| {
            let mut backoff = Backoff::new(Duration::from_millis(10), Duration::from_millis(50));
            [(); 5].map(|()| backoff.pause(random).as_millis())
        };
        assert_eq!(pauses(u128::MAX), [10, 20, 40, 50, 50]);
        assert_eq!(pauses(0), [5, 10, 20, 25, 25]);
    }
}
