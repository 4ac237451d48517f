//! Moves a call's books between the store and the ledger, in one round trip each way.

use std::mem::take;
use std::sync::Arc;

use tslock_rules::error::Result;
use tslock_rules::ledger::{Books, Call, JobRecord, OnceRecord, Page};
use tslock_rules::occurrence::Occurrence;
use tslock_store::api::{Answer, Failure, FailureKind, Key, Kind, Op, Request, digest};

use super::tick::{winner, winner_of};
use crate::link::{Link, Side, ask_all};

/// The records that can be written together.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Part {
    /// The job's record, and that of the call's slot.
    Journals,
    Once,
    Pages,
}

/// `books`, and how each record in them was last seen in the store. The values are in `books` alone.
#[derive(Clone)]
pub struct Records {
    pub books: Books,
    job: Side<JobRecord>,
    slot: Option<Side<JobRecord>>,
    once: Option<Side<OnceRecord>>,
    pages: Vec<Side<Page>>,
    /// Whether `books` are as the store last showed them.
    pub is_current: bool,
    /// Whether a write has landed, or went unanswered and may yet.
    pub has_written: bool,
    pub has_stray: bool,
}

impl Records {
    pub fn new(link: &Link, name: &str) -> Result<Self> {
        let job = Side::missing(&link.keys.journal(name, 0)?);
        let (books, slot, once, pages, is_current, has_written, has_stray) = Default::default();
        Ok(Self { books, job, slot, once, pages, is_current, has_written, has_stray })
    }

    pub fn job_key(&self) -> &Arc<Key> {
        &self.job.key
    }

    pub async fn load(&mut self, link: &Link, call: &Call, slot: u32) -> Result<()> {
        let name = self.job.key.name.clone();
        let mut requests = vec![Request::new(&self.job.key, Op::Read)];
        requests.extend(match call.asked() {
            Occurrence::Tick(_) => {
                Some(Request::new(&link.keys.of(Kind::Tick, &name)?, Op::Inspect))
            }
            Occurrence::Once(key) => Some(Request::new(&link.keys.once(&name, key)?, Op::Read)),
            Occurrence::Any | Occurrence::Due(_) => None,
        });
        if slot > 0 {
            requests.push(Request::new(&link.keys.journal(&name, slot)?, Op::Read));
        }
        self.is_current = false;
        for (Request { key, .. }, answer) in requests.iter().zip(ask_all(link, &requests).await) {
            let read = match (key.kind, call.asked()) {
                // The winner is remembered, since a wait can outlast the tick record.
                (Kind::Tick, Occurrence::Tick(tick)) => winner_of(tick, answer)
                    .map(|winner| self.books.winner = winner.or(self.books.winner.take())),
                (Kind::Once, _) => Side::parse(key, answer).map(|once| self.once = Some(once)),
                (Kind::SlotRuns, _) => Side::parse(key, answer).map(|it| self.slot = Some(it)),
                _ => Side::parse(key, answer).map(|job| self.job = job),
            };
            read.map_err(|failure| link.report(key, failure))?;
        }
        let books = &mut self.books;
        books.job = take(&mut self.job.value);
        books.job.complete_runs(digest);
        books.slot = self.slot.as_mut().map(|slot| take(&mut slot.value));
        books.once = books
            .job
            .unless_void(self.once.as_mut().map(|it| take(&mut it.value)).unwrap_or_default());
        // The tick record may have been read before the job's was written.
        if let (Occurrence::Tick(tick), true) = (call.asked(), call.lacks_tick_winner(books)) {
            books.winner = winner(link, &name, tick).await?;
        }
        (books.pages, self.is_current) = (None, true);
        Ok(())
    }

    /// Takes in the answers to reading the slot's pages. The archive decides nothing, so a run goes
    /// on without one that can't be read, and starts a damaged page afresh.
    pub async fn put_pages(&mut self, link: &Link, keys: &[Arc<Key>], answers: Vec<Answer>) {
        self.pages.clear();
        for (key, answer) in keys.iter().zip(answers) {
            self.pages.extend(match Side::parse(key, answer) {
                Err(it) if it.kind == FailureKind::Damaged => {
                    Side::read_or_reset(link, key).await.ok()
                }
                read => read.ok(),
            });
        }
        let pages: Vec<_> = self.pages.iter_mut().map(|page| take(&mut page.value)).collect();
        self.books.pages = pages.try_into().ok();
    }

    /// Makes `save` write even what is unchanged, so that no earlier write can land after it.
    pub fn touch(&mut self) {
        self.slot.as_mut().unwrap_or(&mut self.job).touch();
        self.once.iter_mut().for_each(Side::touch);
    }

    /// Writes what has changed in `parts`, and reads `also` in the same round trip. `None` if
    /// another writer got in between. Unless it gives the answers, `load` must come next.
    pub async fn save(
        &mut self,
        link: &Link,
        call: &Call,
        parts: &[Part],
        also: &[Arc<Key>],
    ) -> Result<Option<Vec<Answer>>> {
        self.is_current = false;
        let mut requests =
            self.writes(call, parts, link.now_ms()).map_err(|it| link.report(&self.job.key, it))?;
        let writes = requests.len();
        requests.extend(also.iter().map(|key| Request::new(key, Op::Read)));
        // These stay true if the call is cancelled here.
        let before = (self.has_written, self.has_stray);
        (self.has_written, self.has_stray) = (true, true);
        let mut answers = ask_all(link, &requests).await;
        let read = answers.split_off(writes);
        let is_in_doubt = |answer: &Answer| answer.as_ref().is_err_and(|it| it.may_have_landed);
        self.has_stray = before.1 || answers.iter().any(is_in_doubt);
        // A write that was sent again may have been refused by its own first copy.
        self.has_written = before.0 || self.has_stray || answers.iter().any(Result::is_ok);

        let (mut is_saved, mut unarchived) = (true, None);
        for (Request { key, .. }, answer) in requests.iter().zip(answers) {
            let page = self.pages.iter_mut().find(|page| Arc::ptr_eq(&page.key, key));
            let confirmed = match (key.kind, &mut self.slot, &mut self.once, page) {
                (Kind::SlotRuns, Some(slot), ..) => slot.confirm(answer),
                (Kind::Once, _, Some(once), _) => once.confirm(answer),
                (.., Some(page)) => Ok(page.confirm(answer).unwrap_or_else(|failure| {
                    unarchived = Some(link.explain(key, failure));
                    true
                })),
                _ => self.job.confirm(answer),
            };
            is_saved &= confirmed.map_err(|failure| link.report(key, failure))?;
        }
        if let Some(error) = unarchived {
            let name = &self.job.key.name;
            link.notifier
                .warn(format!("an earlier run of {name:?} may leave its history: {error}"));
        }
        self.is_current = is_saved;
        Ok(is_saved.then_some(read))
    }

    fn writes(
        &mut self,
        call: &Call,
        parts: &[Part],
        now_ms: u64,
    ) -> Result<Vec<Request>, Failure> {
        let (books, mut writes) = (&self.books, Vec::new());
        if parts.contains(&Part::Journals) {
            let slot = self.slot.iter_mut().zip(&books.slot);
            for (side, record) in [(&mut self.job, &books.job)].into_iter().chain(slot) {
                writes.extend(side.write(record, record.ttl(now_ms))?);
            }
        }
        if let Some(once) = self.once.as_mut().filter(|_| parts.contains(&Part::Once)) {
            writes.extend(once.write(&books.once, call.once_ttl(books))?);
        }
        let pages = books.pages.iter().flatten().filter(|_| parts.contains(&Part::Pages));
        for (side, page) in self.pages.iter_mut().zip(pages).filter(|it| it.1.is_changed) {
            writes.extend(side.write(page, Some(page.ttl()))?);
        }
        Ok(writes)
    }
}
