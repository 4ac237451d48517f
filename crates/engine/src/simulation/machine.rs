//! One simulated process: its timers, its wall clock and its chance.

use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};
use std::{io, mem};

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use tslock_rules::Instant;
use tslock_runtime::{Host, Job, Scheduler, Step, ThreadPool, lock};
use tslock_store::api::Capabilities;

use super::network::{Link, Network, Outbox};
use crate::{ClientHandle, Settings};

pub const TIMEOUT: Duration = Duration::from_secs(2);

/// What the world and its machines both see.
pub struct Shared {
    pub now: Mutex<Instant>,
    pub outbox: Outbox,
    /// Whether the store is like PostgreSQL, or else like Redis.
    pub has_slow_writes: bool,
    connections: Arc<()>,
    chance: Mutex<StdRng>,
}

impl Shared {
    pub fn new(seed: u64) -> Arc<Self> {
        let (now, outbox, connections) = Default::default();
        let chance = Mutex::new(StdRng::seed_from_u64(seed));
        Arc::new(Self { now, outbox, has_slow_writes: seed % 2 == 1, connections, chance })
    }

    pub fn now(&self) -> Instant {
        *lock(&self.now)
    }

    pub fn open_connections(&self) -> usize {
        Arc::strong_count(&self.connections) - 1
    }

    pub fn below(&self, bound: u64) -> u64 {
        lock(&self.chance).random_range(0..bound)
    }

    pub fn percent(&self, odds: u64) -> bool {
        self.below(100) < odds
    }

    /// A duration of less than this many milliseconds.
    pub fn under(&self, millis: u64) -> Duration {
        Duration::from_micros(self.below(millis * 1000))
    }

    pub fn pick<T: Copy>(&self, choices: &[T]) -> T {
        choices[self.below(choices.len() as u64) as usize]
    }
}

pub struct Machine {
    pub shared: Arc<Shared>,
    /// How far ahead its wall clock is.
    pub skew: Duration,
    /// It runs nothing until then. A crash is a pause that outlasts the scenario.
    pub paused_until: Mutex<Instant>,
    pub link: Link,
    scheduler: Scheduler,
    /// What would run on threads of its own.
    jobs: Mutex<Vec<Job>>,
}

impl Machine {
    pub fn new(shared: &Arc<Shared>, skew: Duration) -> Arc<Self> {
        let (paused_until, link, scheduler, jobs) = Default::default();
        Arc::new(Self { shared: shared.clone(), skew, paused_until, link, scheduler, jobs })
    }

    pub fn client(self: &Arc<Self>, holder: &str) -> ClientHandle {
        let holder = Some(holder.to_owned());
        let has_slow_writes = self.shared.has_slow_writes;
        let network = Network {
            outbox: self.shared.outbox.clone(),
            link: self.link.clone(),
            connections: Arc::downgrade(&self.shared.connections),
            capabilities: Capabilities { has_slow_writes, lists: true, ..Capabilities::default() },
            depth: if has_slow_writes { 8 } else { 64 },
        };
        ClientHandle::on(
            self.clone(),
            Settings { holder, timeout: TIMEOUT, ..Settings::new(Arc::new(network)) },
            None,
        )
    }

    /// Runs its tasks, timers and jobs until all of them wait.
    pub fn settle(&self) {
        let mut is_busy = true;
        while mem::take(&mut is_busy) {
            while self.scheduler.step(self.now()) {}
            let mut jobs = mem::take(&mut *lock(&self.jobs));
            jobs.retain_mut(|job| {
                let step = job();
                is_busy |= step != Step::Waited;
                step != Step::Finished
            });
            let mut started = lock(&self.jobs);
            is_busy |= !started.is_empty();
            started.splice(..0, jobs);
            drop(started);
            is_busy |= self.scheduler.step(self.now());
        }
    }

    /// When it next has something to do by itself. A job that waits looks at the clock often.
    pub fn next_wake(&self) -> Option<Instant> {
        if !self.is_running() {
            return Some(self.paused_until());
        }
        let look = self.is_calling().then(|| self.now() + Duration::from_millis(100));
        look.into_iter().chain(self.scheduler.next_timer()).min()
    }

    pub fn paused_until(&self) -> Instant {
        *lock(&self.paused_until)
    }

    /// Whether it has a request in flight.
    pub fn is_calling(&self) -> bool {
        !lock(&self.jobs).is_empty()
    }

    pub fn is_running(&self) -> bool {
        self.paused_until() <= self.now()
    }

    pub fn pause(&self, duration: Duration) {
        *lock(&self.paused_until) = self.paused_until().max(self.now() + duration);
    }

    pub async fn sleep(&self, duration: Duration) {
        (self as &dyn Host).sleep(duration).await;
    }
}

impl Host for Machine {
    fn now(&self) -> Instant {
        self.shared.now()
    }

    fn wall_clock(&self) -> SystemTime {
        SystemTime::UNIX_EPOCH + Instant::default().until(self.now()) + self.skew
    }

    fn random(&self) -> u128 {
        lock(&self.shared.chance).random()
    }

    fn scheduler(&self) -> &Scheduler {
        &self.scheduler
    }

    fn start_job(&self, _threads: &Arc<ThreadPool>, job: Job) -> io::Result<()> {
        lock(&self.jobs).push(job);
        Ok(())
    }
}
