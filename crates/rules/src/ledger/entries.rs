//! What a run's start and its end write in the books.

use serde_json::Map;

use super::archive::PastRun;
use super::call::{Books, Call};
use super::record::JobRecord;
use super::run::{Conclusion, Ending, RunId, StoredRun};
use super::tally::{OnceRecord, Tally};
use crate::history::RunResult;
use crate::occurrence::Occurrence;
use crate::time::millis;

/// How many other keys a run looks up, to take those that are done off its slot's list.
const REVIEWED_KEYS: usize = 2;

/// A run whose start may be in the store.
#[derive(Clone)]
pub struct OpenRun {
    pub stored: StoredRun,
    pub occurrence: Occurrence,
    /// The digest of its `once` key.
    digest: Option<String>,
    /// Whether the occurrence has a tally that this run counts in.
    is_tallied: bool,
    /// Earlier runs that it takes to the archive.
    pub(super) archiving: Vec<PastRun>,
}

impl OpenRun {
    /// The listed keys whose records are worth reading: the last, which a crash may have left.
    pub fn keys_to_review(&self, journal: &JobRecord) -> Vec<String> {
        let others = journal.unfinished.iter().rev().filter(|it| Some(*it) != self.digest.as_ref());
        others.take(REVIEWED_KEYS).cloned().collect()
    }
}

impl JobRecord {
    /// Takes in what a listed key's own record says.
    pub fn review_key(&mut self, digest: &str, record: &OnceRecord) {
        let Some(place) = self.unfinished.iter().position(|it| it == digest) else { return };
        let listed = self.unfinished.remove(place);
        if record.is_unfinished() {
            // To the front, so that each key gets its turn.
            self.unfinished.insert(0, listed);
        }
        let ended = record.last.as_ref().filter(|last| !last.is_running());
        if let Some(last) = ended.filter(|last| self.runs.iter().any(|it| it.run == last.run)) {
            self.put_run(last);
        }
    }
}

impl Call {
    /// Enters the start of a run, which holds the lock of `slot`. It can be done twice.
    pub fn start(
        &self,
        books: &mut Books,
        (run, slot): (RunId, u32),
        holder: &str,
        digest: fn(&str) -> String,
        now_ms: u64,
    ) -> OpenRun {
        let (occurrence, mut tally) = (self.occurrence(books), self.tally(books));
        tally.start(run, holder);
        self.open_books(books, &occurrence, now_ms);
        let journal = books.journal();
        let earlier = journal.runs.iter().find(|other| other.run == run);
        let key = if let Occurrence::Once(key) = &occurrence { Some(key) } else { None };
        let stored = earlier.cloned().unwrap_or_else(|| StoredRun {
            run,
            number: journal.next_number(now_ms),
            slot,
            occurrence: occurrence.label(),
            keyed: key.is_some(),
            attempt: 0,
            holder: holder.to_owned(),
            started_ms: now_ms,
            finished_ms: None,
            result: RunResult::Running.to_string(),
            detail: None,
            stop: false,
            unknown: Map::new(),
        });
        let stored = StoredRun { attempt: tally.attempts, ..stored };
        // We hold the lock, so any other run in this slot has crashed.
        let rivals =
            journal.runs.iter_mut().filter(|it| it.slot == slot && it.run.token != run.token);
        rivals.filter(|it| it.is_running()).for_each(|it| it.set_result(RunResult::Crashed));
        journal.put_run(&stored);
        let digest = key.map(|key| digest(key));
        digest.iter().for_each(|digest| journal.list_key(digest.clone()));

        let is_tallied = match &occurrence {
            Occurrence::Tick(_) => !self.again || books.winner.is_some(),
            Occurrence::Due(timing) => timing.due.next > timing.due.at,
            Occurrence::Any | Occurrence::Once(_) => true,
        };
        let open = OpenRun { stored, occurrence, digest, is_tallied, archiving: Vec::new() };
        if let (Occurrence::Due(timing), true) = (&open.occurrence, is_tallied) {
            books.job.adopt(timing, timing.due.at);
            let due = books.job.place_of(timing);
            books.job.count_missed(due, now_ms);
            open.set_tally(books, tally);
            books.job.compact(due.at, now_ms);
        } else {
            open.set_tally(books, tally);
        }
        open
    }

    /// Enters the end of a run, or takes back its start. It can be done twice.
    pub fn end(&self, books: &mut Books, open: &mut OpenRun, conclusion: &Conclusion, now_ms: u64) {
        if open.stored.finished_ms.is_none() {
            open.stored.end(conclusion, now_ms);
        }
        self.open_books(books, &open.occurrence, now_ms);
        let (run, has_begun) = (open.stored.run, conclusion.ending != Ending::NotStarted);
        let others_last = books.once.last.clone().filter(|last| last.run != run);
        // Even a start that isn't there is taken back in writing, in case it is still on its way.
        let tally = open.tally(books).or(has_begun.then(Tally::default));
        if let Some(mut tally) = tally {
            tally.end(run, &open.stored.holder, conclusion);
            open.set_tally(books, tally);
        }
        let (is_done, is_unfinished) = (books.once.tally.done, books.once.is_unfinished());
        if !has_begun {
            books.once.last = others_last;
        }
        let journal = books.journal();
        // A holder that has lost its lock may be writing between the two halves of a rival's start.
        let is_rival = |it: &StoredRun| {
            it.run != run && it.finished_ms.is_none() && it.key() == open.stored.key()
        };
        match open.digest.clone() {
            Some(digest) if is_unfinished || (!is_done && journal.runs.iter().any(is_rival)) => {
                journal.list_key(digest);
            }
            digest => journal.unfinished.retain(|other| Some(other) != digest.as_ref()),
        }
        if !has_begun {
            return journal.runs.retain(|other| other.run != run);
        }
        journal.put_run(&open.stored);
        if conclusion.is_done() {
            journal.last_success_ms = open.stored.finished_ms;
        }
        books.archive(open);
    }

    fn open_books(&self, books: &mut Books, occurrence: &Occurrence, now_ms: u64) {
        let job = &mut books.job;
        if job.epoch == 0 {
            job.epoch = now_ms.max(1);
        }
        if self.slots > 1 {
            job.slots = job.slots.max(self.slots);
        }
        match occurrence {
            Occurrence::Due(_) => job.lasts = self.keep_for.is_none(),
            // Only through this record can `check` find the keys that the other slots list.
            Occurrence::Once(_) => job.lasts |= job.slots > 1,
            Occurrence::Tick(_) => job.lasts &= self.again,
            Occurrence::Any => {}
        }
        let keep_for_ms = millis(self.keep_for.unwrap_or(occurrence.usually_kept_for()));
        let epoch = job.epoch;
        if job.keep_for_ms == 0 {
            job.keep_for_ms = keep_for_ms;
        }
        if let Some(slot) = books.slot.as_mut().filter(|slot| slot.epoch != epoch) {
            *slot = JobRecord::default();
            slot.epoch = epoch;
        }
        books.journal().keep_for_ms = keep_for_ms;
    }

    /// How long the store must keep the record of the call's `once` key. One that ran out before
    /// its run had ended would let a waiter repeat it.
    pub fn once_ttl(&self, books: &Books) -> Option<std::time::Duration> {
        self.keep_for.filter(|_| books.once.tally.running.is_none())
    }
}

impl OpenRun {
    fn tally(&self, books: &Books) -> Option<Tally> {
        match &self.occurrence {
            Occurrence::Any => None,
            Occurrence::Tick(tick) => books.job.tick_tally(tick.reading).cloned(),
            Occurrence::Due(timing) => books.job.due_tally(books.job.place_of(timing).at),
            Occurrence::Once(_) => Some(books.once.tally.clone()),
        }
    }

    fn set_tally(&self, books: &mut Books, tally: Tally) {
        match &self.occurrence {
            _ if !self.is_tallied => {}
            Occurrence::Any => {}
            Occurrence::Tick(tick) => books.job.set_tick_tally(tick, tally),
            Occurrence::Due(timing) => books.job.set_due_tally(books.job.place_of(timing), tally),
            Occurrence::Once(key) => {
                // A late result must not hide the slot of the run that has taken over.
                let is_latest = tally.running.is_none_or(|run| run == self.stored.run);
                let last =
                    if is_latest { Some(self.stored.clone()) } else { books.once.last.take() };
                let generation = books.job.generation().max(books.once.generation);
                books.once = OnceRecord { key: key.clone(), generation, last, tally };
            }
        }
    }
}
