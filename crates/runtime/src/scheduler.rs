//! Timers and background tasks. A task only computes: its I/O is done on other threads.

use std::collections::{BTreeMap, VecDeque};
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::task::Waker;
use std::time::Duration;

use async_task::{Runnable, Task};
use tslock_rules::Instant;

use super::mutex::lock;

/// The system's timed waits stand still during suspend, so the clock is read this often.
const LONGEST_NAP: Duration = Duration::from_secs(1);

/// A pending wake-up.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Timer {
    pub at: Instant,
    id: u64,
}

#[derive(Clone, Default)]
pub struct Scheduler(Arc<Shared>);

#[derive(Default)]
struct Shared {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    timers: BTreeMap<Timer, Waker>,
    timers_set: u64,
    ready: VecDeque<Runnable>,
    /// When the thread in `rest` will look again by itself; `None` while it is awake.
    resting_until: Option<Instant>,
}

impl Scheduler {
    pub fn wake_at(&self, at: Instant, waker: Waker) -> Timer {
        let mut state = lock(&self.0.state);
        state.timers_set += 1;
        let timer = Timer { at, id: state.timers_set };
        state.timers.insert(timer, waker);
        if state.resting_until.take_if(|until| at < *until).is_some() {
            self.0.changed.notify_one();
        }
        timer
    }

    pub fn cancel(&self, timer: Timer) {
        // Dropping a waker can drop a task, which may come back here.
        let waker = lock(&self.0.state).timers.remove(&timer);
        drop(waker);
    }

    /// Runs `work` in the background. Dropping the task cancels it, unless it is detached.
    pub fn spawn<T: Send + 'static>(
        &self,
        work: impl Future<Output = T> + Send + 'static,
    ) -> Task<T> {
        let shared = self.0.clone();
        let (runnable, task) = async_task::spawn(work, move |runnable| {
            let mut state = lock(&shared.state);
            state.ready.push_back(runnable);
            if state.resting_until.take().is_some() {
                shared.changed.notify_one();
            }
        });
        runnable.schedule();
        task
    }

    /// Polls one ready task or fires one due timer. False if there was neither.
    pub fn step(&self, now: Instant) -> bool {
        let mut state = lock(&self.0.state);
        if let Some(runnable) = state.ready.pop_front() {
            drop(state);
            runnable.run();
        } else if let Some(due) = state.timers.first_entry().filter(|next| next.key().at <= now) {
            let waker = due.remove();
            drop(state);
            waker.wake();
        } else {
            return false;
        }
        true
    }

    /// When the next timer is due.
    pub fn next_timer(&self) -> Option<Instant> {
        lock(&self.0.state).timers.keys().next().map(|timer| timer.at)
    }

    /// Blocks until `step` may have something to do. `timers_seen` is the caller's note of how
    /// many timers had been set at its last rest.
    pub fn rest(&self, now: Instant, timers_seen: &mut u64) {
        let mut state = lock(&self.0.state);
        if !state.ready.is_empty() {
            return;
        }
        let nap = match state.timers.keys().next() {
            Some(next) => now.until(next.at).min(LONGEST_NAP),
            // While locks come and go, napping spares each one the cost of waking this thread.
            None if state.timers_set != *timers_seen => LONGEST_NAP,
            None => Duration::MAX,
        };
        *timers_seen = state.timers_set;
        state.resting_until = Some(now + nap);
        let woken = self.0.changed.wait_timeout(state, nap);
        woken.unwrap_or_else(PoisonError::into_inner).0.resting_until = None;
    }
}
