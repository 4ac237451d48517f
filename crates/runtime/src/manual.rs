//! A host whose clock moves only when it is told to. It has no threads: whoever moves the clock
//! runs the timers and the background tasks.

use std::io;
use std::sync::{Arc, Mutex};
use std::thread::{self, ThreadId};
use std::time::SystemTime;

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use tslock_rules::Instant;

use super::host::Host;
use super::mutex::lock;
use super::scheduler::Scheduler;
use super::thread_pool::{Job, Step, ThreadPool};

pub struct ManualClock {
    start: SystemTime,
    now: Mutex<Instant>,
    scheduler: Scheduler,
    random: Mutex<StdRng>,
    /// One thread at a time runs the background, so the clock never moves under a task.
    turn: Mutex<()>,
    runner: Mutex<Option<ThreadId>>,
}

impl ManualClock {
    pub fn starting_at(start: SystemTime) -> Self {
        let (now, scheduler, turn, runner) = Default::default();
        // A fixed seed, so that a test's waiters retry at the same instants in every run.
        Self { start, now, scheduler, random: Mutex::new(StdRng::seed_from_u64(0)), turn, runner }
    }

    /// Whether the caller is one of this clock's timers or background tasks.
    pub fn is_in_background(&self) -> bool {
        *lock(&self.runner) == Some(thread::current().id())
    }

    /// Goes from timer to timer until `end`, or until `is_enough`.
    pub fn run_until(&self, end: Instant, is_enough: impl Fn() -> bool) {
        struct Leave<'a>(&'a Mutex<Option<ThreadId>>);
        impl Drop for Leave<'_> {
            fn drop(&mut self) {
                *lock(self.0) = None;
            }
        }
        if self.is_in_background() {
            return;
        }
        let _turn = lock(&self.turn);
        *lock(&self.runner) = Some(thread::current().id());
        let _leave = Leave(&self.runner);
        loop {
            let now = self.now();
            while self.scheduler.step(now) {}
            if now >= end || is_enough() {
                return;
            }
            *lock(&self.now) = self.scheduler.next_timer().unwrap_or(end).clamp(now, end);
        }
    }
}

impl Host for ManualClock {
    fn now(&self) -> Instant {
        *lock(&self.now)
    }

    fn wall_clock(&self) -> SystemTime {
        self.start + Instant::default().until(self.now())
    }

    fn random(&self) -> u128 {
        lock(&self.random).random()
    }

    fn scheduler(&self) -> &Scheduler {
        &self.scheduler
    }

    /// The store that goes with this clock answers at once, so there is nothing to wait for.
    fn start_job(&self, _threads: &Arc<ThreadPool>, mut job: Job) -> io::Result<()> {
        while job() != Step::Finished {}
        Ok(())
    }

    fn catch_up(&self, to: Instant) {
        self.run_until(to, || false);
    }
}
