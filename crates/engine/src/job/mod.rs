//! Carries out what the ledger decides for one call: `look`, then under the lock `start` and `end`.

pub mod index;
mod records;
mod tick;

use std::sync::Arc;
use std::time::Duration;

use tslock_rules::Instant;
use tslock_rules::error::Result;
use tslock_rules::ledger::{Call, Conclusion, Ending, OnceRecord, OpenRun, Prior, RunId};
use tslock_rules::ledger::{Sighting, Verdict, Waiter};
use tslock_rules::occurrence::Occurrence;
use tslock_rules::options::Options;
use tslock_rules::outcome::Skip;
use tslock_rules::reason::Reason;
use tslock_store::api::{FailureKind, Key, Op, Request, digest, printable};
use uuid::Uuid;

use self::records::{Part, Records};
use crate::link::{Link, Retries, Side, ask_all, contended};

#[derive(Clone)]
pub struct Job {
    link: Arc<Link>,
    pub call: Call,
    records: Records,
    /// False for `try_lock` with a `tick`, which only spends the tick.
    is_task: bool,
    has_looked: bool,
    /// What a waiting call has found that it may follow. It pauses again before it follows more.
    cleared: Option<Prior>,
    slot: u32,
    open: Option<OpenRun>,
    /// What other keys' records said as the run started, by their digests.
    reviewed: Vec<(String, OnceRecord)>,
}

impl Job {
    /// `None` for a plain lock.
    pub fn new(
        link: &Arc<Link>,
        name: &str,
        options: &Options,
        is_task: bool,
    ) -> Result<Option<Box<Self>>> {
        let Some(call) = Call::new(options, || link.now_ms())? else { return Ok(None) };
        let (link, records) = (link.clone(), Records::new(link, name)?);
        let (has_looked, cleared, slot, open, reviewed) = Default::default();
        Ok(Some(Box::new(Self {
            link,
            call,
            records,
            is_task,
            has_looked,
            cleared,
            slot,
            open,
            reviewed,
        })))
    }

    fn name(&self) -> &str {
        &self.records.job_key().name
    }

    /// Whether other callers act on its result.
    pub fn has_occurrence(&self) -> bool {
        !matches!(self.call.asked(), Occurrence::Any)
    }

    pub fn label(&self) -> Option<String> {
        self.call.occurrence(&self.records.books).label()
    }

    pub fn run(&self) -> Option<&OpenRun> {
        self.open.as_ref()
    }

    /// The record in which an operator asks its run to stop.
    pub fn journal_key(&self) -> Result<Arc<Key>> {
        self.link.keys.journal(self.name(), self.slot)
    }

    pub fn has_attempt_left(&self) -> bool {
        self.call.has_attempt_left(&self.records.books)
    }

    pub fn gap_after_last_attempt(&self) -> Option<Duration> {
        self.call.gap_after_last_attempt(&self.records.books).filter(|_| self.is_task)
    }

    async fn load(&mut self) -> Result<()> {
        self.records.load(&self.link, &self.call, self.slot).await?;
        if self.open.is_none() {
            self.call.resolve(&self.records.books.job, self.link.now_ms())?;
        }
        Ok(())
    }

    /// Why the occurrence may not be started now. It reads without the lock: a lagging replica that
    /// took it just to look could make the next occurrence's callers skip.
    pub async fn look(&mut self, waiter: &mut Waiter<'_>) -> Result<Option<Skip>> {
        if let (Occurrence::Tick(tick), false) = (self.call.asked(), self.is_task) {
            let winner = tick::winner(&self.link, self.name(), tick).await?;
            return Ok(winner.map(|winner| Skip::new(Reason::Done, winner.holder)));
        }
        self.load().await?;
        // A tick's tally is stored before its tick record, but the two reads may cross.
        if self.call.lacks_tick_tally(&self.records.books) {
            self.load().await?;
        }
        let (link, books) = (self.link.clone(), &self.records.books);
        waiter.handle_look(&self.call, self.call.attempts_ended(books), link.host.now());
        if !std::mem::replace(&mut self.has_looked, true) {
            self.call.doubt(self.name(), books).into_iter().for_each(|it| link.notifier.warn(it));
        }
        let prior = match self.decide(None).await? {
            Ok(prior) => prior,
            Err(skip) => {
                if self.call.note_skip(&mut self.records.books, skip.reason, link.now_ms()) {
                    // Whoever gets in between has the same news, or has started a run.
                    self.records.save(&link, &self.call, &[Part::Journals], &[]).await?;
                }
                return Ok(Some(skip));
            }
        };
        let name = self.name().to_owned();
        index::keep_indexed(&link, &name, &mut self.records.books.job).await;
        let now = link.host.now();
        self.cleared = (now < waiter.give_up).then_some(prior);
        Ok((!waiter.may_follow(prior, now)).then(Skip::unexplained))
    }

    /// Asks the ledger, and looks at whatever lock it wants to see. `own` is the token of the lock
    /// that the call holds.
    async fn decide(&mut self, own: Option<Uuid>) -> Result<Result<Prior, Skip>> {
        let (link, mut seen) = (self.link.clone(), None);
        loop {
            let (run, slot) = match self.call.decide(&self.records.books, seen, link.now_ms())? {
                Verdict::Start(prior) => return Ok(Ok(prior)),
                Verdict::Skip(Skip { reason, holder, .. }) => {
                    return Ok(Err(Skip::new(reason, printable(holder.as_bytes()))));
                }
                Verdict::Inspect { run, slot } => (run, slot),
            };
            let mut is_alive = own == Some(run.token);
            // Even in our own slot: this call may have lost the lock to that run, and not know it.
            if !is_alive {
                let key = link.keys.slot(self.name(), slot)?;
                let entry = link.inspect(&key).await.map_err(|it| link.report(&key, it))?;
                is_alive = entry.is_some_and(|entry| entry.token == Some(run.token));
                if !is_alive {
                    self.load().await?;
                }
            }
            seen = Some(Sighting { run, is_alive });
        }
    }

    /// Records that a run begins, under the lock with this token. Whatever it returns, `end` must
    /// follow.
    pub async fn start(&mut self, token: Uuid, slot: u32) -> Result<Option<Skip>> {
        if !self.is_task {
            return self.spend_tick().await;
        }
        let (link, run) = (self.link.clone(), RunId { id: self.link.new_id(), token });
        let (deadline, mut retries) = (link.deadline(), Retries::new());
        self.records.is_current &= std::mem::replace(&mut self.slot, slot) == slot;
        loop {
            if !self.records.is_current {
                self.load().await?;
            }
            if !self.call.is_started_as(&self.records.books, run) {
                match self.decide(Some(token)).await? {
                    Err(skip) => return Ok(Some(skip)),
                    Ok(prior @ Prior::Failure(_)) if self.cleared.is_some_and(|it| it != prior) => {
                        return Ok(Some(Skip::unexplained()));
                    }
                    Ok(_) => {}
                }
            }
            if self.enter_start(run).await? {
                return self.spend_tick().await;
            }
            self.retry(&mut retries, deadline).await?;
        }
    }

    /// False if another writer got in between.
    async fn enter_start(&mut self, run: RunId) -> Result<bool> {
        let (link, name) = (self.link.clone(), self.name().to_owned());
        let Self { call, records, .. } = self;
        let open =
            call.start(&mut records.books, (run, self.slot), &link.holder, digest, link.now_ms());
        let digests = open.keys_to_review(records.books.journal());
        self.open = Some(open);

        let pages = link.keys.pages(&name, self.slot)?;
        let others = digests.iter().filter_map(|digest| link.keys.listed(&name, digest).ok());
        let reads: Vec<_> = pages.iter().cloned().chain(others).collect();
        let parts: &[_] =
            if call.has_one_attempt() { &[Part::Journals] } else { &[Part::Journals, Part::Once] };
        let Some(mut answers) = records.save(&link, call, parts, &reads).await? else {
            return Ok(false);
        };
        let others = reads[pages.len()..].iter().zip(answers.split_off(pages.len()));
        let read = |(key, answer): (&Arc<Key>, _)| {
            let record = records.books.job.unless_void(Side::parse(key, answer).ok()?.value);
            Some((key.name.rsplit_once('#')?.1.to_owned(), record))
        };
        self.reviewed = others.filter_map(read).collect();
        records.put_pages(&link, &pages, answers).await;
        Ok(records.save(&link, call, &[Part::Once], &[]).await?.is_some())
    }

    /// It comes after the tally, so that a spent tick with none is never one that could have been
    /// taken over.
    async fn spend_tick(&self) -> Result<Option<Skip>> {
        let Some(tick) = self.call.tick_to_spend(&self.records.books) else { return Ok(None) };
        let winner = tick::spend(&self.link, self.name(), &tick).await?;
        // That winner may yet fail, so a caller that could take over must look again.
        let reason = if self.call.has_one_attempt() { Reason::Done } else { Reason::Held };
        Ok(winner.map(|winner| Skip::new(reason, winner.holder)))
    }

    /// Records how the run ended. It may be called again after an error.
    pub async fn end(&mut self, conclusion: &Conclusion) -> Result<()> {
        let (link, has_begun) = (self.link.clone(), conclusion.ending != Ending::NotStarted);
        let (deadline, mut retries) = (link.deadline(), Retries::new());
        self.open.take_if(|_| !self.records.has_written);
        while self.open.is_some() {
            if !self.records.is_current {
                self.load().await?;
            }
            if has_begun && self.records.books.pages.is_none() {
                let keys = link.keys.pages(self.name(), self.slot)?;
                let reads: Vec<_> = keys.iter().map(|key| Request::new(key, Op::Read)).collect();
                let answers = ask_all(&link, &reads).await;
                self.records.put_pages(&link, &keys, answers).await;
            }
            if self.enter_end(conclusion).await? {
                self.open = None;
            } else {
                self.retry(&mut retries, deadline).await?;
            }
        }
        Ok(())
    }

    /// A key's own record decides, so it goes before the journal that repeats what it says.
    async fn enter_end(&mut self, conclusion: &Conclusion) -> Result<bool> {
        let Self { link, call, records, open: Some(open), .. } = self else { return Ok(true) };
        // A start that landed after this would use up an attempt.
        if records.has_stray {
            records.touch();
        }
        // They are used once: after a conflict, they could be older than what is in the journal.
        for (digest, record) in self.reviewed.drain(..) {
            records.books.journal().review_key(&digest, &record);
        }
        call.end(&mut records.books, open, conclusion, link.now_ms());
        let writes: &[&[_]] = match open.occurrence {
            Occurrence::Once(_) => &[&[Part::Once, Part::Pages], &[Part::Journals]],
            _ => &[&[Part::Journals, Part::Pages]],
        };
        for parts in writes {
            if records.save(link, call, parts, &[]).await?.is_none() {
                return Ok(false);
            }
        }
        Ok(true)
    }

    async fn retry(&self, retries: &mut Retries, deadline: Instant) -> Result<()> {
        match retries.allow(&self.link.host, FailureKind::Busy, deadline).await {
            true => Ok(()),
            false => Err(self.link.report(self.records.job_key(), contended())),
        }
    }
}
