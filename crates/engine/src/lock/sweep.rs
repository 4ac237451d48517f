//! Removes, in the background, what a failed or cancelled call may have left in the store.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use async_lock::Semaphore;
use tslock_rules::{Backoff, Instant};
use tslock_store::api::{FailureKind, Key, Op, Record};

use crate::link::Link;

/// Bounds the memory that an outage can take. Past it, leftovers run out by themselves.
const MOST_SWEEPS: usize = 10_000;
/// A server that resumes may get to an old connection's request after ours, so a sweep looks again
/// after each of these pauses, in milliseconds.
const LATER_LOOKS: [u64; 5] = [50, 200, 1_000, 4_000, 15_000];
/// What a store's rounding and a late request can add to a lock's life.
const LEEWAY: Duration = Duration::from_secs(30);

/// A record that may be in the store with nobody holding it.
pub struct Leftover {
    pub key: Arc<Key>,
    pub record: Record,
    /// The lock stays taken until then.
    pub minimum: Instant,
    /// The longest that the store was asked to keep it.
    pub ttl: Duration,
    /// Whether a request to store it may still be on its way.
    pub may_land_late: bool,
}

pub struct Sweeper {
    pub link: Arc<Link>,
    sweeps: AtomicUsize,
    /// For each server. While one is down, sweeps take turns to probe it.
    probing: Vec<Semaphore>,
}

impl Sweeper {
    pub fn new(link: &Arc<Link>) -> Self {
        let probing = link.store.servers().iter().map(|_| Semaphore::new(1)).collect();
        Self { link: link.clone(), sweeps: AtomicUsize::new(0), probing }
    }

    pub fn sweep(self: &Arc<Self>, leftover: Leftover) {
        if self.sweeps.fetch_add(1, Ordering::Relaxed) >= MOST_SWEEPS {
            self.sweeps.fetch_sub(1, Ordering::Relaxed);
            return self.link.notifier.warn(format!(
                "lock {:?} may stay taken until it runs out: too many releases await the store",
                leftover.key.lock_name()
            ));
        }
        let (sweeper, ends) = (self.clone(), self.link.host.now() + leftover.ttl + LEEWAY);
        self.link.spawn_cleanup(async move {
            let (soon, later) =
                if leftover.may_land_late { LATER_LOOKS.split_at(1) } else { (&[][..], &[][..]) };
            let is_answered = sweeper.remove(&leftover, ends).await
                && sweeper.look_again(&leftover, soon, ends).await;
            // `close` doesn't wait for the rest.
            sweeper.link.clone().spawn(async move {
                sweeper.look_again(&leftover, if is_answered { later } else { &[] }, ends).await;
                sweeper.sweeps.fetch_sub(1, Ordering::Relaxed);
            });
        });
    }

    async fn look_again(&self, leftover: &Leftover, pauses: &[u64], ends: Instant) -> bool {
        for &pause in pauses {
            self.link.host.sleep(Duration::from_millis(pause)).await;
            if !self.remove(leftover, ends).await {
                return false;
            }
        }
        true
    }

    /// Tries until the store answers. False if it is denied, or the lock would have run out by then.
    async fn remove(&self, leftover: &Leftover, ends: Instant) -> bool {
        let (host, server) = (&self.link.host, leftover.key.server);
        let mut backoff = Backoff::new(Duration::from_millis(20), Duration::from_secs(1));
        loop {
            let keep = host.now().until(leftover.minimum);
            let release = Op::Release { record: leftover.record.clone(), keep };
            // Boxed, so that a sweep which is only waiting takes little memory.
            let answer = Box::pin(self.link.ask(&leftover.key, release)).await;
            match answer.map_err(|failure| failure.kind) {
                Ok(_) | Err(FailureKind::Damaged) => return true,
                Err(FailureKind::Denied) => return false,
                Err(_) => {}
            }
            let (failed_at, pause) = (host.now(), backoff.pause(host.random()));
            let wait = async {
                host.sleep(pause).await;
                // While the server is silent, one sweep at a time gets past here to probe it.
                let _probing = self.probing[server].acquire().await;
                if self.link.dispatcher.last_answer(server) <= Some(failed_at) {
                    host.sleep(pause.min(Duration::from_millis(200))).await;
                }
            };
            if host.timeout_at(ends, wait).await.is_none() {
                return false;
            }
        }
    }
}
