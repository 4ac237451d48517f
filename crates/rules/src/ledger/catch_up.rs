//! Which due times `catch_up` owes.

use std::time::Duration;

use super::call::Call;
use super::record::JobRecord;
use crate::duration::check_range;
use crate::error::{Argument, Error, Result};
use crate::occurrence::{Occurrence, Source, Timing};
use crate::options::Options;
use crate::schedule::Due;
use crate::time::{label, millis, zone_name};

const MOST_DUE_TIMES: usize = 10_000;

/// A `catch_up` whose arguments have been checked.
pub struct CatchUp {
    options: Options,
    attempts: u32,
    /// `None` if the job's stored schedule applies.
    timing: Option<Timing>,
    since_ms: u64,
    now_ms: u64,
    each: bool,
}

impl CatchUp {
    pub fn new(options: &Options, within: Duration, each: bool, now_ms: u64) -> Result<Self> {
        check_range("within", within)?;
        let stray = [
            ("once", options.once.is_some()),
            ("tick", options.tick.is_some()),
            ("slots", options.slot_count() > 1),
            ("again", options.again == Some(true)),
            ("due", options.due.is_some() && options.next_due.is_none()),
        ];
        if let Some((name, _)) = stray.iter().find(|(_, is_set)| *is_set) {
            let [name, call] = [*name, "catch_up"].map(Argument);
            return Err(Error::invalid(format!("{name} can't be used with {call}")));
        }
        with_due(options, now_ms).check()?;
        let timing = match Call::new(options, || now_ms)?.map(|call| call.asked) {
            Some(Occurrence::Due(timing)) => Some(*timing),
            _ => None,
        };
        let attempts = options.attempts.map_or(1, |count| count as u32);
        let since_ms = now_ms.saturating_sub(millis(within));
        let plan = Self { options: options.clone(), attempts, timing, since_ms, now_ms, each };
        plan.timing.iter().try_for_each(|timing| plan.window(timing).map(drop))?;
        Ok(plan)
    }

    /// The options by which it rides out a failing store, as each of its calls will.
    pub fn waiting_options(&self) -> Options {
        with_due(&self.options, self.now_ms)
    }

    /// Notes in `job` a change of schedule that this call is the first to show. True if it did.
    pub fn note_change(&self, job: &mut JobRecord) -> bool {
        let timing = self.timing.as_ref().filter(|timing| timing.source == Source::Clock);
        timing.is_some_and(|timing| job.note_change(timing, self.now_ms))
    }

    /// The options of one call for each due time that is owed, oldest first. One whose run has no
    /// result yet is among them if it has an attempt left, so that the next waits its turn.
    pub fn owed(&self, job: &JobRecord) -> Result<Vec<Options>> {
        let stored = || {
            let schedule = job.stored_schedule()?;
            let (due, zone) = (schedule.latest(self.now_ms).ok()?, schedule.zone.clone());
            Some(Timing { due, zone, schedule: Some(schedule), source: Source::Clock })
        };
        let timing = match self.timing.clone().or_else(stored) {
            Some(timing) if job.is_scheduled() && job.pause(self.now_ms).is_none() => timing,
            None if job.has_started() => {
                let [call, schedule] = ["catch_up", "schedule"].map(Argument);
                return Err(Error::invalid(format!(
                    "{call} needs {schedule}: the job has none stored"
                )));
            }
            _ => return Ok(Vec::new()),
        };
        let changed_ms = job.schedule.as_ref().map_or(0, |stored| stored.changed_ms);
        let is_owed = |due: &Due| match job.due_tally(due.at).filter(|it| it.attempts > 0) {
            _ if due.at < changed_ms || job.was_paused_at(due.at) => false,
            Some(tally) => !tally.done && !tally.stopped && tally.attempts < self.attempts,
            None => job.is_unserved(due.at),
        };
        let options = |due: Due| {
            let mut options = with_due(&self.options, due.at);
            if let (Some(schedule), Source::Clock) = (&timing.schedule, timing.source) {
                options.schedule = Some(schedule.expression.clone());
                options.timezone =
                    schedule.zone.iana_name().map(|_| zone_name(&timing.zone).into());
            }
            options
        };
        Ok(self.window(&timing)?.into_iter().filter(is_owed).map(options).collect())
    }

    fn window(&self, timing: &Timing) -> Result<Vec<Due>> {
        let (Some(schedule), Source::Clock) = (&timing.schedule, timing.source) else {
            return Ok(Vec::from_iter(Some(timing.due).filter(|due| due.at >= self.since_ms)));
        };
        let most = if self.each { MOST_DUE_TIMES + 1 } else { 1 };
        let past = schedule.past(self.now_ms).take_while(|due| due.at >= self.since_ms);
        let mut window: Vec<_> = past.take(most).collect();
        window.reverse();
        if window.len() > MOST_DUE_TIMES {
            let within = Argument("within");
            let message = format!("{within} covers more than {MOST_DUE_TIMES} due times");
            return Err(Error::invalid(message).with_hint("give a shorter window"));
        }
        Ok(window)
    }
}

fn with_due(options: &Options, at: u64) -> Options {
    options.clone().due(label(at))
}
