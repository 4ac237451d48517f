//! Finds out a server's time, which an expiry over 30 days must be given in.
//!
//! `stats` would tell it, but proxies hang up on that, and the `memcache` crate misreads it in the
//! text protocol. So this searches for the earliest expiry that an item survives.

use tslock_store::api::Failure;
use tslock_store::cas::{Response, Verb};
use uuid::Uuid;

use super::protocol::{ALREADY_EXPIRED, Command};

/// With this many guesses in each round trip, the search takes eight.
const GUESSES: u32 = 16;
const TRIAL: [Verb; 3] = [Verb::Add, Verb::Get, Verb::Delete];

pub struct ClockSearch {
    key: String,
    past: u32,
    future: u32,
}

impl ClockSearch {
    /// `token` keeps the trial items apart from other clients'.
    pub fn new(token: Uuid) -> Self {
        let future = i32::MAX.cast_unsigned();
        Self { key: format!("tslock:clock:{token}"), past: ALREADY_EXPIRED, future }
    }

    fn guesses(&self) -> impl Iterator<Item = u32> + use<> {
        let step = (self.future - self.past).div_ceil(GUESSES);
        (self.past + step..self.future).step_by(step as usize)
    }

    pub fn commands(&self) -> impl Iterator<Item = Command<'_>> {
        let trial = |expiry| TRIAL.map(|verb| Command { expiry, ..Command::new(verb, &self.key) });
        self.guesses().flat_map(trial)
    }

    /// In the end it gives a Unix time that the server had not yet reached, to the second.
    pub fn advance(&mut self, responses: &[Response]) -> Result<Option<u64>, Failure> {
        for (guess, trial) in self.guesses().zip(responses.chunks(TRIAL.len())) {
            match trial {
                [Response::Failed(failure), ..] | [_, Response::Failed(failure), _] => {
                    return Err(failure.clone());
                }
                [_, Response::Item { .. }, _] => {
                    self.future = guess;
                    break;
                }
                _ => self.past = guess,
            }
        }
        Ok((self.future - self.past <= 1).then_some(self.future.into()))
    }
}
