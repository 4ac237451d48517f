//! From a call's options to its occurrence.

use jiff::tz::TimeZone;

use super::record::JobRecord;
use crate::due::Named;
use crate::error::{Argument, Error, Result};
use crate::occurrence::{Occurrence, Source, Timing};
use crate::options::Options;
use crate::schedule::{Due, Schedule};
use crate::tick::Tick;
use crate::time::{MINUTE, MOST_AHEAD, find_zone, from_unix_millis};

/// The occurrence, unless only the job's record can say which it is.
pub fn name(options: &Options, now_ms: u64) -> Result<std::result::Result<Occurrence, ByHand>> {
    if let Some(key) = &options.once {
        return Ok(Ok(Occurrence::Once(key.clone())));
    } else if let Some(period) = options.tick {
        return Ok(Ok(Occurrence::Tick(Tick::new(from_unix_millis(now_ms), period))));
    }
    let zone = options.timezone.as_deref();
    let schedule = options.schedule.as_deref().map(|it| Schedule::parse(it, zone)).transpose()?;
    let zone = match (&schedule, options.schedule.as_deref().is_some_and(Schedule::names_zone)) {
        (Some(schedule), true) => Some(schedule.zone.clone()),
        _ => zone.map(find_zone).transpose()?,
    };
    let due = options.due.as_ref().map(|it| Named::parse("due", it)).transpose()?;
    let next = options.next_due.as_ref().map(|it| Named::parse("next_due", it)).transpose()?;
    let is_again = options.again == Some(true);
    Ok(match (due, next, schedule) {
        (Some(due), Some(next), schedule) => {
            let zone = schedule.as_ref().map(|it| it.zone.clone()).or(zone);
            let zone = zone.unwrap_or_else(TimeZone::system);
            let due = given(&due, &next, schedule.as_ref(), &zone, now_ms)?;
            let source = if is_again { Source::Hand } else { Source::Scheduler };
            Ok(Occurrence::Due(Timing { due, zone, schedule, source }.into()))
        }
        (None, _, Some(schedule)) if !is_again => {
            Ok(timed(schedule.meant(now_ms)?, schedule, Source::Clock))
        }
        (None, _, None) if !is_again => Ok(Occurrence::Any),
        (due, _, schedule) => Err(ByHand { due, schedule, zone, is_again }),
    })
}

fn timed(due: Due, schedule: Schedule, source: Source) -> Occurrence {
    let zone = schedule.zone.clone();
    Occurrence::Due(Timing { due, zone, schedule: Some(schedule), source }.into())
}

/// The scheduler that gave these may be on another machine, whose clock is ahead.
fn given(
    due: &Named,
    next: &Named,
    schedule: Option<&Schedule>,
    zone: &TimeZone,
    now_ms: u64,
) -> Result<Due> {
    let at = schedule.map_or_else(|| due.instant(zone), |it| find(due, it).map(|due| due.at))?;
    check_past(due, at, now_ms + MOST_AHEAD)?;
    match next.instant(zone)? {
        later if later > at => Ok(Due { at, next: later }),
        _ => Err(next.refuse(&format!("is not after {}", Argument("due")))),
    }
}

fn find(due: &Named, schedule: &Schedule) -> Result<Due> {
    let due_times = schedule.upcoming(due.span(&schedule.zone).0).map(|due| due.at);
    schedule.latest(due.pick(due_times, &schedule.zone)?)
}

fn check_past(due: &Named, at: u64, latest_ms: u64) -> Result<()> {
    if at > latest_ms { Err(due.refuse("is in the future")) } else { Ok(()) }
}

/// A call with `due` or `again`, which takes what it leaves out from the job's record.
#[derive(Clone)]
pub struct ByHand {
    due: Option<Named>,
    schedule: Option<Schedule>,
    zone: Option<TimeZone>,
    is_again: bool,
}

impl ByHand {
    pub fn resolve(&self, job: &JobRecord, now_ms: u64) -> Result<Occurrence> {
        let stored = job.schedule.as_ref().filter(|_| job.is_scheduled());
        let own = self.schedule.clone();
        // The zone of the machine at which someone types says nothing about the job.
        let zone = self.zone.clone().filter(|_| self.due.is_some() || stored.is_none());
        let zone = zone.or_else(|| job.zone_name().and_then(|name| find_zone(name).ok()));
        let zone = zone.or(self.zone.clone()).unwrap_or_else(TimeZone::system);
        let schedule = own.or_else(|| Schedule::parse(&stored?.expression, None).ok());
        let Some(mut schedule) = schedule else { return self.without_schedule(job, zone, now_ms) };
        schedule.zone = zone;
        let mut due = match &self.due {
            Some(named) => find(named, &schedule)
                .and_then(|due| check_past(named, due.at, now_ms + MINUTE).map(|()| due))?,
            // Not `meant`: a run just before a due time must not use that one up.
            None => schedule.latest(now_ms)?,
        };
        let theirs = job.stored_schedule().filter(|it| it.expression != schedule.expression);
        due.next = theirs.and_then(|it| it.latest(due.at).ok()).map_or(due.next, |it| it.next);
        Ok(timed(due, schedule, Source::Hand))
    }

    /// The job's scheduler gives its own due times, so only those in the record are known.
    fn without_schedule(&self, job: &JobRecord, zone: TimeZone, now_ms: u64) -> Result<Occurrence> {
        let known = if job.is_scheduled() { job.known_due_times() } else { Vec::new() };
        let at = match &self.due {
            None => known.iter().copied().rfind(|&at| at <= now_ms),
            Some(named) => {
                let at = match named.pick(known.iter().copied(), &zone) {
                    Ok(at) => at,
                    Err(_) if self.is_again => named.instant(&zone)?,
                    Err(_) => return Err(needs_schedule()),
                };
                check_past(named, at, now_ms + MINUTE)?;
                Some(at)
            }
        };
        let Some(at) = at else { return Ok(Occurrence::Any) };
        let last_gap = known.windows(2).next_back().map_or(0, |pair| pair[1] - pair[0]);
        let next = known.iter().copied().find(|&it| it > at).unwrap_or(at + last_gap);
        let timing = Timing { due: Due { at, next }, zone, schedule: None, source: Source::Hand };
        Ok(Occurrence::Due(timing.into()))
    }
}

fn needs_schedule() -> Error {
    let [due, schedule, next, again] = ["due", "schedule", "next_due", "again"].map(Argument);
    Error::invalid(format!(
        "{due} needs {schedule}, {next} or {again}: the job has no stored schedule"
    ))
}
