//! A lock's slots. Each is a lock of its own, and slot 0 is the plain one.

use std::sync::Arc;
use std::time::{Duration, UNIX_EPOCH};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use tslock_rules::error::Result;
use tslock_rules::outcome::{Cleared, Status};
use tslock_store::api::{Answer, Entry, Failure, Key, Kind, Op, Reply, Request};

use super::side::Side;
use super::state::Engine;

const MOST_SLOTS: u32 = 1000;
const DAY: Duration = Duration::from_secs(24 * 60 * 60);
/// How long the count outlasts the last search for a free slot.
const COUNT_TTL: Duration = DAY.saturating_mul(30);

/// The most slots that any caller has asked for, so that operators can find them all.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct SlotCount {
    count: u32,
    /// The day of the last write, counted from 1970. One write a day keeps the record alive.
    #[serde(default)]
    day: u64,
    #[serde(flatten)]
    unknown: Map<String, Value>,
}

impl SlotCount {
    pub fn get(&self) -> u32 {
        self.count.clamp(1, MOST_SLOTS)
    }
}

impl Engine {
    pub fn slot_key(&self, name: &str, slot: u32) -> Result<Arc<Key>> {
        match slot {
            0 => self.key(Kind::Lock, name),
            _ => self.key(Kind::Slot, &format!("{name}#{slot}")),
        }
    }

    /// The same request for each slot but the first.
    pub fn for_later_slots(&self, name: &str, count: u32, op: &Op) -> Result<Vec<Request>> {
        (1..count).map(|slot| Ok(Request::new(&self.slot_key(name, slot)?, op.clone()))).collect()
    }

    /// One of the free slots after the first, picked at random so that rivals pick different ones.
    pub async fn find_free_slot(&self, name: &str, count: u32) -> Result<Option<u32>> {
        let mut looks = self.for_later_slots(name, count, &Op::Inspect)?;
        let count_key = self.key(Kind::Slots, name)?;
        looks.push(Request::new(&count_key, Op::Read));
        let mut answers = self.ask_all(&looks).await;
        let stored_count = answers.pop().map(|answer| Side::parse(&count_key, answer));
        let mut free = Vec::new();
        for (slot, (look, answer)) in (1..).zip(looks.iter().zip(answers)) {
            let reply = answer.map_err(|failure| self.report(&look.key, failure))?;
            free.extend(reply.into_entry().is_none().then_some(slot));
        }
        // Exclusion doesn't rest on the count, so slots work where it can't be stored.
        if let Some(Ok(mut stored)) = stored_count {
            let since_1970 = self.host.wall_clock().duration_since(UNIX_EPOCH).unwrap_or_default();
            let today = since_1970.as_secs() / DAY.as_secs();
            let raise =
                |it: &mut SlotCount| (it.count, it.day) = (it.count.max(count), it.day.max(today));
            let _ = self.update(&mut stored, Some(COUNT_TTL), raise).await;
        }
        Ok(self.host.random().checked_rem(free.len() as u128).map(|pick| free[pick as usize]))
    }

    /// Does `op` on every slot that the lock is known to have, and gives the replies in order.
    async fn on_every_slot(&self, name: &str, op: Op) -> Result<Vec<Reply>> {
        let [first, count_key] = [self.slot_key(name, 0)?, self.key(Kind::Slots, name)?];
        let mut requests =
            vec![Request::new(&first, op.clone()), Request::new(&count_key, Op::Read)];
        let mut answers = self.ask_all(&requests).await;
        let count = answers.pop().and_then(|it| Side::<SlotCount>::parse(&count_key, it).ok());
        requests
            .splice(1.., self.for_later_slots(name, count.map_or(1, |it| it.value.get()), &op)?);
        if requests.len() > 1 {
            answers.extend(self.ask_all(&requests[1..]).await);
        }
        let reply = |(request, answer): (&Request, Answer)| {
            answer.map_err(|failure: Failure| self.report(&request.key, failure))
        };
        requests.iter().zip(answers).map(reply).collect()
    }

    pub async fn status(&self, name: &str) -> Result<Option<Status>> {
        let replies = self.on_every_slot(name, Op::Inspect).await?;
        Ok(status_of(name, replies.into_iter().filter_map(Reply::into_entry)))
    }

    pub async fn force_unlock(&self, name: &str) -> Result<Cleared> {
        let replies = self.on_every_slot(name, Op::Clear).await?;
        let was_held = replies.iter().any(Reply::is_done);
        let tick = self.key(Kind::Tick, name)?;
        let cleared = self.ask(&tick, Op::Clear).await;
        Ok(Cleared { was_held, had_tick: cleared.map_err(|it| self.report(&tick, it))?.is_done() })
    }
}

/// `held` are the entries of a lock's slots, in order.
pub fn status_of(name: &str, mut held: impl Iterator<Item = Entry>) -> Option<Status> {
    let Entry { holder, acquired_at, expires_at, .. } = held.next()?;
    let mut status = Status::new(name, holder, 1 + held.count() as u32);
    (status.acquired_at, status.expires_at) = (acquired_at, expires_at);
    Some(status)
}
