//! One call's dealings with its occurrence: whether to run it, and recording the start and the end.

use std::sync::Arc;
use std::time::Duration;

use tslock_rules::Instant;
use tslock_rules::error::Result;
use tslock_rules::occurrence::{Occurrence, unix_millis};
use tslock_rules::options::Options;
use tslock_rules::outcome::Skip;
use tslock_rules::reason::Reason;
use tslock_rules::runs::StoredRun;
use tslock_rules::tally::{Ending, Limits, RunId, Tally};
use tslock_rules::tick::Tick;
use tslock_store::api::{FailureKind, Kind, printable};
use tslock_store::dispatch::Io;
use uuid::Uuid;

use super::call::Retries;
use super::records::{Need, Records};
use super::side::contended;
use super::state::Engine;

#[derive(Clone)]
pub struct Job {
    engine: Arc<Engine>,
    name: String,
    /// What the caller asked for.
    asked: Occurrence,
    limits: Limits,
    keep_for: Option<Duration>,
    records: Records,
    /// Whether `records` are as the store last showed them.
    is_loaded: bool,
    has_warned: bool,
    /// The run that may be in the store, and the occurrence that it is for.
    started: Option<(StoredRun, Occurrence)>,
}

impl Job {
    /// `None` for a plain lock.
    pub fn new(
        engine: &Arc<Engine>,
        name: &str,
        options: &Options,
        is_task: bool,
    ) -> Result<Option<Box<Self>>> {
        let Some(asked) = Occurrence::of(options, || engine.host.wall_clock())? else {
            return Ok(None);
        };
        let need = match options.keep_for {
            _ if !is_task => Need::None,
            _ if options.tracks_results() => Need::Essential,
            Some(_) => Need::Wanted,
            None => Need::IfPossible,
        };
        let attempts = options.attempts.map_or(asked.usual_attempts(), |count| count as u32);
        Ok(Some(Box::new(Self {
            engine: engine.clone(),
            name: name.to_owned(),
            limits: Limits { attempts, again: options.again == Some(true) },
            keep_for: options.keep_for,
            records: Records::new(need),
            asked,
            is_loaded: false,
            has_warned: false,
            started: None,
        })))
    }

    /// Whether other callers act on its result.
    pub fn tracks_results(&self) -> bool {
        self.records.are_essential()
    }

    pub fn label(&self) -> Option<String> {
        self.occurrence().label()
    }

    pub fn run(&self) -> Option<&StoredRun> {
        self.started.as_ref().map(|(run, _)| run)
    }

    /// A tick that has been won goes by its winner's reading of the clock.
    fn occurrence(&self) -> Occurrence {
        match (&self.asked, &self.records.winner) {
            (Occurrence::Tick(tick), Some(winner)) => {
                Occurrence::Tick(Tick { reading: winner.reading, ..*tick })
            }
            (asked, _) => asked.clone(),
        }
    }

    fn tally(&self) -> Tally {
        match (&self.asked, &self.records.winner) {
            (Occurrence::Tick(_), None) => Tally::default(),
            (_, None) => self.records.tally(&self.occurrence()).unwrap_or_default(),
            (_, Some(winner)) => {
                // A plain tick runs even if its start can't be recorded. So it never takes over
                // one that was won and not begun: two callers could both do that.
                let counts = |tally: &Tally| tally.attempts > 0 || self.tracks_results();
                let tally = self.records.tally(&self.occurrence()).filter(counts);
                tally.unwrap_or_else(|| Tally::done_by(&winner.holder))
            }
        }
    }

    async fn load(&mut self, io: Io) -> Result<()> {
        self.is_loaded = false;
        self.records.load(&self.engine, io, &self.name, &self.asked).await?;
        self.is_loaded = true;
        if let (Occurrence::Due(ours, _), Some(runs)) = (&self.asked, &self.records.runs)
            && let Some(last) = runs.value.has_other_schedule(ours)
            && !std::mem::replace(&mut self.has_warned, true)
        {
            self.engine.notifier.warn(format!(
                "job {:?} has the schedule {:?} in {} here, but last ran with {:?} in {:?}",
                self.name,
                ours.expression,
                ours.zone_name(),
                last.expression,
                last.timezone,
            ));
        }
        Ok(())
    }

    /// Why the occurrence may not be started now. It reads without the lock: a lagging replica that
    /// took it just to look could make the next occurrence's callers skip.
    pub async fn obstacle(&mut self, io: Io) -> Result<Option<Skip>> {
        self.load(io).await?;
        self.asked.move_on(self.engine.host.wall_clock())?;
        // A tick's tally is stored before its tick record, but the two reads may cross.
        if self.tracks_results()
            && self.records.winner.is_some()
            && self.records.tally(&self.occurrence()).is_none()
        {
            self.load(io).await?;
        }
        loop {
            let tally = self.tally();
            let Some(run) = tally.running.filter(|_| self.limits.again || !tally.done) else {
                return Ok(self.skip(tally, None));
            };
            let key = self.engine.key(Kind::Lock, &self.name)?;
            let entry =
                self.engine.inspect(io, &key).await.map_err(|it| self.engine.report(&key, it))?;
            let token = entry.and_then(|entry| entry.token);
            if token == Some(run.token) {
                return Ok(self.skip(tally, token));
            }
            // It has crashed, unless it ended between the two reads.
            self.load(io).await?;
            if self.tally().running == Some(run) {
                return Ok(self.skip(self.tally(), None));
            }
        }
    }

    fn skip(&self, tally: Tally, lock_token: Option<Uuid>) -> Option<Skip> {
        let reason = tally.obstacle(self.limits, lock_token)?;
        Some(Skip::new(reason, printable(tally.holder.as_bytes())))
    }

    /// Records that a run begins, under the lock with this token. Whatever it returns, `end` must
    /// follow.
    pub async fn start(&mut self, io: Io, token: Uuid, slot: u32) -> Result<Option<Skip>> {
        let run = RunId { id: self.engine.new_id(), token };
        let (deadline, mut retries) = (self.engine.deadline(), Retries::new());
        loop {
            if !self.is_loaded {
                self.load(io).await?;
            }
            if self.started.is_none() {
                self.asked.move_on(self.engine.host.wall_clock())?;
            }
            let mut tally = self.tally();
            // After a lost reply, it may meet its own start.
            if tally.running != Some(run)
                && let Some(skip) = self.skip(tally.clone(), Some(token))
            {
                return Ok(Some(skip));
            }
            tally.start(run, &self.engine.holder);
            self.note_start(run, slot, tally);
            if self.save(io, &mut retries, deadline).await? {
                return self.spend_tick(io).await;
            }
        }
    }

    fn note_start(&mut self, run: RunId, slot: u32, tally: Tally) {
        let occurrence = self.occurrence();
        let now = unix_millis(self.engine.host.wall_clock());
        let stored =
            StoredRun::new(run, slot, &occurrence, tally.attempts, &self.engine.holder, now);
        if !self.leaves_tick_alone() {
            self.records.set_tally(&occurrence, tally);
        }
        let keep_for = self.keep_for.unwrap_or(occurrence.usually_kept_for());
        self.records.runs.iter_mut().for_each(|it| it.value.start(&stored, &occurrence, keep_for));
        self.started = Some((stored, occurrence));
    }

    /// A run by hand between two ticks must not use up the second.
    fn leaves_tick_alone(&self) -> bool {
        self.limits.again
            && self.records.winner.is_none()
            && matches!(self.asked, Occurrence::Tick(_))
    }

    /// It comes after the run record, so that a spent tick with no tally is never one of ours that
    /// could have been taken over.
    async fn spend_tick(&self, io: Io) -> Result<Option<Skip>> {
        let (Occurrence::Tick(tick), None, false) =
            (&self.asked, &self.records.winner, self.limits.again)
        else {
            return Ok(None);
        };
        let key = self.engine.key(Kind::Tick, &self.name)?;
        let winner =
            self.engine.spend(io, &key, tick).await.map_err(|it| self.engine.report(&key, it))?;
        // That winner may yet fail, so a caller that could take over must look again.
        let reason = if self.tracks_results() { Reason::Held } else { Reason::Done };
        Ok(winner.map(|winner| Skip::new(reason, winner.holder)))
    }

    /// Records how the run ended. It may be called again after an error.
    pub async fn end(&mut self, io: Io, ending: &Ending, lock_lost: bool) -> Result<()> {
        let Some((run, _)) = &mut self.started else { return Ok(()) };
        if run.finished_ms.is_none() {
            run.end(ending, lock_lost, unix_millis(self.engine.host.wall_clock()));
        }
        let (deadline, mut retries) = (self.engine.deadline(), Retries::new());
        while let Some((run, occurrence)) = self.started.clone() {
            if !self.is_loaded {
                self.load(io).await?;
            }
            // A start that landed after this would use up an attempt.
            let has_stray = self.records.has_stray;
            if has_stray {
                self.records.touch();
            }
            let has_begun = *ending != Ending::NotStarted;
            let is_affected = |it: &Tally| has_begun || has_stray || it.running == Some(run.run);
            if let Some(mut tally) = self.records.tally(&occurrence).filter(is_affected) {
                tally.end(run.run, &run.holder, ending);
                self.records.set_tally(&occurrence, tally);
            }
            let keep_for = self.keep_for.unwrap_or(occurrence.usually_kept_for());
            self.records.runs.iter_mut().for_each(|runs| runs.value.end(&run, ending, keep_for));
            if self.save(io, &mut retries, deadline).await? {
                self.started = None;
            }
        }
        Ok(())
    }

    /// False if another writer got in between, and the edit must be made again.
    async fn save(&mut self, io: Io, retries: &mut Retries, deadline: Instant) -> Result<bool> {
        self.is_loaded = false;
        // A key that runs out before its run has ended would let a waiter repeat it.
        let is_running = self.tally().running.is_some();
        self.is_loaded =
            self.records.save(&self.engine, io, self.keep_for.filter(|_| !is_running)).await?;
        if !self.is_loaded && !retries.allow(&self.engine, FailureKind::Busy, deadline).await {
            let key = self.engine.key(Kind::Runs, &self.name)?;
            self.records.tolerate(&self.engine, &key, contended())?;
            self.is_loaded = true;
        }
        Ok(self.is_loaded)
    }
}
