//! A waiter's place in a lock's queue.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use futures_lite::future::or;
use tslock_rules::Instant;
use tslock_rules::error::Result;
use tslock_rules::queue::{self, HEARTBEAT_TTL, QUEUE_TTL, Queue, client_of};
use tslock_store::api::{Failure, Key, Kind, Op, Reply, Request};
use tslock_store::dispatch::Io;

use super::side::Side;
use super::state::Engine;
use super::wakeups::Signal;

const HEARTBEAT_RECORD: &str = r#"{"version":1}"#;

/// Dropping it leaves the queue in the background.
pub struct Place {
    engine: Arc<Engine>,
    key: Arc<Key>,
    id: String,
    signal: Arc<Signal>,
    /// Whether it may be in the stored queue.
    is_queued: bool,
    position: usize,
    /// Who was first at the last look, and since when.
    front: Option<(String, Instant)>,
}

impl Place {
    pub fn new(engine: &Arc<Engine>, name: &str) -> Result<Self> {
        let (key, (id, signal)) = (engine.key(Kind::Queue, name)?, engine.wakeups.add());
        let engine = engine.clone();
        Ok(Self { engine, key, id, signal, is_queued: false, position: 0, front: None })
    }

    pub fn is_queued(&self) -> bool {
        self.is_queued
    }

    /// Whether nobody is ahead. If somebody is, a caller that `will_wait` joins the queue.
    pub async fn is_first(&mut self, io: Io, will_wait: bool) -> Result<bool> {
        if self.signal.take() {
            self.position = 0;
            return Ok(true);
        }
        self.look(io, will_wait, false).await?;
        Ok(self.position == 0)
    }

    /// For a caller that was first, and found the lock held.
    pub async fn join(&mut self, io: Io) -> Result<()> {
        if self.is_queued { Ok(()) } else { self.look(io, true, true).await }
    }

    async fn look(&mut self, io: Io, will_wait: bool, lock_is_held: bool) -> Result<()> {
        let (engine, key) = (self.engine.clone(), self.key.clone());
        let report = |failure| engine.report(&key, failure);
        let mut queue = engine.read_or_reset::<Queue>(io, &key).await.map_err(report)?;
        let joins = will_wait && (self.is_queued || lock_is_held || queue.exists());
        if joins {
            // First, so that nobody takes the new waiter for a dead one.
            engine.send_heartbeat(io, &key.name).await?;
            engine.listen_for_wakeups()?;
            self.is_queued = true;
        }
        let dead = self.find_dead(io, &queue.value).await?;
        let edit = |queue: &mut Queue| {
            queue.waiters.retain(|waiter| !dead.contains(waiter));
            if joins {
                queue.join(&self.id);
            }
            queue.position(&self.id).unwrap_or(queue.waiters.len())
        };
        self.position =
            engine.update(io, &mut queue, Some(QUEUE_TTL), edit).await.map_err(report)?;
        let front = queue.value.waiters.first();
        if front != self.front.as_ref().map(|(waiter, _)| waiter) {
            self.front = front.map(|waiter| (waiter.clone(), engine.host.now()));
        }
        Ok(())
    }

    /// While the queue moves, nobody is checked. Once it stands still the first waiter is, and only
    /// if that one is dead, all the others ahead.
    async fn find_dead(&self, io: Io, queue: &Queue) -> Result<Vec<String>> {
        let ahead = &queue.waiters[..queue.position(&self.id).unwrap_or(queue.waiters.len())];
        let Some(first) = ahead.first() else { return Ok(Vec::new()) };
        let has_moved = self.front.as_ref().is_some_and(|(last, _)| last != first);
        if has_moved || self.engine.dead_among(io, &self.key.name, &ahead[..1]).await?.is_empty() {
            return Ok(Vec::new());
        }
        self.engine.dead_among(io, &self.key.name, ahead).await
    }

    /// Ends when it is time to look again, and by `give_up`.
    pub async fn pause(&self, longest: Duration, give_up: Instant) {
        let (host, wakeups) = (&self.engine.host, &self.engine.wakeups);
        let still_for = self.front.as_ref().map_or(Duration::ZERO, |it| it.1.until(host.now()));
        let pause = queue::pause(self.position, still_for, wakeups.is_listening(), longest);
        or(host.sleep_until((host.now() + pause).min(give_up)), self.signal.wait()).await;
    }

    /// With `wakes_next`, the lock or a slot of it may be free for the next in line.
    pub async fn leave(&mut self, io: Io, wakes_next: bool) {
        if self.is_queued && self.engine.dequeue(io, &self.key, &self.id, wakes_next).await.is_ok()
        {
            (self.is_queued, self.front) = (false, None);
        }
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        if self.engine.is_inherited() {
            return;
        }
        self.engine.wakeups.remove(&self.id);
        if self.is_queued {
            let (engine, key, id) = (self.engine.clone(), self.key.clone(), self.id.clone());
            // If this fails too, the waiter is soon taken for dead.
            self.engine.spawn_cleanup(async move {
                let _ = engine.dequeue(Io::Background, &key, &id, true).await;
            });
        }
    }
}

impl Engine {
    async fn dequeue(
        &self,
        io: Io,
        key: &Arc<Key>,
        id: &str,
        wakes_next: bool,
    ) -> Result<(), Failure> {
        let mut queue: Side<Queue> = self.read(io, key).await?;
        let remove =
            |queue: &mut Queue| queue.position(id).inspect(|&at| _ = queue.waiters.remove(at));
        if self.update(io, &mut queue, Some(QUEUE_TTL), remove).await? == Some(0) && wakes_next {
            self.wake_first(io, &queue.value).await;
        }
        Ok(())
    }

    /// Tells the first waiter that the lock `name` was released. It polls too, so this may fail.
    pub async fn announce_release(&self, io: Io, name: &str) {
        if self.settings.store.capabilities().notifies
            && let Ok(key) = self.key(Kind::Queue, name)
            && let Ok(queue) = self.read(io, &key).await
        {
            self.wake_first(io, &queue.value).await;
        }
    }

    async fn wake_first(&self, io: Io, queue: &Queue) {
        if let Some(first) = queue.waiters.first()
            && !self.wakeups.wake(first)
            && self.settings.store.capabilities().notifies
            && let Ok(channel) = self.key(Kind::Channel, client_of(first))
        {
            let _ = self.ask(io, &channel, Op::Notify { message: first.clone() }).await;
        }
    }

    fn listen_for_wakeups(&self) -> Result<()> {
        let (store, wakeups) = (&self.settings.store, &self.wakeups);
        if store.capabilities().notifies && !wakeups.is_listening() {
            let channel = self.key(Kind::Channel, &wakeups.client)?;
            wakeups.listen(&self.host, store, channel, self.settings.timeout);
        }
        Ok(())
    }

    pub fn heartbeat_key(&self, name: &str, client: &str) -> Result<Arc<Key>> {
        self.key(Kind::Waiter, &format!("{name}#{client}"))
    }

    /// The waiters send it as they look, so those of a blocked event loop lose their places too.
    async fn send_heartbeat(&self, io: Io, name: &str) -> Result<()> {
        let Some(is_stored) = self.wakeups.take_heartbeat(name, self.host.now()) else {
            return Ok(());
        };
        let key = self.heartbeat_key(name, &self.wakeups.client)?;
        for is_stored in [is_stored, !is_stored] {
            let (expected, value) =
                (is_stored.then(|| HEARTBEAT_RECORD.into()), Some(HEARTBEAT_RECORD.into()));
            let answer =
                self.ask(io, &key, Op::Replace { expected, value, ttl: Some(HEARTBEAT_TTL) }).await;
            if answer.map_err(|failure| self.report(&key, failure))?.is_done() {
                break;
            }
        }
        Ok(())
    }

    async fn dead_among(&self, io: Io, name: &str, waiters: &[String]) -> Result<Vec<String>> {
        let ours = self.wakeups.client.as_str();
        let clients: BTreeSet<_> =
            waiters.iter().map(|it| client_of(it)).filter(|it| *it != ours).collect();
        // An id that makes no key is no waiter's.
        let read = |client| {
            Some((client, Request::new(&self.heartbeat_key(name, client).ok()?, Op::Read)))
        };
        let (clients, reads): (Vec<_>, Vec<_>) = clients.into_iter().filter_map(read).unzip();
        let mut alive = BTreeSet::new();
        for ((client, read), answer) in
            clients.into_iter().zip(&reads).zip(self.ask_all(io, &reads).await)
        {
            match answer {
                Ok(Reply::Value(..)) => _ = alive.insert(client),
                Err(failure) if !failure.is_permanent() => {
                    return Err(self.report(&read.key, failure));
                }
                _ => {}
            }
        }
        let is_dead =
            |waiter: &&String| !alive.contains(client_of(waiter)) && !self.wakeups.has(waiter);
        Ok(waiters.iter().filter(is_dead).cloned().collect())
    }
}
