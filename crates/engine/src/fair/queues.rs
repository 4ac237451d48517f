//! A lock's stored queue of fair waiters, and the heartbeats of their clients.

use std::collections::BTreeSet;
use std::sync::Arc;

use tslock_rules::error::Result;
use tslock_rules::queue::{HEARTBEAT_TTL, QUEUE_TTL, Queue, client_of};
use tslock_store::api::{FailureKind, Key, Kind, Op, Reply, Request};

use super::line::{Line, Look, Sight};
use super::wakeups::Wakeups;
use crate::link::{Link, Side, ask_all};

const HEARTBEAT_RECORD: &str = r#"{"version":1}"#;

/// One client's part in all the queues.
pub struct Queues {
    pub link: Arc<Link>,
    pub wakeups: Arc<Wakeups>,
}

impl Queues {
    pub fn new(link: &Arc<Link>) -> Self {
        Self { wakeups: Wakeups::new(link.host.random()), link: link.clone() }
    }

    /// They would run out, but some stores keep what has run out until it is pruned.
    pub fn end_heartbeats(&self) {
        let key = |name: String| self.link.keys.heartbeat(&name, &self.wakeups.client).ok();
        let keys = self.wakeups.end_heartbeats().into_iter().filter_map(key);
        let clears: Vec<_> = keys.map(|key| Request::new(&key, Op::Clear)).collect();
        if !clears.is_empty() {
            let link = self.link.clone();
            self.link.spawn_cleanup(async move { drop(ask_all(&link, &clears).await) });
        }
    }

    /// The queue, after some turn of `line`'s that is later than the first `seen`.
    pub async fn look_at_queue(
        &self,
        key: &Arc<Key>,
        line: &Line,
        seen: u64,
        looks_for_dead: bool,
    ) -> Result<Arc<Sight>> {
        match line.look(&self.link.host, seen).await {
            Look::Shared(sight) => sight,
            Look::Own(turn) => {
                let sight = self.tend_queue(key, line, looks_for_dead).await.map(Arc::new);
                turn.end(sight.clone());
                sight
            }
        }
    }

    /// Stores the comings and goings of all of `line`'s waiters at once.
    async fn tend_queue(&self, key: &Arc<Key>, line: &Line, looks_for_dead: bool) -> Result<Sight> {
        let report = |failure| self.link.report(key, failure);
        let mut stored = Side::<Queue>::read_or_reset(&self.link, key).await.map_err(report)?;
        if line.admit(stored.exists()) {
            // First, so that nobody takes a new waiter for a dead one.
            self.send_heartbeat(&key.name).await?;
            self.listen_for_wakeups()?;
        }
        let mut dead = BTreeSet::new();
        if looks_for_dead {
            dead = self.find_dead(&key.name, &stored.value, line.front()).await?;
        }
        let (mut as_read, mut tries) = (Queue::default(), 0);
        let edit = |queue: &mut Queue| {
            (as_read, tries) = (queue.clone(), tries + 1);
            queue.waiters.retain(|waiter| !dead.contains(client_of(waiter)));
            line.bring_up_to_date(queue, &self.wakeups.client, self.link.host.now());
        };
        let updated = stored.update(&self.link, Some(QUEUE_TTL), edit).await;
        let old_front = as_read.waiters.first().cloned();
        match updated {
            Ok(()) => Ok(Sight { queue: stored.value, old_front }),
            // Other clients kept getting in between. The edits can wait for the next look.
            Err(failure) if failure.kind == FailureKind::Busy && tries > 1 => {
                Ok(Sight { queue: as_read, old_front })
            }
            Err(failure) => Err(report(failure)),
        }
    }

    /// While the queue moves, no client is checked. Once it stands still the first waiter's is, and
    /// only if that one is dead, all the others.
    async fn find_dead(
        &self,
        name: &str,
        queue: &Queue,
        last_front: Option<String>,
    ) -> Result<BTreeSet<String>> {
        let first = &queue.waiters[..queue.waiters.len().min(1)];
        let has_moved = last_front.is_some_and(|last| first != [last]);
        if has_moved || self.dead_clients(name, first).await?.is_empty() {
            return Ok(BTreeSet::new());
        }
        self.dead_clients(name, &queue.waiters).await
    }

    /// Tells the first waiter that the lock `name` was released. It polls too, so this may fail.
    pub async fn announce_release(&self, name: &str) {
        if self.link.store.capabilities().notifies
            && let Ok(key) = self.link.keys.of(Kind::Queue, name)
            && let Ok(queue) = Side::<Queue>::read(&self.link, &key).await
        {
            self.wake_first(&queue.value).await;
        }
    }

    pub async fn wake_first(&self, queue: &Queue) {
        if let Some(first) = queue.waiters.first()
            && !self.wakeups.wake(first)
            && self.link.store.capabilities().notifies
            && let Ok(channel) = self.link.keys.of(Kind::Channel, client_of(first))
        {
            let _ = self.link.ask(&channel, Op::Notify { message: first.clone() }).await;
        }
    }

    fn listen_for_wakeups(&self) -> Result<()> {
        let (store, wakeups) = (&self.link.store, &self.wakeups);
        if store.capabilities().notifies && !wakeups.is_listening() {
            let channel = self.link.keys.of(Kind::Channel, &wakeups.client)?;
            wakeups.listen(&self.link.host, store, channel, self.link.timeout);
        }
        Ok(())
    }

    /// The waiters send it as they look, so those of a blocked event loop lose their places too.
    pub async fn send_heartbeat(&self, name: &str) -> Result<()> {
        let Some(is_stored) = self.wakeups.take_heartbeat(name, self.link.host.now()) else {
            return Ok(());
        };
        let key = self.link.keys.heartbeat(name, &self.wakeups.client)?;
        for is_stored in [is_stored, !is_stored] {
            let (expected, value) =
                (is_stored.then(|| HEARTBEAT_RECORD.into()), Some(HEARTBEAT_RECORD.into()));
            let answer = self
                .link
                .ask(&key, Op::Replace { expected, value, ttl: Some(HEARTBEAT_TTL) })
                .await;
            if answer.map_err(|failure| self.link.report(&key, failure))?.has_written() {
                break;
            }
        }
        Ok(())
    }

    async fn dead_clients(&self, name: &str, waiters: &[String]) -> Result<BTreeSet<String>> {
        let clients =
            waiters.iter().map(|it| client_of(it)).filter(|it| *it != self.wakeups.client);
        let mut dead: BTreeSet<_> = clients.map(str::to_owned).collect();
        // An id that makes no key is no waiter's.
        let read = |client: &String| {
            Some((
                client.clone(),
                Request::new(&self.link.keys.heartbeat(name, client).ok()?, Op::Read),
            ))
        };
        let (clients, reads): (Vec<_>, Vec<_>) = dead.iter().filter_map(read).unzip();
        for ((client, read), answer) in
            clients.iter().zip(&reads).zip(ask_all(&self.link, &reads).await)
        {
            match answer.and_then(Reply::read) {
                Ok(Some(_)) => _ = dead.remove(client),
                Err(failure) if !failure.is_permanent() => {
                    return Err(self.link.report(&read.key, failure));
                }
                _ => {}
            }
        }
        Ok(dead)
    }
}
