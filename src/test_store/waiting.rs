//! When a waiting call moves the clock by itself.
//!
//! Its caller may be blocked on it, and then nobody else will. Or the test may have started it in
//! order to free the lock next, and then it must not run out first. The two look the same, so the
//! call leaves the test a moment of real time to do something, and moves the clock if it doesn't.

use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use futures_lite::future::or;
use futures_util::future::BoxFuture;
use tslock_engine::testing::{Wait, WaitRunner, own_locks};
use tslock_engine::{Held, Locker};
use tslock_runtime::{Host, lock};

use super::backend::Server;

/// Quiet is counted in these, not read from the clock, so a stalled process loses only one.
const LOOK_EVERY: Duration = Duration::from_millis(10);
const PATIENCE: Duration = Duration::from_millis(50);
/// A task that is running will free the lock by itself, once it has done its real work.
const PATIENCE_WITH_A_TASK: Duration = Duration::from_secs(2);
/// Between leaps, the call can be cancelled.
const LONGEST_LEAP: Duration = Duration::from_secs(60 * 60);
/// An endless wait doesn't chase a lock that will be held for longer than this.
const HORIZON: Duration = Duration::from_secs(24 * 60 * 60);

/// A store's clients.
pub struct Clients {
    pub server: Arc<Server>,
    pub real_host: Arc<dyn Host>,
    pub auto_advance: bool,
    /// Each with the flag that crashes it.
    pub list: Mutex<Vec<(Weak<Locker>, Arc<AtomicBool>)>>,
}

impl Clients {
    pub fn lockers(&self) -> Vec<Arc<Locker>> {
        lock(&self.list).iter().filter_map(|(locker, _)| locker.upgrade()).collect()
    }

    pub fn held_locks(&self, name: Option<&str>) -> Vec<Arc<Held>> {
        self.lockers().iter().flat_map(|locker| own_locks(locker, name)).collect()
    }

    /// How long the test must have been quiet before `wait` moves the clock, if it may at all.
    fn patience(&self, wait: &Wait) -> Option<Duration> {
        let locks = self.held_locks(wait.lock.as_deref());
        let horizon = self.server.clock.now() + HORIZON;
        let is_hopeless = match self.server.is_down() {
            true => wait.outlasts_outage,
            false => wait.is_endless && locks.iter().any(|it| it.outlasts(horizon)),
        };
        if !self.auto_advance || is_hopeless {
            return None;
        }
        let awaits_task = !wait.is_inside_holder && locks.iter().any(Held::is_in_task);
        Some(if awaits_task { PATIENCE_WITH_A_TASK } else { PATIENCE })
    }

    async fn attend(&self, wait: Wait, work: BoxFuture<'static, ()>) {
        let (server, clock) = (&self.server, &self.server.clock);
        let told = server.clone();
        let mut task = clock.scheduler().spawn(async move {
            work.await;
            told.note_activity();
        });
        let (mut seen, mut quiet) = (server.activity(), Duration::ZERO);
        loop {
            // This also keeps the caller back while another thread is moving the clock.
            clock.catch_up(clock.now());
            if server.activity() != seen {
                (seen, quiet) = (server.activity(), Duration::ZERO);
            } else if self.patience(&wait).is_some_and(|patience| quiet >= patience) {
                let is_enough = || task.is_finished() || server.activity() != seen;
                clock.run_until(clock.now() + LONGEST_LEAP, is_enough);
            }
            if task.is_finished() {
                return;
            }
            or(&mut task, self.real_host.sleep(LOOK_EVERY)).await;
            quiet += LOOK_EVERY;
        }
    }
}

impl WaitRunner for Clients {
    fn run(&self, wait: Wait, work: BoxFuture<'static, ()>) -> BoxFuture<'_, ()> {
        // A forked child's client is on the real clock, and only gets errors.
        if self.server.is_inherited() { work } else { Box::pin(self.attend(wait, work)) }
    }
}
