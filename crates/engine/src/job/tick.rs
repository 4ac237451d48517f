//! Reads and writes the record of a job's last tick.

use std::sync::Arc;

use tslock_rules::Error;
use tslock_rules::tick::{Tick, Winner};
use tslock_store::api::{Answer, Failure, FailureKind, Key, Kind, Op, Record, Reply};

use crate::state::Engine;

/// Only a writer that has lost the job's lock, or an operator, can get in the way.
const TRIES: usize = 4;

/// Who has had `tick`, by the answer to an inspection of its record. A damaged one names nobody.
pub fn winner_of(tick: &Tick, answer: Answer) -> Result<Option<Winner>, Failure> {
    match answer.map(Reply::into_entry) {
        Ok(entry) => {
            Ok(entry.and_then(|it| Winner::parse(&it.holder)).filter(|it| tick.is_spent_by(it)))
        }
        Err(failure) if failure.kind == FailureKind::Damaged => Ok(None),
        Err(failure) => Err(failure),
    }
}

impl Engine {
    pub async fn tick_winner(&self, name: &str, tick: &Tick) -> Result<Option<Winner>, Error> {
        let key = self.key(Kind::Tick, name)?;
        winner_of(tick, self.ask(&key, Op::Inspect).await).map_err(|it| self.report(&key, it))
    }

    /// Records the tick, under the job's lock. Gives `None` once it is ours, or else who has had it.
    pub async fn spend(&self, name: &str, tick: &Tick) -> Result<Option<Winner>, Error> {
        let key = self.key(Kind::Tick, name)?;
        self.replace_tick(&key, tick).await.map_err(|failure| self.report(&key, failure))
    }

    async fn replace_tick(&self, key: &Arc<Key>, tick: &Tick) -> Result<Option<Winner>, Failure> {
        let record = Record { holder: tick.record(&self.holder).into(), ..self.new_record() };
        let (ours, ttl) = (Some(record.token), tick.retention());
        // Taking first saves a round trip: the refusal shows the last record.
        for _ in 0..TRIES {
            let last = match self.ask(key, Op::Take { record: record.clone(), ttl }).await {
                Ok(Reply::Done(_)) => return Ok(None),
                Ok(Reply::Held(last)) if last.token == ours => return Ok(None),
                Ok(Reply::Held(last)) => Winner::parse(&last.holder).map(|it| (it, last.token)),
                Ok(_) => continue,
                Err(failure) if failure.kind == FailureKind::Damaged => None,
                Err(failure) => return Err(failure),
            };
            match last {
                Some((winner, _)) if tick.is_spent_by(&winner) => return Ok(Some(winner)),
                // One step, so that a crash never leaves the last tick unrecorded.
                Some((_, Some(token))) => {
                    let swap = Op::Extend { token, record: record.clone(), ttl };
                    if self.ask(key, swap).await?.is_done() {
                        return Ok(None);
                    }
                }
                _ => {
                    self.notifier
                        .warn(format!("replacing the damaged tick record of {:?}", key.name));
                    self.ask(key, Op::Clear).await?;
                }
            }
        }
        Err(Failure::contended())
    }
}
