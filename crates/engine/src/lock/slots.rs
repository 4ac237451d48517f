//! A lock's slots. Each is a lock of its own, and slot 0 is the plain one.

use std::time::{Duration, UNIX_EPOCH};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use tslock_rules::error::Result;
use tslock_rules::outcome::{Cleared, Status};
use tslock_store::api::{Answer, Entry, Failure, Kind, Op, Reply, Request};

use crate::link::{Link, Side, ask_all};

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

/// The same request for each slot but the first.
fn for_later_slots(link: &Link, name: &str, count: u32, op: &Op) -> Result<Vec<Request>> {
    (1..count).map(|slot| Ok(Request::new(&link.keys.slot(name, slot)?, op.clone()))).collect()
}

/// One of the free slots after the first, picked at random so that rivals pick different ones.
pub async fn find_free_slot(link: &Link, name: &str, count: u32) -> Result<Option<u32>> {
    let mut looks = for_later_slots(link, name, count, &Op::Inspect)?;
    let count_key = link.keys.of(Kind::Slots, name)?;
    looks.push(Request::new(&count_key, Op::Read));
    let mut answers = ask_all(link, &looks).await;
    let stored_count = answers.pop().map(|answer| Side::parse(&count_key, answer));
    let mut free = Vec::new();
    for (slot, (look, answer)) in (1..).zip(looks.iter().zip(answers)) {
        let holder =
            answer.and_then(Reply::inspected).map_err(|failure| link.report(&look.key, failure))?;
        free.extend(holder.is_none().then_some(slot));
    }
    // Exclusion doesn't rest on the count, so slots work where it can't be stored.
    if let Some(Ok(mut stored)) = stored_count {
        let since_1970 = link.host.wall_clock().duration_since(UNIX_EPOCH).unwrap_or_default();
        let today = since_1970.as_secs() / DAY.as_secs();
        let raise =
            |it: &mut SlotCount| (it.count, it.day) = (it.count.max(count), it.day.max(today));
        let _ = stored.update(link, Some(COUNT_TTL), raise).await;
    }
    Ok(link.host.random().checked_rem(free.len() as u128).map(|pick| free[pick as usize]))
}

/// Does `op` on every slot that the lock is known to have, and gives the replies in order.
async fn on_every_slot<T>(
    link: &Link,
    name: &str,
    op: Op,
    read: fn(Reply) -> Result<T, Failure>,
) -> Result<Vec<T>> {
    let [first, count_key] = [link.keys.slot(name, 0)?, link.keys.of(Kind::Slots, name)?];
    let mut requests = vec![Request::new(&first, op.clone()), Request::new(&count_key, Op::Read)];
    let mut answers = ask_all(link, &requests).await;
    let count = answers.pop().and_then(|it| Side::<SlotCount>::parse(&count_key, it).ok());
    requests.splice(1.., for_later_slots(link, name, count.map_or(1, |it| it.value.get()), &op)?);
    if requests.len() > 1 {
        answers.extend(ask_all(link, &requests[1..]).await);
    }
    let reply = |(request, answer): (&Request, Answer)| {
        answer.and_then(read).map_err(|failure| link.report(&request.key, failure))
    };
    requests.iter().zip(answers).map(reply).collect()
}

pub async fn status(link: &Link, name: &str) -> Result<Option<Status>> {
    let entries = on_every_slot(link, name, Op::Inspect, Reply::inspected).await?;
    Ok(status_of(name, entries.into_iter().flatten()))
}

pub async fn force_unlock(link: &Link, name: &str) -> Result<Cleared> {
    let was_held = on_every_slot(link, name, Op::Clear, Reply::cleared).await?.contains(&true);
    let tick = link.keys.of(Kind::Tick, name)?;
    let had_tick = link.clear(&tick).await.map_err(|it| link.report(&tick, it))?;
    Ok(Cleared { was_held, had_tick })
}

/// `held` are the entries of a lock's slots, in order.
pub fn status_of(name: &str, mut held: impl Iterator<Item = Entry>) -> Option<Status> {
    let Entry { holder, acquired_at, expires_at, .. } = held.next()?;
    let mut status = Status::new(name, holder, 1 + held.count() as u32);
    (status.acquired_at, status.expires_at) = (acquired_at, expires_at);
    Some(status)
}
