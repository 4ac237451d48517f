//! What an operator does to a job: `pause`, `resume`, `stop`, and planning a `catch_up`.

use std::time::Duration;

use tslock_rules::description::Pause;
use tslock_rules::duration::check_positive;
use tslock_rules::error::{Argument, Error, Result};
use tslock_rules::ledger::{CatchUp, JobRecord, OnceRecord};
use tslock_rules::names::{check_name, check_text};
use tslock_rules::options::Options;

use crate::link::{Link, Side};
use crate::lock::{Locker, outlasting};
use crate::views::{Depth, view};

const LONGEST_REASON: usize = 200;

pub async fn pause(
    link: &Link,
    name: &str,
    length: Duration,
    reason: Option<&str>,
) -> Result<Pause> {
    check_positive("duration", length)?;
    let reason = reason.map(str::trim).filter(|reason| !reason.is_empty());
    reason.map_or(Ok(()), |it| check_text(Argument("reason"), it, LONGEST_REASON))?;
    let pause = |job: &mut JobRecord| {
        job.has_started().then(|| job.begin_pause(length, reason, &link.holder, link.now_ms()))
    };
    edit_journal(link, name, 0, pause).await?.ok_or_else(|| no_history(name))
}

/// True if the job was paused.
pub async fn resume(link: &Link, name: &str) -> Result<bool> {
    let resume = |job: &mut JobRecord| job.has_started().then(|| job.end_pause(link.now_ms()));
    edit_journal(link, name, 0, resume).await?.ok_or_else(|| no_history(name))
}

/// True if there was a run to ask.
pub async fn stop(link: &Link, name: &str) -> Result<bool> {
    let view = view(link, name, Depth::Records, None).await?;
    if !view.job.has_started() {
        return Err(no_history(name));
    }
    let (runs, mut slots): (Vec<_>, Vec<_>) = view.unsettled().into_iter().unzip();
    // First what decides, so that nobody takes over a run that has stopped.
    for record in
        view.keys.iter().filter(|it| it.tally.running.is_some_and(|it| runs.contains(&it)))
    {
        let key = link.keys.once(name, &record.key)?;
        let ask = |record: &mut OnceRecord| record.tally.ask_to_stop(&runs);
        let asked = async { Side::read(link, &key).await?.update(link, None, ask).await };
        asked.await.map_err(|failure| link.report(&key, failure))?;
    }
    slots.sort_unstable();
    slots.dedup();
    for slot in slots {
        edit_journal(link, name, slot, |journal| journal.ask_to_stop(&runs)).await?;
    }
    Ok(!runs.is_empty())
}

/// The options of one call for each due time that is owed, oldest first.
pub async fn owed(
    locker: &Locker,
    name: &str,
    options: &Options,
    within: Duration,
    each: bool,
) -> Result<Vec<Options>> {
    let link = &*locker.link;
    let plan = CatchUp::new(options, within, each, link.now_ms())?;
    let owed = |job: &mut JobRecord| {
        plan.note_change(job);
        plan.owed(job)
    };
    let patient = plan.waiting_options();
    outlasting(locker, name, &patient, || edit_journal(link, name, 0, owed)).await?
}

async fn edit_journal<R>(
    link: &Link,
    name: &str,
    slot: u32,
    edit: impl FnMut(&mut JobRecord) -> R,
) -> Result<R> {
    check_name(name)?;
    let key = link.keys.journal(name, slot)?;
    let ttl = |job: &JobRecord| job.ttl(link.now_ms());
    let edited = async { Side::read(link, &key).await?.update_with(link, ttl, edit).await };
    edited.await.map_err(|failure| link.report(&key, failure))
}

fn no_history(name: &str) -> Error {
    Error::invalid(format!("job {name:?} has no history"))
        .with_hint("only a job with a schedule, a once key, a tick or keep_for has one; check its name and env")
}
