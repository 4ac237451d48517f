//! Reads and writes the record of a job's last tick.

use std::sync::Arc;

use tslock_rules::Error;
use tslock_rules::tick::{Tick, Winner};
use tslock_store::api::{Answer, Failure, FailureKind, Key, Kind, Op, Record, Reply, Taken};

use crate::link::Link;

/// Only a writer that has lost the job's lock, or an operator, can get in the way.
const TRIES: usize = 4;

/// Who has had `tick`, by the answer to an inspection of its record. A damaged one names nobody.
pub fn winner_of(tick: &Tick, answer: Answer) -> Result<Option<Winner>, Failure> {
    match answer.and_then(Reply::inspected) {
        Ok(entry) => {
            Ok(entry.and_then(|it| Winner::parse(&it.holder)).filter(|it| tick.is_spent_by(it)))
        }
        Err(failure) if failure.kind == FailureKind::Damaged => Ok(None),
        Err(failure) => Err(failure),
    }
}

pub async fn winner(link: &Link, name: &str, tick: &Tick) -> Result<Option<Winner>, Error> {
    let key = link.keys.of(Kind::Tick, name)?;
    winner_of(tick, link.ask(&key, Op::Inspect).await).map_err(|it| link.report(&key, it))
}

/// Records the tick, under the job's lock. Gives `None` once it is ours, or else who has had it.
pub async fn spend(link: &Link, name: &str, tick: &Tick) -> Result<Option<Winner>, Error> {
    let key = link.keys.of(Kind::Tick, name)?;
    replace_tick(link, &key, tick).await.map_err(|failure| link.report(&key, failure))
}

async fn replace_tick(link: &Link, key: &Arc<Key>, tick: &Tick) -> Result<Option<Winner>, Failure> {
    let record = Record { holder: tick.record(&link.holder).into(), ..link.new_record() };
    let (ours, ttl) = (Some(record.token), tick.retention());
    // Taking first saves a round trip: the refusal shows the last record.
    for _ in 0..TRIES {
        let taken = link.ask(key, Op::Take { record: record.clone(), ttl }).await;
        let last = match taken.and_then(Reply::taken) {
            Ok(Taken::Granted(_)) => return Ok(None),
            Ok(Taken::Held(last)) if last.token == ours => return Ok(None),
            Ok(Taken::Held(last)) => Winner::parse(&last.holder).map(|it| (it, last.token)),
            Err(failure) if failure.kind == FailureKind::Damaged => None,
            Err(failure) => return Err(failure),
        };
        match last {
            Some((winner, _)) if tick.is_spent_by(&winner) => return Ok(Some(winner)),
            // One step, so that a crash never leaves the last tick unrecorded.
            Some((_, Some(token))) => {
                let swap = Op::Extend { token, record: record.clone(), ttl };
                if link.ask(key, swap).await?.has_written() {
                    return Ok(None);
                }
            }
            _ => {
                link.notifier.warn(format!("replacing the damaged tick record of {:?}", key.name));
                link.clear(key).await?;
            }
        }
    }
    Err(Failure::contended())
}
