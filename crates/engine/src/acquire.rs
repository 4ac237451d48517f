//! Taking a lock, and waiting for one.

use std::sync::Arc;
use std::time::Duration;

use futures_lite::future::or;
use tslock_rules::error::Result;
use tslock_rules::event::EventKind;
use tslock_rules::names::check_name;
use tslock_rules::options::Options;
use tslock_rules::outcome::{Attempt, Skip};
use tslock_rules::reason::Reason;
use tslock_rules::{Backoff, Instant, Write};
use tslock_store::api::{Entry, Failure, Key, Kind};
use tslock_store::dispatch::Io;

use super::fair::Place;
use super::grant::Grant;
use super::handle::LockHandle;
use super::held::Held;
use super::job::Job;
use super::polls::SharedPoll;
use super::state::Engine;
use super::sweep::Claim;
use super::task::Scope;

const FIRST_RETRY: Duration = Duration::from_millis(10);
const DEFAULT_RETRY_INTERVAL: Duration = Duration::from_millis(500);

impl Engine {
    /// For `try_lock` and `acquire`.
    pub async fn acquire_handle(
        self: &Arc<Self>,
        io: Io,
        name: &str,
        options: &Options,
    ) -> Result<Attempt<LockHandle>> {
        options.check_for_handle()?;
        let job = Job::new(self, name, options, false)?;
        let is_inside_holder = || Scope::current().has(name);
        Ok(match self.acquire_or_wait(io, name, options, job, is_inside_holder).await? {
            Attempt::Won(grant) => Attempt::Won(grant.into_handle()?),
            Attempt::Skipped(skip) => Attempt::Skipped(skip),
        })
    }

    /// `options` have been checked.
    pub async fn acquire(
        self: &Arc<Self>,
        io: Io,
        name: &str,
        options: &Options,
        job: Option<Box<Job>>,
    ) -> Result<Attempt<Grant>> {
        check_name(name)?;
        let key = self.key(Kind::Lock, name)?;
        self.check_open()?;
        let started = self.host.now();
        self.notifier.event(EventKind::Attempt, name, |_| ());
        let place = (options.fair == Some(true))
            .then(|| Place::new(self, name).map(Box::new))
            .transpose()?;
        let give_up = started + options.wait.unwrap_or_default();
        let mut acquisition =
            Acquisition { engine: self, io, key, options, give_up, job, place, poll: None };
        let mut attempt = acquisition.run().await?;
        let elapsed = || started.until(self.host.now());
        match &mut attempt {
            Attempt::Won(_) => self.notifier.event(EventKind::Acquired, name, |event| {
                event.holder = Some(self.holder.to_string());
                event.elapsed = Some(elapsed());
            }),
            Attempt::Skipped(skip) => self.announce_skip(name, options, skip, elapsed()),
        }
        Ok(attempt)
    }

    /// Decides whether `skip` is a failure, and tells the log and the event callback.
    pub fn announce_skip(&self, name: &str, options: &Options, skip: &mut Skip, elapsed: Duration) {
        let has_waited = options.wait.is_some_and(|wait| !wait.is_zero());
        skip.is_failure = options.tracks_results()
            && (skip.reason == Reason::Exhausted || (has_waited && skip.reason != Reason::Done));
        self.notifier.skip(name, skip, elapsed);
    }
}

/// One call's tries.
struct Acquisition<'a> {
    engine: &'a Arc<Engine>,
    io: Io,
    key: Arc<Key>,
    options: &'a Options,
    give_up: Instant,
    job: Option<Box<Job>>,
    place: Option<Box<Place>>,
    poll: Option<Arc<SharedPoll>>,
}

impl Acquisition<'_> {
    async fn run(&mut self) -> Result<Attempt<Grant>> {
        let (engine, mut was_failing) = (self.engine, false);
        let mut backoff = Backoff::new(FIRST_RETRY, self.longest_pause());
        loop {
            let tried = self.try_once().await;
            let is_refused = matches!(&tried, Ok(Attempt::Skipped(skip)) if self.may_pass(skip));
            let is_failing =
                tried.as_ref().is_err_and(|it| it.is_transient() && self.options.retries_errors());
            self.poll.iter().filter(|_| !is_refused).for_each(|poll| poll.reset());
            if !(is_refused || is_failing) || engine.host.now() >= self.give_up {
                if let (Some(place), Ok(Attempt::Skipped(_))) = (&mut self.place, &tried) {
                    Box::pin(place.leave(self.io, true)).await;
                }
                return tried;
            }
            // One line for each outage, not for each retry.
            if let (Err(error), false) = (tried, std::mem::replace(&mut was_failing, is_failing)) {
                let name = &self.key.name;
                engine.notifier.warn(format!("taking lock {name:?} failed; retrying: {error}"));
            }
            let closed = async { *engine.closed.wait().await };
            Box::pin(or(self.pause(&mut backoff, is_failing), closed)).await;
            engine.check_open()?;
        }
    }

    /// Whether waiting could change the answer. A plain tick is spent as soon as it starts.
    fn may_pass(&self, skip: &Skip) -> bool {
        match skip.reason {
            Reason::Held => true,
            Reason::Running => self.options.tracks_results() || self.options.again == Some(true),
            _ => false,
        }
    }

    fn longest_pause(&self) -> Duration {
        self.options.retry_interval.unwrap_or(DEFAULT_RETRY_INTERVAL)
    }

    async fn pause(&mut self, backoff: &mut Backoff, is_failing: bool) {
        let (host, polls) = (&self.engine.host, &self.engine.polls);
        if let Some(place) = self.place.as_ref().filter(|it| it.is_queued() && !is_failing) {
            return place.pause(self.longest_pause(), self.give_up).await;
        }
        let poll = self.poll.get_or_insert_with(|| {
            let occurrence = self.job.as_ref().and_then(|job| job.label()).unwrap_or_default();
            polls.join(format!("{}\n{}\n{occurrence}", self.key.name, self.options.slot_count()))
        });
        loop {
            let since = host.now();
            host.sleep_until((since + backoff.pause(host.random())).min(self.give_up)).await;
            if host.now() >= self.give_up || poll.is_mine(since, host.now()) {
                return;
            }
        }
    }

    async fn try_once(&mut self) -> Result<Attempt<Grant>> {
        let (engine, io, options) = (self.engine, self.io, self.options);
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
            (refused, Some(place)) if engine.host.now() < self.give_up => {
                return Box::pin(place.join(io)).await.map(|()| refused);
            }
            (refused, _) => return Ok(refused),
        };
        if self.job.is_some() || self.place.is_some() || options.fence == Some(true) {
            if let Some(place) = &mut self.place {
                Box::pin(place.leave(io, options.slot_count() > 1)).await;
            }
            let skip = match Box::pin(grant.prepare(io, options, self.job.clone())).await {
                // A store that is failing gets the lock back in the background.
                Err(error) if error.is_transient() => return Err(error),
                prepared => prepared.transpose(),
            };
            if let Some(skip) = skip {
                // Not in the background: a command is about to exit, or a caller to try again.
                Box::pin(grant.end(io)).await;
                return skip.map(Attempt::Skipped);
            }
        }
        engine.check_open().map(|()| Attempt::Won(grant))
    }

    /// What stands in the way before the lock itself: the occurrence's state, or a waiter ahead.
    async fn obstacle(&mut self) -> Result<Option<Skip>> {
        let (engine, io) = (self.engine, self.io);
        if let Some(job) = &mut self.job
            && let Some(skip) = job.obstacle(io).await?
        {
            if let Some(place) = &mut self.place {
                place.leave(io, true).await;
            }
            return Ok(Some(skip));
        }
        let Some(place) = &mut self.place else { return Ok(None) };
        if place.is_first(io, engine.host.now() < self.give_up).await? {
            return Ok(None);
        }
        // The holder's name is needed only for the last answer.
        let entry = match engine.host.now() < self.give_up {
            true => None,
            false => {
                engine.inspect(io, &self.key).await.map_err(|it| engine.report(&self.key, it))?
            }
        };
        Ok(Some(Skip::new(Reason::Held, entry.unwrap_or_else(|| Entry::held_by(b"")).holder)))
    }

    async fn take(&self, key: &Arc<Key>, slot: u32) -> Result<Attempt<Grant>> {
        let engine = self.engine;
        let write = Write::first(self.options, engine.host.now());
        let mut claim = Claim::new(engine, key, &write);
        Ok(match claim.take(self.io, write.sent + engine.settings.timeout).await? {
            Attempt::Won(receipt) => {
                let held = Held::start(claim, receipt, slot, self.options);
                Attempt::Won(Grant::new(LockHandle { held, run: None }))
            }
            Attempt::Skipped(skip) => Attempt::Skipped(skip),
        })
    }

    async fn take_later_slot(&self) -> Result<Option<Grant>> {
        let (engine, name, deadline) = (self.engine, &self.key.name, self.engine.deadline());
        while let Some(slot) =
            engine.find_free_slot(self.io, name, self.options.slot_count()).await?
        {
            match self.take(&engine.slot_key(name, slot)?, slot).await? {
                Attempt::Won(grant) => return Ok(Some(grant)),
                Attempt::Skipped(_) if engine.host.now() < deadline => {}
                Attempt::Skipped(_) => return Err(engine.report(&self.key, Failure::contended())),
            }
        }
        Ok(None)
    }
}
