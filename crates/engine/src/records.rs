//! All that is stored about one occurrence of a job, read in one round trip and written in one.

use std::sync::Arc;
use std::time::Duration;

use tslock_rules::error::Result;
use tslock_rules::occurrence::Occurrence;
use tslock_rules::runs::Runs;
use tslock_rules::tally::{OnceRecord, Tally};
use tslock_rules::tick::Winner;
use tslock_store::api::{Answer, Failure, FailureKind, Key, Kind, Op, Request, digest};
use tslock_store::dispatch::Io;

use super::index::Shard;
use super::side::Side;
use super::state::Engine;
use super::tick::winner_of;

/// How much a call needs its run record.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Need {
    /// `try_lock` with a `tick` keeps no history.
    None,
    /// A plain `tick` runs without one. It says nothing if the store never allows one, as under the
    /// grants of an older release.
    IfPossible,
    /// `keep_for` asked for one, so its absence is worth a warning.
    Wanted,
    /// It decides whether the task runs.
    Essential,
}

#[derive(Clone)]
pub struct Records {
    /// `None` if the task goes without.
    pub runs: Option<Side<Runs>>,
    once: Option<Side<OnceRecord>>,
    /// Who has had this tick. It is remembered, since a wait can outlast the tick record.
    pub winner: Option<Winner>,
    /// Whether the store has an index that lacks the job.
    unindexed: Option<Side<Shard>>,
    /// Whether a write went unanswered, and may yet land.
    pub has_stray: bool,
    need: Need,
}

impl Engine {
    pub fn once_key(&self, name: &str, key: &str) -> Result<Arc<Key>> {
        self.key(Kind::Once, &format!("{name}#{}", digest(key)))
    }
}

impl Records {
    pub fn new(need: Need) -> Self {
        Self { runs: None, once: None, winner: None, unindexed: None, has_stray: false, need }
    }

    pub async fn load(
        &mut self,
        engine: &Engine,
        io: Io,
        name: &str,
        of: &Occurrence,
    ) -> Result<()> {
        let own = match of {
            Occurrence::Tick(_) => Some(Request::new(&engine.key(Kind::Tick, name)?, Op::Inspect)),
            Occurrence::Once(key) => Some(Request::new(&engine.once_key(name, key)?, Op::Read)),
            Occurrence::Any | Occurrence::Due(..) => None,
        };
        let (runs, shard) = match self.need {
            Need::None => (None, None),
            _ => (Some(engine.key(Kind::Runs, name)?), engine.shard_key(name)?),
        };
        let reads = runs.iter().chain(&shard).map(|key| Request::new(key, Op::Read));
        let requests: Vec<_> = own.into_iter().chain(reads).collect();
        (self.runs, self.unindexed) = (None, None);
        for (Request { key, .. }, answer) in
            requests.iter().zip(engine.ask_all(io, &requests).await)
        {
            let read = match (key.kind, of) {
                (Kind::Tick, Occurrence::Tick(tick)) => winner_of(tick, answer)
                    .map(|winner| self.winner = winner.or(self.winner.take())),
                (Kind::Once, _) => Side::parse(key, answer).map(|once| self.once = Some(once)),
                (Kind::Runs, _) => Side::parse(key, answer).map(|runs| self.runs = Some(runs)),
                _ => {
                    self.unindexed = match Side::<Shard>::parse(key, answer) {
                        Ok(shard) => Some(shard).filter(|it| !it.value.names.contains(name)),
                        // Waiting for a silent server under the lock could cost a plain tick its run.
                        Err(it) if !it.is_permanent() && self.need == Need::IfPossible => None,
                        // It is mended when the write fails.
                        Err(_) => Some(Side::missing(key)),
                    };
                    Ok(())
                }
            };
            read.or_else(|failure| self.tolerate(engine, key, failure))?;
        }
        Ok(())
    }

    /// False if something had changed meanwhile. Unless it gives true, `load` must come next.
    pub async fn save(
        &mut self,
        engine: &Engine,
        io: Io,
        once_ttl: Option<Duration>,
    ) -> Result<bool> {
        let Some(runs) = &mut self.runs else { return Ok(true) };
        let (key, ttl) = (runs.key.clone(), runs.value.ttl());
        let mut shard = self.unindexed.take();
        let writes = [
            runs.write(ttl),
            self.once.as_mut().map_or(Ok(None), |once| once.write(once_ttl)),
            Ok(shard.as_mut().and_then(|shard| {
                shard.value.names.insert(key.name.clone());
                shard.write(None).ok()?
            })),
        ];
        let writes =
            writes.into_iter().filter_map(Result::transpose).collect::<Result<Vec<_>, _>>();
        let writes = writes.map_err(|failure| engine.report(&key, failure))?;
        let (mut is_saved, mut is_indexed) = (true, shard.is_none());
        // It stays true if the call is cancelled here.
        let had_stray = std::mem::replace(&mut self.has_stray, true);
        let answers = engine.ask_all(io, &writes).await;
        let is_in_doubt = |answer: &Answer| answer.as_ref().is_err_and(|it| it.may_have_landed);
        self.has_stray = had_stray || answers.iter().any(is_in_doubt);
        for (write, answer) in writes.iter().zip(answers) {
            let confirmed = match (write.key.kind, &mut self.runs, &mut self.once) {
                (Kind::Runs, Some(runs), _) => runs.confirm(answer),
                (Kind::Once, _, Some(once)) => once.confirm(answer),
                _ => {
                    is_indexed = answer.is_ok_and(|reply| reply.is_done());
                    Ok(true)
                }
            };
            is_saved &=
                confirmed.or_else(|it| self.tolerate(engine, &write.key, it).map(|()| true))?;
        }
        if is_saved
            && !is_indexed
            && self.runs.is_some()
            && let Err(error) = engine.set_indexed(io, &key.name, true).await
            && self.need != Need::IfPossible
        {
            engine.notifier.warn(format!("job {:?} may be missing from lists: {error}", key.name));
        }
        Ok(is_saved)
    }

    /// Goes on without the history, if the task may.
    pub fn tolerate(&mut self, engine: &Engine, key: &Key, failure: Failure) -> Result<()> {
        if key.kind != Kind::Runs || self.need == Need::Essential {
            return Err(engine.report(key, failure));
        }
        if self.need == Need::Wanted || failure.kind != FailureKind::Denied {
            let error = engine.explain(key, failure);
            engine.notifier.warn(format!("this run of {:?} is not recorded: {error}", key.name));
        }
        (self.runs, self.need) = (None, Need::None);
        Ok(())
    }

    /// Makes `save` write even what is unchanged, so that no earlier write can land after it.
    pub fn touch(&mut self) {
        self.runs.iter_mut().for_each(Side::touch);
        self.once.iter_mut().for_each(Side::touch);
    }

    pub fn are_essential(&self) -> bool {
        self.need == Need::Essential
    }

    fn generation(&self) -> u64 {
        self.runs.as_ref().and_then(|runs| runs.value.forgotten).unwrap_or_default()
    }

    /// What has become of `occurrence`. `None` for a tick that has no tally.
    pub fn tally(&self, occurrence: &Occurrence) -> Option<Tally> {
        let runs = &self.runs.as_ref()?.value;
        match occurrence {
            Occurrence::Any => Some(Tally::default()),
            Occurrence::Tick(tick) => runs.tick_tally(tick.reading).cloned(),
            Occurrence::Due(_, due) => Some(runs.due_tally(*due)),
            Occurrence::Once(_) => {
                let record = &self.once.as_ref()?.value;
                let is_void = record.generation < self.generation();
                Some(if is_void { Tally::default() } else { record.tally.clone() })
            }
        }
    }

    pub fn set_tally(&mut self, occurrence: &Occurrence, tally: Tally) {
        let generation = self.generation();
        match (occurrence, &mut self.once, &mut self.runs) {
            (Occurrence::Once(key), Some(once), _) => {
                let generation = generation.max(once.value.generation);
                once.value = OnceRecord { key: key.clone(), generation, tally };
            }
            (_, _, Some(runs)) => runs.value.set_tally(occurrence, tally),
            _ => {}
        }
    }
}
