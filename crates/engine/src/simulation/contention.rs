//! Clients contend for a few names with every call and option, while the network, their machines
//! and the store misbehave.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_lite::future::{block_on, or, poll_once};
use tslock_rules::Instant;
use tslock_rules::Options;
use tslock_runtime::{Host, lock};
use uuid::Uuid;

use super::for_seeds;
use super::machine::{Machine, Shared, TIMEOUT};
use super::model::{Flaw, Model};
use super::world::{Load, World};
use crate::{ClientHandle, LockHandle};

const NAMES: [&str; 2] = ["billing", "backup"];
const STORMY_SECONDS: u64 = 120;
/// The longest that any lock is asked for. Only a release frees it while the scenario lasts.
const HOUR: Duration = Duration::from_secs(3600);
const CRASH: Duration = Duration::from_secs(10 * 3600);

struct Worker {
    holder: String,
    machine: Arc<Machine>,
    client: ClientHandle,
    notes: Mutex<Notes>,
}

/// What the checks know of a worker's current acquisition.
#[derive(Default)]
struct Notes {
    lock: Option<LockHandle>,
    /// The store forgot its locks since this acquisition began, so it owes the holder nothing.
    excused: bool,
    /// The token that the store forgot while the worker relied on it.
    broken: Option<Uuid>,
    /// Tokens that were broken, and whose unlock said true all the same.
    unreported: Vec<Uuid>,
    /// Names that must stay taken until then.
    minimums: Vec<(&'static str, Instant)>,
    overdue: Option<Duration>,
    grants: u64,
    losses: u64,
}

impl Worker {
    fn duration(&self) -> Duration {
        let shared = &self.machine.shared;
        if shared.percent(20) { HOUR } else { Duration::from_millis(100) + shared.under(8000) }
    }

    fn options(&self) -> Options {
        let (shared, limit) = (&self.machine.shared, self.duration());
        let lease = Duration::from_millis(300) + shared.under(6000);
        let options = match shared.below(3) {
            0 => Options::new().lock_at_most_for(limit),
            1 => Options::new().lease(lease),
            _ => Options::new().lock_at_most_for(limit).lease(lease),
        };
        let minimum = shared.pick(&[Duration::ZERO, shared.under(6000).min(limit)]);
        options.lock_at_least_for(minimum).wait(shared.pick(&[Duration::ZERO, shared.under(5000)]))
    }

    /// Now and then, drops the call halfway.
    async fn perhaps<T>(&self, call: impl Future<Output = T>) -> Option<T> {
        if !self.machine.shared.percent(10) {
            return Some(call.await);
        }
        let cancel = async {
            self.machine.sleep(self.machine.shared.under(10)).await;
            None
        };
        or(async { Some(call.await) }, cancel).await
    }

    async fn work(self: Arc<Self>) {
        let (machine, shared) = (&self.machine, &self.machine.shared);
        while machine.now() < Instant::default() + Duration::from_secs(STORMY_SECONDS) {
            machine.sleep(shared.under(2000)).await;
            let (name, options, asked) = (shared.pick(&NAMES), self.options(), machine.now());
            lock(&self.notes).excused = false;
            let attempt = self.perhaps(self.client.try_lock(name, &options)).await;
            let took = asked.until(machine.now());
            if took > options.wait.unwrap() + TIMEOUT * 2 && machine.paused_until() < asked {
                lock(&self.notes).overdue = Some(took);
            }
            if let Some(Ok(Some(held))) = attempt {
                self.hold(held, name, asked + options.lock_at_least_for.unwrap()).await;
            }
        }
    }

    async fn hold(&self, held: LockHandle, name: &'static str, minimum: Instant) {
        let (machine, shared) = (&self.machine, &self.machine.shared);
        {
            let mut notes = lock(&self.notes);
            (notes.lock, notes.grants) = (Some(held.clone()), notes.grants + 1);
            if !notes.excused {
                notes.minimums.push((name, minimum));
            }
        }
        for _ in 0..shared.below(4) {
            machine.sleep(shared.under(3000)).await;
            let (duration, interval) = (self.duration(), self.duration() / 8);
            drop(match shared.below(4) {
                0 => self.perhaps(held.extend(duration)).await,
                1 => self.perhaps(held.renew(duration)).await,
                2 => self.perhaps(held.auto_renew(interval, duration)).await,
                _ => None,
            });
        }
        lock(&self.notes).lock = None;
        let answer = self.perhaps(held.unlock()).await;
        let mut notes = lock(&self.notes);
        notes.losses += u64::from(held.is_lost());
        if let (Some(token), Some(Ok(true))) = (notes.broken.take(), answer) {
            notes.unreported.push(token);
        }
    }

    fn check(&self, world: &mut World) -> Result<(), String> {
        let (holder, now, mut notes) = (&self.holder, world.shared.now(), lock(&self.notes));
        if let Some(held) = &notes.lock {
            // The signal is read first, since asking whether it is held would also fire it.
            let was_told = block_on(poll_once(held.lost())).is_some();
            let stored = world.store.entry(held.name(), now).map(|entry| entry.holder);
            if !held.is_held() {
                if !was_told && self.machine.is_running() {
                    return Err(format!("{holder} was not told of its loss"));
                }
            } else if !notes.excused && stored.as_ref() != Some(holder) {
                return Err(format!("{holder} believes it holds a lock that is {stored:?}'s"));
            }
        }
        // After an unlock, memcached's rounding allows a minimum to end a second early.
        let leeway = Duration::from_secs(world.store.counts_seconds.into());
        notes.minimums.retain(|&(_, until)| now + leeway < until);
        if notes.minimums.iter().any(|(name, _)| world.store.entry(name, now).is_none()) {
            return Err(format!("{holder}'s minimum was cut short"));
        }
        // A release whose reply is lost can't tell its own work from the store's, and a take that
        // lands late can put back what the store forgot.
        if notes.unreported.drain(..).any(|token| !world.troubled.contains(&token)) {
            return Err(format!("{holder}'s unlock did not report a break"));
        }
        notes.overdue.map_or(Ok(()), |took| Err(format!("{holder}'s call took {took:?}")))
    }
}

fn forget(world: &mut World, workers: &[Arc<Worker>]) {
    for worker in workers {
        let mut notes = lock(&worker.notes);
        if let Some(held) = notes.lock.as_ref().filter(|held| held.is_held() && !notes.excused) {
            notes.broken = world.store.entry(held.name(), world.shared.now()).unwrap().token;
        }
        notes.excused = true;
        notes.minimums.clear();
    }
    world.store.forget_everything();
}

/// Gives how many locks were granted, and how many of those were lost.
fn contend(seed: u64, flaw: Option<Flaw>) -> Result<(u64, u64), String> {
    let shared = Shared::new(seed);
    let store = Model::new(shared.percent(50), flaw);
    let mut world = World::new(shared.clone(), store, shared.pick(&[0, 5, 20, 40]));
    let hire = |number| {
        let (holder, machine) =
            (format!("worker-{number}"), world.add_machine(shared.under(1 << 30)));
        let client = machine.client(&holder);
        let worker = Arc::new(Worker { holder, machine, client, notes: Mutex::default() });
        worker.machine.scheduler().spawn(worker.clone().work()).detach();
        worker
    };
    let workers: Vec<_> = (0..2 + shared.below(6)).map(hire).collect();
    let check = |world: &mut World| workers.iter().try_for_each(|worker| worker.check(world));

    let forgets = shared.percent(30);
    for _ in 0..STORMY_SECONDS {
        world.run(shared.under(2000), check)?;
        let victim = &workers[shared.below(workers.len() as u64) as usize];
        match shared.below(200) {
            0 => victim.machine.pause(CRASH),
            1..20 => victim.machine.pause(shared.under(8000)),
            20..26 => world.outage_until = shared.now() + shared.under(8000),
            26..36 if forgets => forget(&mut world, &workers),
            36..46 => {
                let stuck_key = shared.pick(&[None, None, Some(NAMES[0])]);
                let (latency, write_time) = (shared.under(100), shared.under(30));
                world.load = Load { latency, write_time, stuck_key, slow_key: None };
            }
            46..66 => world.load = Load::default(),
            _ => {}
        }
    }

    (world.faults, world.load) = (0, Load::default());
    world.run(Duration::from_secs(2 * STORMY_SECONDS), check)?;
    let crashed =
        |holder: &str| workers.iter().any(|w| w.holder == holder && !w.machine.is_running());
    for (wait, is_excused) in
        [(Duration::ZERO, &crashed as &dyn Fn(&str) -> bool), (HOUR * 2, &|_| false)]
    {
        world.run(wait, check)?;
        let mut left = NAMES.iter().filter_map(|name| world.store.entry(name, shared.now()));
        if let Some(entry) = left.find(|entry| !is_excused(&entry.holder)) {
            return Err(format!("{}'s lock never became free", entry.holder));
        }
    }
    world.wind_down();
    let total = |count: fn(&Notes) -> u64| workers.iter().map(|w| count(&lock(&w.notes))).sum();
    Ok((total(|notes| notes.grants), total(|notes| notes.losses)))
}

#[test]
fn no_two_believe_they_hold_a_lock_every_break_is_reported_and_all_end_free() {
    let (mut grants, mut losses) = (0, 0);
    for_seeds(0..60, |seed| {
        let counts = contend(seed, None).unwrap();
        (grants, losses) = (grants + counts.0, losses + counts.1);
    });
    println!("{grants} locks were granted, and {losses} of them lost");
    assert!(losses > 0 && grants > losses, "the scenario did not test both outcomes");
}

#[test]
fn the_checks_catch_an_unguarded_delete_and_a_ttl_without_slack() {
    for flaw in [Flaw::UnguardedDelete, Flaw::NoSlack] {
        let mut complaints = (0..20).filter_map(|seed| contend(seed, Some(flaw)).err());
        assert!(complaints.any(|complaint| complaint.contains("believes it holds")), "{flaw:?}");
    }
}

#[test]
fn a_seed_replays_exactly() {
    (0..10).for_each(|seed| assert_eq!(contend(seed, None), contend(seed, None)));
}
