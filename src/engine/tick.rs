//! Reads and writes the record of a job's last tick.

use std::sync::Arc;

use super::{Attempt, Engine, Io, LockHandle};
use crate::Result;
use crate::rules::tick::{Run, Tick};
use crate::store::api::{Failure, FailureKind, Key, Kind, Op, Record, Reply};

/// Only a writer that has lost the job's lock, or an operator, can get in the way.
const TRIES: usize = 4;

impl Engine {
    pub(super) fn tick_key(&self, name: &str) -> Result<Arc<Key>> {
        self.settings
            .store
            .key(Kind::Tick, &Kind::Tick.namespace(&self.settings.env), name)
            .map(Arc::new)
    }

    /// Who has run this tick, if anyone has. A damaged record names nobody.
    pub(super) async fn who_spent(
        &self,
        io: Io,
        name: &str,
        tick: &Tick,
    ) -> Result<Option<String>> {
        let key = self.tick_key(name)?;
        match self.inspect(io, &key).await {
            Ok(entry) => Ok(entry.and_then(|entry| spender(tick, &entry.holder))),
            Err(failure) if failure.kind == FailureKind::Damaged => Ok(None),
            Err(failure) => Err(self.report(&key, failure)),
        }
    }

    /// Records the tick under the job's lock. If another got there first, or the store fails, the
    /// lock is given back with no minimum.
    pub(super) async fn spend(
        &self,
        io: Io,
        lock: LockHandle,
        tick: &Tick,
    ) -> Result<Attempt<LockHandle>> {
        let unused = DiscardOnDrop(&lock);
        let key = self.tick_key(lock.name())?;
        match self.record(io, &key, tick).await.map_err(|failure| self.report(&key, failure))? {
            // Not *lost*, which would tell the caller that its task had run.
            None if !lock.is_held() => {
                self.check_open()?;
                Err(self
                    .report(&key, Failure::new("recorded the tick only after the lock had ended")))
            }
            None => {
                std::mem::forget(unused);
                Ok(Attempt::Won(lock))
            }
            Some(holder) => {
                // Not in the background: a command that skips is about to exit.
                lock.discard(io).await;
                Ok(Attempt::HeldBy(holder))
            }
        }
    }

    /// Gives `None` once the tick is ours, or else who spent it.
    async fn record(&self, io: Io, key: &Arc<Key>, tick: &Tick) -> Result<Option<String>, Failure> {
        let record = Record { holder: tick.record(&self.holder).into(), ..self.new_record() };
        let (ours, ttl) = (Some(record.token), tick.retention());
        // Taking first saves a round trip: the refusal shows the last record.
        for _ in 0..TRIES {
            let last = match self.ask(io, key, Op::Take { record: record.clone(), ttl }).await {
                Ok(Reply::Done(_)) => return Ok(None),
                Ok(Reply::Held(last)) if last.token == ours => return Ok(None),
                Ok(Reply::Held(last)) => Some(last),
                Ok(_) => continue,
                Err(failure) if failure.kind == FailureKind::Damaged => None,
                Err(failure) => return Err(failure),
            };
            let last = last.filter(|last| Run::parse(&last.holder).is_some());
            if let Some(holder) = last.as_ref().and_then(|last| spender(tick, &last.holder)) {
                return Ok(Some(holder));
            }
            if let Some(token) = last.and_then(|last| last.token) {
                // One step, so that a crash never leaves the last tick unrecorded.
                let swap = Op::Extend { token, record: record.clone(), ttl };
                if let Reply::Done(_) = self.ask(io, key, swap).await? {
                    return Ok(None);
                }
            } else {
                self.notifier.warn(format!("replacing the damaged tick record of {:?}", key.name));
                self.ask(io, key, Op::Clear).await?;
            }
        }
        Err(Failure::contended())
    }
}

fn spender(tick: &Tick, record: &str) -> Option<String> {
    Run::parse(record).filter(|run| tick.is_spent_by(run)).map(|run| run.holder.to_owned())
}

/// Gives back a lock whose call failed or was cancelled.
struct DiscardOnDrop<'a>(&'a LockHandle);

impl Drop for DiscardOnDrop<'_> {
    fn drop(&mut self) {
        self.0.discard_in_background();
    }
}
