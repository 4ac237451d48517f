//! One simulated process: its timers, its wall clock and its chance.

use std::future::poll_fn;
use std::sync::{Arc, Mutex};
use std::task::Poll;
use std::time::{Duration, SystemTime};

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::store::Keys;
use crate::engine::{Core, Settings};
use crate::rules::Instant;
use crate::runtime::{Agenda, Host, Lane, Queued, lock};

pub const TIMEOUT: Duration = Duration::from_secs(2);

/// What the world and its machines both see.
pub struct Shared {
    pub now: Mutex<Instant>,
    pub outbox: Mutex<Vec<Queued>>,
    chance: Mutex<StdRng>,
}

impl Shared {
    pub fn new(seed: u64) -> Arc<Self> {
        let chance = Mutex::new(StdRng::seed_from_u64(seed));
        Arc::new(Self { now: Mutex::default(), outbox: Mutex::default(), chance })
    }

    pub fn now(&self) -> Instant {
        *lock(&self.now)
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
    agenda: Agenda,
}

impl Machine {
    pub fn new(shared: &Arc<Shared>, skew: Duration) -> Arc<Self> {
        let (paused_until, agenda) = (Mutex::default(), Agenda::default());
        Arc::new(Self { shared: shared.clone(), skew, paused_until, agenda })
    }

    pub fn client(self: &Arc<Self>, holder: &str) -> Core {
        let holder = Some(holder.to_owned());
        Core::on(
            self.clone(),
            Settings { holder, timeout: TIMEOUT, ..Settings::new(Arc::new(Keys)) },
        )
    }

    pub fn paused_until(&self) -> Instant {
        *lock(&self.paused_until)
    }

    pub fn is_running(&self) -> bool {
        self.paused_until() <= self.now()
    }

    pub fn pause(&self, duration: Duration) {
        *lock(&self.paused_until) = self.paused_until().max(self.now() + duration);
    }

    pub async fn sleep(&self, duration: Duration) {
        let (until, mut timer) = (self.now() + duration, None);
        poll_fn(|cx| {
            if self.now() >= until {
                return Poll::Ready(());
            }
            timer.get_or_insert_with(|| self.agenda.wake_at(until, cx.waker().clone()));
            Poll::Pending
        })
        .await;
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

    fn agenda(&self) -> &Agenda {
        &self.agenda
    }

    fn submit(&self, _lane: &Lane, call: Queued) {
        lock(&self.shared.outbox).push(call);
    }
}
