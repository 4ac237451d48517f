//! One call's occurrence and limits, and the records that it works on.

use std::time::Duration;

use super::archive::{PAGES, Page};
use super::naming::{self, ByHand};
use super::record::JobRecord;
use super::tally::{OnceRecord, Tally};
use crate::error::Result;
use crate::occurrence::{Occurrence, Source};
use crate::options::Options;
use crate::tick::{Tick, Winner};
use crate::time::LATE_AFTER;

/// What the store has about a job, as far as one call is concerned.
#[derive(Clone, Default)]
pub struct Books {
    pub job: JobRecord,
    /// The record of the call's slot, unless that is the first.
    pub slot: Option<JobRecord>,
    pub once: OnceRecord,
    /// Who has had the call's tick.
    pub winner: Option<Winner>,
    /// The archive of the call's slot, once it has been read.
    pub pages: Option<[Page; PAGES]>,
}

impl Books {
    /// The record that has the call's run.
    pub fn journal(&mut self) -> &mut JobRecord {
        self.slot.as_mut().unwrap_or(&mut self.job)
    }
}

#[derive(Clone)]
pub struct Call {
    pub(super) asked: Occurrence,
    /// What `resolve` has yet to turn into `asked`.
    by_hand: Option<ByHand>,
    pub(super) attempts: u32,
    pub(super) again: bool,
    pub(super) keep_for: Option<Duration>,
    pub(super) slots: u32,
    /// When the call was made.
    pub(super) made_ms: u64,
    /// Whether it runs inside a task that has the lock, and so is part of a run in progress.
    pub is_nested: bool,
}

impl Call {
    /// `None` for a plain lock.
    pub fn new(options: &Options, now_ms: impl FnOnce() -> u64) -> Result<Option<Self>> {
        if !options.has_occurrence() && options.keep_for.is_none() && options.again != Some(true) {
            return Ok(None);
        }
        let made_ms = now_ms();
        let (asked, by_hand) = match naming::name(options, made_ms)? {
            Ok(asked) => (asked, None),
            Err(by_hand) => (Occurrence::Any, Some(by_hand)),
        };
        let usual_attempts = if options.once.is_some() { u32::MAX } else { 1 };
        Ok(Some(Self {
            asked,
            by_hand,
            attempts: options.attempts.map_or(usual_attempts, |count| count as u32),
            again: options.again == Some(true),
            keep_for: options.keep_for,
            slots: options.slot_count(),
            made_ms,
            is_nested: false,
        }))
    }

    /// What the caller asked for, before any record was read.
    pub fn asked(&self) -> &Occurrence {
        &self.asked
    }

    /// Settles which occurrence the call is for. It is called after each reading of `job`.
    pub fn resolve(&mut self, job: &JobRecord, now_ms: u64) -> Result<()> {
        if let Some(by_hand) = self.by_hand.take() {
            self.asked = by_hand.resolve(job, now_ms)?;
        }
        // A call that has waited well past the next due time is for that one instead.
        if let Occurrence::Due(timing) = &mut self.asked
            && let (Source::Clock, Some(schedule)) = (timing.source, &timing.schedule)
            && now_ms > timing.due.next.saturating_add(LATE_AFTER)
        {
            timing.due = schedule.latest(now_ms)?;
        }
        Ok(())
    }

    /// A tick that has been won goes by its winner's reading of the clock.
    pub fn occurrence(&self, books: &Books) -> Occurrence {
        match (&self.asked, &books.winner) {
            (Occurrence::Tick(tick), Some(winner)) => {
                Occurrence::Tick(Tick { reading: winner.reading, ..*tick })
            }
            (asked, _) => asked.clone(),
        }
    }

    /// The tick that this call must record as spent before its task starts. A run by hand between
    /// two ticks must not use up the second.
    pub fn tick_to_spend(&self, books: &Books) -> Option<Tick> {
        let Occurrence::Tick(tick) = &self.asked else { return None };
        (books.winner.is_none() && !self.again).then_some(*tick)
    }

    /// Whether the tick has been won, and the job's record shows nothing of that.
    pub fn lacks_tick_tally(&self, books: &Books) -> bool {
        books.winner.as_ref().is_some_and(|it| books.job.tick_tally(it.reading).is_none())
    }

    /// Whether the tick seems to have no winner, though a caller that read the same millisecond from
    /// its clock has started it. A start by this call would write over that one's tally.
    pub fn lacks_tick_winner(&self, books: &Books) -> bool {
        let (Occurrence::Tick(tick), None) = (&self.asked, &books.winner) else { return false };
        books.job.tick_tally(tick.reading).is_some_and(|tally| tally.attempts > 0)
    }

    /// What has become of the call's occurrence.
    pub(super) fn tally(&self, books: &Books) -> Tally {
        match (&self.asked, &books.winner) {
            (Occurrence::Any, _) | (Occurrence::Tick(_), None) => Tally::default(),
            // `try_lock` keeps no tally, so a tick that it won counts as done.
            (Occurrence::Tick(_), Some(winner)) => (books.job.tick_tally(winner.reading).cloned())
                .unwrap_or_else(|| Tally::settled(1, true, &winner.holder)),
            (Occurrence::Due(timing), _) => {
                books.job.due_tally(books.job.place_of(timing).at).unwrap_or_default()
            }
            (Occurrence::Once(_), _) => books.once.tally.clone(),
        }
    }

    /// The gap after a scheduled run that nobody could take over, if the next start is such a run.
    pub fn gap_after_last_attempt(&self, books: &Books) -> Option<Duration> {
        let is_last = self.tally(books).attempts.saturating_add(1) >= self.attempts;
        Some(self.asked.gap()).filter(|gap| is_last && !gap.is_zero())
    }

    /// Whether a start that nobody follows up would leave its key out of attempts. `check` must
    /// then be able to find the key before that start is written.
    pub fn has_one_attempt(&self) -> bool {
        self.attempts == 1
    }
}
