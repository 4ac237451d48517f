//! A caller whose schedule or zone is not the one in the job's record.

use super::record::JobRecord;
use crate::occurrence::{Source, Timing};
use crate::schedule::{Due, Schedule};
use crate::time::zone_name;

impl JobRecord {
    /// The stored schedule, if it differs from `ours` in its zone alone.
    fn same_elsewhere(&self, ours: &Schedule) -> Option<Schedule> {
        let stored = self.schedule.as_ref()?;
        let is_it = stored.expression == ours.expression && stored.timezone != ours.zone_name();
        is_it.then(|| self.stored_schedule())?
    }

    /// The due time under which the record has, or would have, that of `timing`.
    pub(super) fn place_of(&self, timing: &Timing) -> Due {
        let ours = timing.schedule.as_ref().filter(|ours| ours.names_hours());
        let stored = ours.and_then(|ours| self.same_elsewhere(ours));
        let place = stored.and_then(|it| it.counterpart(timing.due.at, &timing.zone).ok());
        place.unwrap_or(timing.due)
    }

    /// Whether the stored schedule is another. A zone with another name but the same time is not.
    pub(super) fn has_other_schedule(&self, timing: &Timing) -> bool {
        let (Some(stored), Some(ours)) = (&self.schedule, &timing.schedule) else { return false };
        let agrees = |theirs: Schedule| {
            theirs.latest(timing.due.at).is_ok_and(|due| due.at == self.place_of(timing).at)
                && self.place_of(timing).at == timing.due.at
        };
        stored.expression != ours.expression
            || (stored.timezone != ours.zone_name()
                && !self.same_elsewhere(ours).is_some_and(agrees))
    }

    /// Makes the caller's schedule the job's, as of `since_ms` if it is another.
    pub(super) fn adopt(&mut self, timing: &Timing, since_ms: u64) {
        if timing.source == Source::Hand && self.intervals().next().is_some() {
            return;
        }
        let Some(ours) = &timing.schedule else {
            let fits = |it: Schedule| it.latest(timing.due.at).is_ok_and(|due| due == timing.due);
            if !self.stored_schedule().is_some_and(fits) {
                (self.schedule, self.timezone) = (None, Some(zone_name(&timing.zone).to_owned()));
            }
            return;
        };
        let is_change = self.has_other_schedule(timing);
        if let Some(old) = self.same_elsewhere(ours).filter(|_| is_change && ours.names_hours()) {
            self.move_due_times(|at| ours.counterpart(at, &old.zone).map_or(at, |due| due.at));
        }
        let stored = self.schedule.get_or_insert_default();
        (stored.expression, stored.timezone) = (ours.expression.clone(), ours.zone_name().into());
        stored.changed_ms = if is_change { since_ms } else { stored.changed_ms };
        self.timezone = None;
    }

    /// Takes in a change of schedule that no run has shown yet. True if there was one.
    pub(super) fn note_change(&mut self, timing: &Timing, now_ms: u64) -> bool {
        let is_change = self.has_other_schedule(timing);
        if is_change {
            self.adopt(timing, now_ms);
            self.expect(timing.due.next, now_ms);
        }
        is_change
    }
}
