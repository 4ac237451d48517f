//! A waiter's place in a lock's queue.

use std::sync::Arc;
use std::time::Duration;

use futures_lite::future::or;
use tslock_rules::Instant;
use tslock_rules::error::Result;
use tslock_rules::queue::{self, client_of};
use tslock_store::api::{Key, Kind};

use super::line::{Line, Standing};
use super::queues::Queues;
use super::wakeups::Signal;

/// Dropping it leaves the queue in the background.
pub struct Place {
    queues: Arc<Queues>,
    key: Arc<Key>,
    line: Arc<Line>,
    number: u64,
    id: String,
    signal: Arc<Signal>,
    /// How many of its line's turns are no news to it.
    seen: u64,
    /// Whether it has left its line, but may still be in the stored queue.
    is_leaving: bool,
    position: usize,
    /// Who was first at the last look, and since when.
    front: Option<(String, Instant)>,
}

impl Place {
    pub fn new(queues: &Arc<Queues>, name: &str) -> Result<Self> {
        let (key, (number, id, signal)) =
            (queues.link.keys.of(Kind::Queue, name)?, queues.wakeups.add());
        let (queues, line) = (queues.clone(), queues.wakeups.line(name));
        Ok(Self {
            queues,
            key,
            line,
            number,
            id,
            signal,
            seen: 0,
            is_leaving: false,
            position: 0,
            front: None,
        })
    }

    pub fn is_queued(&self) -> bool {
        self.line.standing(self.number) == Standing::Queued
    }

    /// Whether nobody is ahead. If somebody is, a caller that `will_wait` joins the queue.
    pub async fn is_first(&mut self, will_wait: bool) -> Result<bool> {
        let standing = if will_wait { Standing::Willing } else { Standing::Outside };
        if self.signal.take() {
            self.attend(standing);
            self.position = 0;
        } else {
            self.look(standing).await?;
        }
        Ok(self.position == 0)
    }

    /// For a caller that was first, and found the lock held.
    pub async fn join(&mut self) -> Result<()> {
        if self.is_queued() { Ok(()) } else { self.look(Standing::Queued).await }
    }

    fn attend(&self, standing: Standing) {
        self.line.attend(self.number, &self.id, standing, self.queues.link.host.now());
    }

    async fn look(&mut self, standing: Standing) -> Result<()> {
        let (queues, was_queued) = (&self.queues, self.is_queued());
        self.attend(standing);
        // A newcomer must see all who came before it. Later, any look since its last will do.
        let seen = if was_queued { self.seen } else { self.line.turns() };
        let sight = queues.look_at_queue(&self.key, &self.line, seen, true).await;
        self.seen = self.line.turns();
        self.attend(Standing::Outside);
        let queue = &sight?.queue;
        if self.is_queued() {
            queues.send_heartbeat(&self.key.name).await?;
        }
        self.position = queue.position(&self.id).unwrap_or(queue.waiters.len());
        let front = queue.waiters.first();
        if front != self.front.as_ref().map(|(waiter, _)| waiter) {
            self.front = front.map(|waiter| (waiter.clone(), queues.link.host.now()));
        }
        Ok(())
    }

    /// Ends when it is time to look again, and by `give_up`.
    pub async fn pause(&self, longest: Duration, give_up: Instant) {
        let (host, wakeups) = (&self.queues.link.host, &self.queues.wakeups);
        let still_for = self.front.as_ref().map_or(Duration::ZERO, |it| it.1.until(host.now()));
        let pause = queue::pause(self.position, still_for, wakeups.is_listening(), longest);
        or(host.sleep_until((host.now() + pause).min(give_up)), self.signal.wait()).await;
    }

    /// With `wakes_next`, the lock or a slot of it may be free for the next in line.
    pub async fn leave(&mut self, wakes_next: bool) {
        if self.line.remove(self.number) == Standing::Queued {
            (self.front, self.is_leaving) = (None, true);
            self.is_leaving = !self.departure(wakes_next).carry_out().await;
        }
    }

    fn departure(&self, wakes_next: bool) -> Departure {
        let (queues, key, line) = (self.queues.clone(), self.key.clone(), self.line.clone());
        let (id, was_first) = (self.id.clone(), self.position == 0);
        Departure { queues, key, line, id, was_first, wakes_next }
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        if self.queues.link.is_inherited() {
            return;
        }
        self.queues.wakeups.remove(&self.id);
        if self.line.remove(self.number) == Standing::Queued || self.is_leaving {
            let departure = self.departure(true);
            // If this fails too, the waiter is soon taken for dead.
            self.queues.link.spawn_cleanup(async move { _ = departure.carry_out().await });
        }
    }
}

/// A waiter that has left its line, and may still be in the stored queue.
struct Departure {
    queues: Arc<Queues>,
    key: Arc<Key>,
    line: Arc<Line>,
    id: String,
    was_first: bool,
    wakes_next: bool,
}

impl Departure {
    /// False if it is still there.
    async fn carry_out(&self) -> bool {
        let Self { queues, key, line, id, .. } = self;
        let sight = queues.look_at_queue(key, line, line.turns(), false).await;
        let Some(sight) = sight.ok().filter(|it| it.queue.position(id).is_none()) else {
            return false;
        };
        // The client's next waiter may have begun a long pause when it was far back.
        let is_ours = |waiter: &&String| client_of(waiter) == queues.wakeups.client;
        sight.queue.waiters.iter().find(is_ours).inspect(|next| queues.wakeups.nudge(next));
        if self.wakes_next && (self.was_first || sight.old_front.as_ref() == Some(id)) {
            queues.wake_first(&sight.queue).await;
        }
        true
    }
}
