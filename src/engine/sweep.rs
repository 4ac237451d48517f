//! Removes, in the background, what a failed or cancelled call may have left in the store.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use futures_lite::future::yield_now;

use super::{Engine, Io};
use crate::rules::{Backoff, Instant};
use crate::store::api::{FailureKind, Key, Op, Record};

/// Bounds the memory that an outage can take. Past it, leftovers run out by themselves.
const MOST_SWEEPS: usize = 10_000;

/// A record that may be in the store with nobody holding it.
pub struct Leftover {
    pub key: Arc<Key>,
    pub record: Record,
    /// The lock stays taken until then.
    pub minimum: Instant,
    /// Whether a request to store it may still be on its way.
    pub may_land_late: bool,
}

impl Engine {
    pub(super) fn sweep(self: &Arc<Self>, leftover: Leftover) {
        if self.sweeps.fetch_add(1, Ordering::Relaxed) >= MOST_SWEEPS {
            self.sweeps.fetch_sub(1, Ordering::Relaxed);
            return self.notifier.warn(format!(
                "lock {:?} may stay taken until it runs out: too many releases await the store",
                leftover.key.name
            ));
        }
        let engine = self.clone();
        self.spawn(async move {
            engine.remove(&leftover).await;
            if leftover.may_land_late {
                // A server that resumes may get to the old connection's request after ours.
                for pause in [50, 200, 1_000, 4_000, 15_000] {
                    engine.host.sleep(Duration::from_millis(pause)).await;
                    engine.remove(&leftover).await;
                }
            }
            engine.sweeps.fetch_sub(1, Ordering::Relaxed);
        });
    }

    /// Tries until the store answers.
    async fn remove(&self, leftover: &Leftover) {
        let mut backoff = Backoff::new(Duration::from_millis(20), Duration::from_secs(1));
        loop {
            // Lets the next in line go first, in case the trouble is with this lock alone.
            yield_now().await;
            let _turn = self.servers[leftover.key.server].sweeping.acquire().await;
            let keep = self.host.now().until(leftover.minimum);
            let release = Op::Release { record: leftover.record.clone(), keep };
            match self.ask(Io::Background, &leftover.key, release).await {
                Err(failure) if failure.kind != FailureKind::Damaged => {
                    self.host.sleep(backoff.pause(self.host.random())).await;
                }
                _ => return,
            }
        }
    }
}

/// A record on its way into the store. Unless it is kept, dropping this sweeps it out again.
pub struct Claim<'a> {
    pub engine: &'a Arc<Engine>,
    pub key: &'a Arc<Key>,
    pub record: Record,
    pub granted: bool,
    pub unanswered: bool,
}

impl<'a> Claim<'a> {
    pub fn new(engine: &'a Arc<Engine>, key: &'a Arc<Key>) -> Self {
        Self { engine, key, record: engine.new_record(), granted: false, unanswered: false }
    }

    /// Hands the record over to a holder, with whether a copy of its request is still about.
    pub fn keep(mut self) -> (Record, bool) {
        self.granted = false;
        (self.record.clone(), std::mem::take(&mut self.unanswered))
    }
}

impl Drop for Claim<'_> {
    fn drop(&mut self) {
        if (self.granted || self.unanswered) && !self.engine.is_inherited() {
            self.engine.sweep(Leftover {
                key: self.key.clone(),
                record: self.record.clone(),
                minimum: Instant::default(),
                may_land_late: self.unanswered,
            });
        }
    }
}
