//! Taking a lock, and waiting for one.

use std::sync::Arc;
use std::time::Duration;

use tslock_rules::Write;
use tslock_rules::error::Result;
use tslock_rules::event::EventKind;
use tslock_rules::ledger::Waiter;
use tslock_rules::options::Options;
use tslock_rules::outcome::{Attempt, Skip};
use tslock_rules::reason::Reason;
use tslock_store::api::{Entry, Failure, Key, Kind};

use super::claim::Claim;
use super::grant::Grant;
use super::handle::LockHandle;
use super::held::Held;
use super::locker::Locker;
use super::polls::SharedPoll;
use super::slots::find_free_slot;
use super::waiting::{rest, rides_out, unless_closed};
use crate::fair::Place;
use crate::job::Job;
use crate::link::Link;

/// The holder that refused a call's last try may be just about to record the start of the same
/// occurrence, which makes the skip no failure. So the call looks this many more times.
const LAST_LOOKS: usize = 2;

/// `name` and `options` have been checked.
pub async fn acquire(
    locker: &Arc<Locker>,
    name: &str,
    options: &Options,
    job: Option<Box<Job>>,
) -> Result<Attempt<Grant>> {
    let link = &*locker.link;
    let key = link.keys.of(Kind::Lock, name)?;
    locker.check_open()?;
    let started = link.host.now();
    link.notifier.event(EventKind::Attempt, name, |_| ());
    let place = (options.fair == Some(true))
        .then(|| Place::new(&locker.queues, name).map(Box::new))
        .transpose()?;
    let waiter = Waiter::new(options, job.as_ref().map(|job| &job.call), started);
    let (poll, unsettled) = (None, None);
    let mut acquisition = Acquisition { locker, key, options, waiter, job, place, poll, unsettled };
    let mut attempt = acquisition.run().await?;
    let elapsed = || started.until(link.host.now());
    match &mut attempt {
        Attempt::Won(_) => link.notifier.event(EventKind::Acquired, name, |event| {
            event.holder = Some(link.holder.to_string());
            event.elapsed = Some(elapsed());
        }),
        Attempt::Skipped(skip) => {
            announce_skip(
                link,
                name,
                &acquisition.waiter,
                acquisition.job.as_deref(),
                skip,
                elapsed(),
            );
        }
    }
    Ok(attempt)
}

/// Decides whether `skip` is a failure, and tells the log and the event callback.
pub fn announce_skip(
    link: &Link,
    name: &str,
    waiter: &Waiter<'_>,
    job: Option<&Job>,
    skip: &mut Skip,
    elapsed: Duration,
) {
    waiter.judge(job.map(|job| &job.call), skip);
    if skip.reason == Reason::Missed {
        let occurrence = job.and_then(Job::label).unwrap_or_default();
        link.notifier.warn(format!("job {name:?} missed its run for {occurrence}"));
    }
    link.notifier.skip(name, skip, elapsed);
}

/// One call's tries.
struct Acquisition<'a> {
    locker: &'a Arc<Locker>,
    key: Arc<Key>,
    options: &'a Options,
    waiter: Waiter<'a>,
    job: Option<Box<Job>>,
    place: Option<Box<Place>>,
    poll: Option<Arc<SharedPoll>>,
    /// A grant whose start must be taken back first, or the call would take it for a crash.
    unsettled: Option<Box<Grant>>,
}

impl Acquisition<'_> {
    async fn run(&mut self) -> Result<Attempt<Grant>> {
        let (locker, link) = (self.locker, &*self.locker.link);
        loop {
            self.waiter.handle_try();
            let tried = self.try_once().await;
            let stays = match &tried {
                Ok(Attempt::Won(_)) => false,
                Ok(Attempt::Skipped(skip)) => {
                    let has_attempt_left =
                        self.job.as_ref().is_some_and(|it| it.has_attempt_left());
                    self.waiter.stays_after(skip.reason, has_attempt_left, link.host.now())
                }
                Err(error) => rides_out(locker, &mut self.waiter, &self.key.name, error),
            };
            self.poll.iter().filter(|_| !stays || tried.is_err()).for_each(|poll| poll.reset());
            match tried {
                _ if stays => Box::pin(unless_closed(locker, self.pause())).await?,
                Ok(Attempt::Skipped(skip)) if self.job.is_some() || self.place.is_some() => {
                    return Ok(Attempt::Skipped(Box::pin(self.leave(skip)).await));
                }
                tried => return tried,
            }
        }
    }

    /// Gives the skip that the call ends with.
    async fn leave(&mut self, skip: Skip) -> Skip {
        if let Some(place) = &mut self.place {
            place.leave(true).await;
        }
        let is_in_doubt = skip.reason == Reason::Held && self.options.tracks_results();
        if let Some(job) = self.job.as_mut().filter(|_| is_in_doubt) {
            for _ in 0..LAST_LOOKS {
                match job.look(&mut self.waiter).await {
                    Ok(Some(later)) if later.reason != Reason::Held => return later,
                    Ok(_) => {}
                    Err(_) => break,
                }
            }
        }
        skip
    }

    async fn pause(&mut self) {
        let (locker, link, waiter) = (self.locker, &*self.locker.link, &mut self.waiter);
        if let Some(place) = self.place.as_ref().filter(|it| it.is_queued() && !waiter.is_failing())
        {
            return place.pause(waiter.longest_pause(link.host.now()), waiter.deadline()).await;
        }
        let poll = self.poll.get_or_insert_with(|| {
            let occurrence = self.job.as_ref().and_then(|job| job.label()).unwrap_or_default();
            let slots = self.options.slot_count();
            locker.polls.join(format!("{}\n{slots}\n{occurrence}", self.key.name))
        });
        rest(locker, waiter, poll).await;
    }

    async fn settle(&mut self) -> Result<()> {
        if let Some(grant) = &mut self.unsettled {
            grant.withdraw().await?;
        }
        self.unsettled = None;
        Ok(())
    }

    async fn try_once(&mut self) -> Result<Attempt<Grant>> {
        let (locker, link, options) = (self.locker, &*self.locker.link, self.options);
        if self.unsettled.is_some() {
            Box::pin(self.settle()).await?;
        }
        if (self.job.is_some() || self.place.is_some())
            && let Some(skip) = Box::pin(self.obstacle()).await?
        {
            return Ok(Attempt::Skipped(skip));
        }
        let mut taken = self.take(&self.key, 0).await?;
        if options.slot_count() > 1 && matches!(taken, Attempt::Skipped(_)) {
            taken = Box::pin(self.take_later_slot()).await?.map_or(taken, Attempt::Won);
        }
        let mut grant = match (taken, &mut self.place) {
            (Attempt::Won(grant), _) => grant,
            (refused, Some(place)) if link.host.now() < self.waiter.give_up => {
                return Box::pin(place.join()).await.map(|()| refused);
            }
            (refused, _) => return Ok(refused),
        };
        if self.job.is_some() || self.place.is_some() || options.fence == Some(true) {
            if let Some(place) = &mut self.place {
                Box::pin(place.leave(options.slot_count() > 1)).await;
            }
            let prepared = Box::pin(grant.prepare(options, self.job.clone())).await;
            if let Some(skip) = prepared.transpose() {
                self.unsettled = Some(grant.into());
                // A store that is failing gets the lock back at the next try, or in the background.
                // Any other gets it now: a command may be about to exit.
                if !skip.as_ref().is_err_and(|error| error.is_transient()) {
                    let settled = Box::pin(self.settle()).await;
                    return skip.and_then(|skip| settled.map(|()| Attempt::Skipped(skip)));
                }
                return skip.map(Attempt::Skipped);
            }
        }
        locker.check_open().map(|()| Attempt::Won(grant))
    }

    /// What stands in the way before the lock itself: the occurrence's state, or a waiter ahead.
    async fn obstacle(&mut self) -> Result<Option<Skip>> {
        let link = &*self.locker.link;
        if let Some(job) = &mut self.job
            && let Some(skip) = job.look(&mut self.waiter).await?
        {
            if let Some(place) = &mut self.place {
                place.leave(true).await;
            }
            return Ok(Some(skip));
        }
        let Some(place) = &mut self.place else { return Ok(None) };
        if place.is_first(link.host.now() < self.waiter.give_up).await? {
            return Ok(None);
        }
        // The holder's name is needed only for the last answer.
        let entry = match link.host.now() < self.waiter.give_up {
            true => None,
            false => link.inspect(&self.key).await.map_err(|it| link.report(&self.key, it))?,
        };
        Ok(Some(Skip::new(Reason::Held, entry.unwrap_or_else(|| Entry::held_by(b"")).holder)))
    }

    async fn take(&self, key: &Arc<Key>, slot: u32) -> Result<Attempt<Grant>> {
        let (locker, link) = (self.locker, &*self.locker.link);
        let gap = self.job.as_ref().and_then(|job| job.gap_after_last_attempt());
        let write = Write::before_gap(self.options, gap, link.host.now());
        let mut claim = Claim::new(locker, key, &write);
        Ok(match claim.take(write.sent + link.timeout).await? {
            Attempt::Won(receipt) => {
                let held = Held::start(claim, receipt, slot, self.options);
                Attempt::Won(Grant::new(LockHandle { held, run: None }))
            }
            Attempt::Skipped(skip) => Attempt::Skipped(skip),
        })
    }

    async fn take_later_slot(&self) -> Result<Option<Grant>> {
        let (link, name) = (&*self.locker.link, &self.key.name);
        let deadline = link.deadline();
        while let Some(slot) = find_free_slot(link, name, self.options.slot_count()).await? {
            match self.take(&link.keys.slot(name, slot)?, slot).await? {
                Attempt::Won(grant) => return Ok(Some(grant)),
                Attempt::Skipped(_) if link.host.now() < deadline => {}
                Attempt::Skipped(_) => return Err(link.report(&self.key, Failure::contended())),
            }
        }
        Ok(None)
    }
}
