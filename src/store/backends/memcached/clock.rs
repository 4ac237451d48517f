//! Finds out a server's time, which an expiry over 30 days must be given in.
//!
//! `stats` would tell it, but proxies hang up on that, and the `memcache` crate misreads it in the
//! text protocol. So this searches for the earliest expiry that an item survives.

use uuid::Uuid;

use super::session::{ALREADY_EXPIRED, Command, Response, Session};
use crate::store::api::Failure;

/// With this many guesses in each round trip, the search takes eight.
const GUESSES: u32 = 16;

/// A Unix time that the server had not yet reached during this call, to the second. `token` keeps
/// the trial items apart from other clients'.
pub fn server_time(session: &mut impl Session, token: Uuid) -> Result<u64, Failure> {
    let key = &format!("tslock:clock:{token}");
    let (mut past, mut future) = (ALREADY_EXPIRED, i32::MAX.cast_unsigned());
    while future - past > 1 {
        let step = (future - past).div_ceil(GUESSES);
        let guesses: Vec<_> = (past + step..future).step_by(step as usize).collect();
        let trial = |&expiry: &u32| {
            let add = Command::Add { key, value: String::new(), expiry };
            [add, Command::Get { key }, Command::Delete { key }]
        };
        let responses = session.exchange(&guesses.iter().flat_map(trial).collect::<Vec<_>>())?;
        for (guess, trial) in guesses.into_iter().zip(responses.chunks(3)) {
            match trial {
                [Response::Failed(failure), ..] | [_, Response::Failed(failure), _] => {
                    return Err(failure.clone());
                }
                [_, Response::Item { .. }, _] => {
                    future = guess;
                    break;
                }
                _ => past = guess,
            }
        }
    }
    Ok(future.into())
}
