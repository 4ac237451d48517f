//! Closing a client.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};
use std::time::Duration;

use futures_util::{StreamExt, stream};
use tslock_rules::Instant;
use tslock_runtime::lock;
use tslock_store::api::{Op, Request};

use super::state::{Engine, OpenLock, Wait};

/// Few enough that each release is answered within its timeout, even by a slow store.
const RELEASES_AT_ONCE: usize = 128;
/// How long `close` waits for background work on a store that is silent.
const LEAST_LINGER: Duration = Duration::from_millis(200);
const CHECK_EVERY: Duration = Duration::from_millis(10);

impl Engine {
    /// Refuses new locks, and gives the holders `drain` to finish.
    pub async fn close(self: &Arc<Self>, drain: Duration) {
        let _ = self.closed.set_blocking(());
        let draining = self.clone().drain(self.host.now() + drain);
        match &self.settings.wait_runner {
            Some(runner) => runner.run(Wait::default(), Box::pin(draining)).await,
            None => draining.await,
        }
        let (mut locks, is_answering) = (self.open_locks(), AtomicBool::new(true));
        locks.retain(|open| open.clone().close());
        let releases =
            locks.into_iter().map(|open| open.give_back(is_answering.load(Ordering::Relaxed)));
        let mut releases =
            stream::iter(Box::new(releases) as Box<dyn Iterator<Item = Release> + Send>)
                .buffer_unordered(RELEASES_AT_ONCE);
        while let Some(is_answered) = releases.next().await {
            is_answering.fetch_and(is_answered, Ordering::Relaxed);
        }
        self.end_heartbeats();
        self.linger().await;
        self.flush().await;
        self.dispatcher.close_idle_connections();
    }

    /// For a runtime that is being torn down. As at process exit, nothing is unlocked.
    pub fn abandon(&self) {
        let _ = self.closed.set_blocking(());
        self.open_locks().into_iter().for_each(OpenLock::abandon);
    }

    /// Ends when the events and warnings so far are delivered, or at the timeout.
    pub async fn flush(&self) {
        self.host.timeout_at(self.deadline(), self.notifier.flush()).await;
    }

    async fn drain(self: Arc<Self>, until: Instant) {
        while self.host.now() < until && !lock(&self.locks).is_empty() {
            self.host.sleep_until((self.host.now() + CHECK_EVERY).min(until)).await;
        }
    }

    pub fn open_locks(&self) -> Vec<Arc<dyn OpenLock>> {
        lock(&self.locks).values().filter_map(Weak::upgrade).collect()
    }

    /// They would run out, but some stores keep what has run out until it is pruned.
    fn end_heartbeats(self: &Arc<Self>) {
        let key = |name: String| self.heartbeat_key(&name, &self.wakeups.client).ok();
        let keys = self.wakeups.end_heartbeats().into_iter().filter_map(key);
        let clears: Vec<_> = keys.map(|key| Request::new(&key, Op::Clear)).collect();
        if !clears.is_empty() {
            let engine = self.clone();
            self.spawn_cleanup(async move { drop(engine.ask_all(&clears).await) });
        }
    }

    /// Waits for the background's releases and results, for as long as they are getting through.
    async fn linger(&self) {
        self.catch_up();
        let started = self.host.now();
        let (mut fewest, mut last_progress) = (usize::MAX, started);
        while let left @ 1.. = self.cleanups.load(Ordering::Relaxed) {
            let now = self.host.now();
            if left < fewest {
                (fewest, last_progress) = (left, now);
            }
            let answers = (0..self.probing.len()).filter_map(|it| self.dispatcher.last_answer(it));
            let hope = answers.max().map(|heard| heard.min(last_progress) + self.settings.timeout);
            if Some(now) >= hope.max(Some(started + LEAST_LINGER)) {
                return self.notifier.warn(format!(
                    "closing with releases or results still to reach the store ({left}); \
                     if the process exits now, their locks may stay taken until they run out"
                ));
            }
            self.host.sleep(CHECK_EVERY).await;
        }
    }
}

type Release = futures_util::future::BoxFuture<'static, bool>;
