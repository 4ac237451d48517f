//! Whether a call may start its task.

use super::call::{Books, Call};
use super::run::RunId;
use super::tally::Tally;
use crate::error::{Argument, Error, Result};
use crate::occurrence::{Occurrence, Source, Timing};
use crate::outcome::Skip;
use crate::reason::Reason;
use crate::time::{DueTime, LATE_AFTER, zone_name};

#[derive(Debug)]
pub enum Verdict {
    Start(Prior),
    Skip(Skip),
    /// Look at this slot's lock to see whether the run is alive, and ask again with that sighting.
    Inspect {
        run: RunId,
        slot: u32,
    },
}

/// What a start would follow.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Prior {
    Nothing,
    /// A failure, of the attempt with this number.
    Failure(u32),
    Crash,
}

/// What a look at a run's lock showed. If the lock was gone, the books must have been read since,
/// for the run may have ended just before.
#[derive(Clone, Copy)]
pub struct Sighting {
    pub run: RunId,
    pub is_alive: bool,
}

impl Call {
    pub fn decide(&self, books: &Books, seen: Option<Sighting>, now_ms: u64) -> Result<Verdict> {
        let tally = self.tally(books);
        let skip = |reason| Ok(Verdict::Skip(Skip::new(reason, &tally.holder)));
        let is_once = matches!(self.asked, Occurrence::Once(_));
        let pause = books.job.pause(now_ms).filter(|_| !self.is_nested);
        match pause {
            _ if self.again => {}
            Some(pause) if !(is_once && tally.done) => {
                return Ok(Verdict::Skip(Skip::new(Reason::Paused, &pause.holder)));
            }
            _ if tally.done => return skip(Reason::Done),
            _ => {}
        }
        if let Some(run) = tally.running {
            let slot = books.once.running().map_or(0, |(_, slot)| slot);
            match seen.filter(|seen| seen.run == run) {
                None => return Ok(Verdict::Inspect { run, slot }),
                Some(Sighting { is_alive: true, .. }) => return skip(Reason::Running),
                Some(_) => {}
            }
        }
        if self.again {
            return Ok(Verdict::Start(Prior::Nothing));
        } else if !self.has_attempt_left(books) {
            return skip(Reason::Exhausted);
        } else if let (Occurrence::Due(timing), 0) = (&self.asked, tally.attempts)
            && let Some(skip) = self.bygone(books, timing, now_ms)?
        {
            return Ok(Verdict::Skip(skip));
        }
        Ok(Verdict::Start(match tally {
            Tally { running: Some(_), .. } => Prior::Crash,
            Tally { attempts: 0, .. } => Prior::Nothing,
            Tally { attempts, .. } => Prior::Failure(attempts),
        }))
    }

    /// After a lost reply, a call may meet its own start.
    pub fn is_started_as(&self, books: &Books, run: RunId) -> bool {
        self.tally(books).running == Some(run)
    }

    pub fn has_attempt_left(&self, books: &Books) -> bool {
        let tally = self.tally(books);
        self.again || (tally.attempts < self.attempts && !tally.stopped)
    }

    /// How many of the occurrence's runs have ended or been given up.
    pub fn attempts_ended(&self, books: &Books) -> u32 {
        let tally = self.tally(books);
        tally.attempts.saturating_sub(tally.running.is_some().into())
    }

    /// Whether no scheduler that has this schedule fired for this due time just now.
    fn is_late(&self, timing: &Timing) -> bool {
        timing.source == Source::Clock
            && self.made_ms > timing.due.at + LATE_AFTER
            && !timing.schedule.as_ref().is_some_and(|schedule| schedule.is_interval())
    }

    /// A due time with no run may yet be past running: its run may have dropped out of the record,
    /// or have been made under an earlier schedule.
    fn bygone(&self, books: &Books, timing: &Timing, now_ms: u64) -> Result<Option<Skip>> {
        let (job, at) = (&books.job, timing.due.at);
        let holder = job.runs.first().map_or("an earlier holder", |run| &run.holder);
        if job.has_dropped(books.job.place_of(timing).at) {
            if timing.source != Source::Hand {
                return Ok(Some(Skip::new(Reason::Missed, holder)));
            }
            return Err(Error::invalid(format!(
                "{} {} is too old for its result to be known, so it needs {}",
                Argument("due"),
                DueTime::new(at, &timing.zone),
                Argument("again"),
            )));
        }
        let changed_ms = job.schedule.as_ref().map_or(0, |stored| stored.changed_ms);
        if !(self.is_late(timing) && (at < changed_ms || job.has_other_schedule(timing))) {
            return Ok(None);
        }
        let latest = job.intervals().map(|it| it.from).filter(|&from| from <= now_ms).max();
        let is_done = latest.and_then(|at| job.due_tally(at)).is_some_and(|it| it.done)
            && job.expected(now_ms) > Some(now_ms);
        Ok(Some(Skip::new(if is_done { Reason::Done } else { Reason::Missed }, holder)))
    }

    /// What is worth a warning when the call first reads the books.
    pub fn doubt(&self, name: &str, books: &Books) -> Option<String> {
        let Occurrence::Due(timing) = &self.asked else { return None };
        let (ours, stored) = (timing.schedule.as_ref()?, books.job.schedule.as_ref()?);
        let zone = zone_name(&timing.zone);
        if books.job.has_other_schedule(timing) {
            return Some(format!(
                "job {name:?} has the schedule {:?} in {zone} here, but last ran with {:?} in {:?}",
                ours.expression, stored.expression, stored.timezone,
            ));
        }
        (self.is_late(timing) && self.tally(books).done).then(|| {
            format!(
                "job {name:?} was called long after its latest due time, {} in {zone}, which is \
                 done; if a scheduler made this call, it may be on another time zone or cron dialect",
                DueTime::new(timing.due.at, &timing.zone),
            )
        })
    }

    /// Notes what a skipped call knows and `check` must. True if that changed the job's record.
    pub fn note_skip(&self, books: &mut Books, reason: Reason, now_ms: u64) -> bool {
        let Occurrence::Due(timing) = &self.asked else { return false };
        let is_unstarted = self.tally(books).attempts == 0;
        match reason {
            Reason::Paused if is_unstarted && timing.source != Source::Hand => {
                books.job.note_paused(timing.due)
            }
            Reason::Done | Reason::Missed if self.is_late(timing) => {
                books.job.note_change(timing, now_ms)
            }
            _ => false,
        }
    }
}
