//! What an operator does to a job: `pause`, `resume`, `stop`, and planning a `catch_up`.

use std::time::Duration;

use tslock_rules::description::Pause;
use tslock_rules::duration::check_positive;
use tslock_rules::error::{Argument, Error, Result};
use tslock_rules::ledger::{CatchUp, JobRecord, OnceRecord};
use tslock_rules::names::{check_name, check_text};
use tslock_rules::options::Options;

use crate::state::Engine;
use crate::views::Depth;

const LONGEST_REASON: usize = 200;

impl Engine {
    pub async fn pause(&self, name: &str, length: Duration, reason: Option<&str>) -> Result<Pause> {
        check_positive("duration", length)?;
        let reason = reason.map(str::trim).filter(|reason| !reason.is_empty());
        reason.map_or(Ok(()), |it| check_text(Argument("reason"), it, LONGEST_REASON))?;
        let pause = |job: &mut JobRecord| {
            job.has_started().then(|| job.begin_pause(length, reason, &self.holder, self.now_ms()))
        };
        self.edit_journal(name, 0, pause).await?.ok_or_else(|| no_history(name))
    }

    /// True if the job was paused.
    pub async fn resume(&self, name: &str) -> Result<bool> {
        let resume = |job: &mut JobRecord| job.has_started().then(|| job.end_pause(self.now_ms()));
        self.edit_journal(name, 0, resume).await?.ok_or_else(|| no_history(name))
    }

    /// True if there was a run to ask.
    pub async fn stop(&self, name: &str) -> Result<bool> {
        let view = self.view(name, Depth::Records, None).await?;
        if !view.job.has_started() {
            return Err(no_history(name));
        }
        let (runs, mut slots): (Vec<_>, Vec<_>) = view.unsettled().into_iter().unzip();
        // First what decides, so that nobody takes over a run that has stopped.
        for record in
            view.keys.iter().filter(|it| it.tally.running.is_some_and(|it| runs.contains(&it)))
        {
            let key = self.once_key(name, &record.key)?;
            let ask = |record: &mut OnceRecord| record.tally.ask_to_stop(&runs);
            let asked = async { self.update(&mut self.read(&key).await?, None, ask).await };
            asked.await.map_err(|failure| self.report(&key, failure))?;
        }
        slots.sort_unstable();
        slots.dedup();
        for slot in slots {
            self.edit_journal(name, slot, |journal| journal.ask_to_stop(&runs)).await?;
        }
        Ok(!runs.is_empty())
    }

    /// The options of one call for each due time that is owed, oldest first.
    pub async fn owed(
        &self,
        name: &str,
        options: &Options,
        within: Duration,
        each: bool,
    ) -> Result<Vec<Options>> {
        let plan = CatchUp::new(options, within, each, self.now_ms())?;
        let owed = |job: &mut JobRecord| {
            plan.note_change(job);
            plan.owed(job)
        };
        let patient = plan.waiting_options();
        self.outlasting(name, &patient, || self.edit_journal(name, 0, owed)).await?
    }

    async fn edit_journal<R>(
        &self,
        name: &str,
        slot: u32,
        edit: impl FnMut(&mut JobRecord) -> R,
    ) -> Result<R> {
        check_name(name)?;
        let key = self.journal_key(name, slot)?;
        let ttl = |job: &JobRecord| job.ttl(self.now_ms());
        let edited = async { self.update_with(&mut self.read(&key).await?, ttl, edit).await };
        edited.await.map_err(|failure| self.report(&key, failure))
    }
}

fn no_history(name: &str) -> Error {
    Error::invalid(format!("job {name:?} has no history"))
        .with_hint("only a job with a schedule, a once key, a tick or keep_for has one; check its name and env")
}
