//! A client's fair waiters for one lock. They take turns to read and edit its queue for all of them.
//!
//! No waiter depends on another for long, so one whose event loop is blocked holds nobody up.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};

use async_lock::OnceCell;
use tslock_rules::Instant;
use tslock_rules::error::Result;
use tslock_rules::queue::{HEARTBEAT, HEARTBEAT_TTL, Queue, client_of};
use tslock_runtime::{Host, generation, lock};

#[derive(Default)]
pub struct Line(Mutex<State>);

#[derive(Default)]
struct State {
    /// By their order of arrival.
    members: BTreeMap<u64, Member>,
    /// How many turns have begun.
    turns: u64,
    /// When the turn that is under way may be taken over, and what tells of its end.
    current: Option<(Instant, Arc<OnceCell<()>>)>,
    /// The newest turn that has ended, by its number.
    latest: Option<(u64, Result<Arc<Sight>>)>,
}

struct Member {
    id: String,
    standing: Standing,
    last_seen: Instant,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Standing {
    Outside,
    /// It joins the queue if there is one.
    Willing,
    /// It is in the stored queue, or the next turn will put it there.
    Queued,
}

/// The queue as a turn left it.
pub struct Sight {
    pub queue: Queue,
    /// Who was first before the turn's edits.
    pub old_front: Option<String>,
}

/// Dropping it lets another waiter have a turn.
pub struct Turn<'a> {
    line: &'a Line,
    number: u64,
    ended: Arc<OnceCell<()>>,
    generation: u32,
}

pub enum Look<'a> {
    Shared(Result<Arc<Sight>>),
    Own(Turn<'a>),
}

impl Line {
    pub fn turns(&self) -> u64 {
        lock(&self.0).turns
    }

    pub fn standing(&self, number: u64) -> Standing {
        lock(&self.0).members.get(&number).map_or(Standing::Outside, |it| it.standing)
    }

    /// Notes that a waiter is awake. One that is queued stays so until it is removed.
    pub fn attend(&self, number: u64, id: &str, standing: Standing, now: Instant) {
        let members = &mut lock(&self.0).members;
        let new = || Member { id: id.to_owned(), standing, last_seen: now };
        let member = members.entry(number).or_insert_with(new);
        member.last_seen = now;
        if member.standing != Standing::Queued {
            member.standing = standing;
        }
    }

    /// Gives how it stood.
    pub fn remove(&self, number: u64) -> Standing {
        lock(&self.0).members.remove(&number).map_or(Standing::Outside, |it| it.standing)
    }

    /// Queues those who are willing, if there is a queue. True if anyone is queued.
    pub fn admit(&self, has_queue: bool) -> bool {
        let mut is_any = false;
        for Member { standing, .. } in lock(&self.0).members.values_mut() {
            if has_queue && *standing == Standing::Willing {
                *standing = Standing::Queued;
            }
            is_any |= *standing == Standing::Queued;
        }
        is_any
    }

    /// Leaves `client` with a place for each of its waiters that is queued and awake, and no other.
    pub fn bring_up_to_date(&self, queue: &mut Queue, client: &str, now: Instant) {
        let state = lock(&self.0);
        let is_awake = |member: &&Member| member.last_seen.until(now) < HEARTBEAT_TTL;
        let members = state.members.values().filter(|it| it.standing == Standing::Queued);
        let wanted: Vec<_> = members.filter(is_awake).map(|member| member.id.as_str()).collect();
        let mut missing = BTreeSet::from_iter(wanted.iter().copied());
        queue.waiters.retain(|it| client_of(it) != client || missing.remove(it.as_str()));
        queue.waiters.extend(wanted.iter().filter(|id| missing.contains(*id)).map(|&id| id.into()));
    }

    /// Who was first at the last look.
    pub fn front(&self) -> Option<String> {
        lock(&self.0).latest.as_ref()?.1.as_ref().ok()?.queue.waiters.first().cloned()
    }

    /// What some turn after the first `seen` found, or else a turn for the caller.
    pub async fn look(&self, host: &Arc<dyn Host>, seen: u64) -> Look<'_> {
        loop {
            let (until, ended) = {
                let (mut state, now) = (lock(&self.0), host.now());
                if let Some((_, sight)) = state.latest.as_ref().filter(|it| it.0 > seen) {
                    return Look::Shared(sight.clone());
                }
                match &state.current {
                    Some(current) if now < current.0 => current.clone(),
                    _ => {
                        let ended = Arc::<OnceCell<()>>::default();
                        state.turns += 1;
                        state.current = Some((now + HEARTBEAT, ended.clone()));
                        let (number, generation) = (state.turns, generation());
                        return Look::Own(Turn { line: self, number, ended, generation });
                    }
                }
            };
            host.timeout_at(until, ended.wait()).await;
        }
    }
}

impl Turn<'_> {
    pub fn end(self, sight: Result<Arc<Sight>>) {
        let latest = &mut lock(&self.line.0).latest;
        if latest.as_ref().is_none_or(|it| it.0 < self.number) {
            *latest = Some((self.number, sight));
        }
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        // A forked child leaves its parent's state alone.
        if self.generation == generation() {
            lock(&self.line.0).current.take_if(|it| Arc::ptr_eq(&it.1, &self.ended));
            let _ = self.ended.set_blocking(());
        }
    }
}
