//! A client's fair waiters, and the subscription by which the store wakes them.

use std::collections::{BTreeMap, HashMap};
use std::future::poll_fn;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, Weak};
use std::task::Poll;
use std::time::Duration;

use futures_util::task::AtomicWaker;
use tslock_rules::Instant;
use tslock_rules::queue::{HEARTBEAT, HEARTBEAT_TTL};
use tslock_runtime::{Host, Step, ThreadPool, lock};
use tslock_store::api::{Key, Store, Subscription};

use super::line::Line;

/// How long the subscription outlasts the last waiter, and the pause after one has failed.
const LINGER: Duration = Duration::from_secs(5);
const MOST_SUBSCRIPTIONS: usize = 1024;

pub struct Wakeups {
    /// Names this client in queues, and its channel.
    pub client: String,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    waiters: BTreeMap<String, Arc<Signal>>,
    joined: u64,
    /// By the lock's name.
    lines: HashMap<String, Weak<Line>>,
    /// When the heartbeat for each lock's name was last sent.
    heartbeats: BTreeMap<String, Instant>,
    listener: Listener,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Listener {
    StoppedUntil(Instant),
    Starting,
    Listening,
}

impl Default for Listener {
    fn default() -> Self {
        Self::StoppedUntil(Instant::default())
    }
}

/// Tells one waiter that it is first, and that the lock has been released.
#[derive(Default)]
pub struct Signal {
    is_set: AtomicBool,
    /// It only ends a pause, since the queue has moved.
    is_nudged: AtomicBool,
    waker: AtomicWaker,
}

impl Signal {
    pub fn take(&self) -> bool {
        self.is_set.swap(false, Ordering::AcqRel)
    }

    pub async fn wait(&self) {
        poll_fn(|cx| {
            self.waker.register(cx.waker());
            let is_nudged = self.is_nudged.swap(false, Ordering::AcqRel);
            if is_nudged || self.is_set.load(Ordering::Acquire) {
                Poll::Ready(())
            } else {
                Poll::Pending
            }
        })
        .await;
    }
}

impl Wakeups {
    pub fn new(random: u128) -> Arc<Self> {
        Arc::new(Self {
            client: format!("{:016x}", (random >> 64) as u64 ^ random as u64),
            state: Mutex::default(),
        })
    }

    /// Gives the new waiter's number and id.
    pub fn add(&self) -> (u64, String, Arc<Signal>) {
        let mut state = lock(&self.state);
        state.joined += 1;
        let (id, signal) = (format!("{}.{}", self.client, state.joined), Arc::<Signal>::default());
        state.waiters.insert(id.clone(), signal.clone());
        (state.joined, id, signal)
    }

    pub fn line(&self, name: &str) -> Arc<Line> {
        let lines = &mut lock(&self.state).lines;
        lines.get(name).and_then(Weak::upgrade).unwrap_or_else(|| {
            if lines.len() == lines.capacity() {
                lines.retain(|_, line| line.strong_count() > 0);
            }
            let line = Arc::default();
            lines.insert(name.to_owned(), Arc::downgrade(&line));
            line
        })
    }

    pub fn remove(&self, waiter: &str) {
        let removed = lock(&self.state).waiters.remove(waiter);
        drop(removed);
    }

    pub fn nudge(&self, waiter: &str) {
        let signal = lock(&self.state).waiters.get(waiter).cloned();
        if let Some(signal) = signal {
            signal.is_nudged.store(true, Ordering::Release);
            signal.waker.wake();
        }
    }

    /// False if the waiter is not one of this client's.
    pub fn wake(&self, waiter: &str) -> bool {
        let signal = lock(&self.state).waiters.get(waiter).cloned();
        signal
            .inspect(|it| it.is_set.store(true, Ordering::Release))
            .map(|it| it.waker.wake())
            .is_some()
    }

    /// If a heartbeat for the lock `name` is due, notes it as sent, and says whether the last one
    /// is probably still in the store.
    pub fn take_heartbeat(&self, name: &str, now: Instant) -> Option<bool> {
        let heartbeats = &mut lock(&self.state).heartbeats;
        // A little early, so that a waiter which looks once a heartbeat never just misses one.
        if heartbeats.get(name).is_some_and(|&sent| sent.until(now) < HEARTBEAT * 9 / 10) {
            return None;
        }
        heartbeats.retain(|_, sent| sent.until(now) < HEARTBEAT_TTL);
        Some(heartbeats.insert(name.to_owned(), now).is_some())
    }

    /// The names of the locks that may still have a heartbeat of this client's.
    pub fn end_heartbeats(&self) -> Vec<String> {
        std::mem::take(&mut lock(&self.state).heartbeats).into_keys().collect()
    }

    pub fn is_listening(&self) -> bool {
        lock(&self.state).listener == Listener::Listening
    }

    /// Subscribes in the background, unless that is under way or has just failed.
    pub fn listen(
        self: &Arc<Self>,
        host: &Arc<dyn Host>,
        store: &Arc<dyn Store>,
        channel: Arc<Key>,
        timeout: Duration,
    ) {
        let mut state = lock(&self.state);
        if !matches!(state.listener, Listener::StoppedUntil(until) if until <= host.now()) {
            return;
        }
        state.listener = Listener::Starting;
        drop(state);
        let (wakeups, clock, store) = (self.clone(), host.clone(), store.clone());
        let job = move || {
            let subscription = store.subscribe(&channel, clock.now() + timeout);
            let ended_well = subscription.is_ok_and(|it| wakeups.pass_on(it, &*clock));
            wakeups.stop(if ended_well { clock.now() } else { clock.now() + LINGER });
            Step::Finished
        };
        let threads = ThreadPool::named("subscriptions", MOST_SUBSCRIPTIONS);
        if host.start_job(&threads, Box::new(job)).is_err() {
            self.stop(host.now() + LINGER);
        }
    }

    /// Returns when there have been no waiters for a while, or false when the subscription fails.
    fn pass_on(&self, mut subscription: Box<dyn Subscription>, host: &dyn Host) -> bool {
        lock(&self.state).listener = Listener::Listening;
        let mut last_needed = host.now();
        while host.now() < last_needed + LINGER {
            match subscription.next(host.now() + HEARTBEAT) {
                Ok(Some(waiter)) => _ = self.wake(&waiter),
                Ok(None) if lock(&self.state).waiters.is_empty() => continue,
                Ok(None) => {}
                Err(_) => return false,
            }
            last_needed = host.now();
        }
        true
    }

    fn stop(&self, until: Instant) {
        lock(&self.state).listener = Listener::StoppedUntil(until);
    }
}
