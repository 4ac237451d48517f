//! `list`: the held locks, and the jobs that have a history.

use std::collections::{BTreeMap, BTreeSet};

use tslock_rules::error::Result;
use tslock_rules::history::Listing;
use tslock_rules::names::check_name;
use tslock_store::api::{Kind, Op, Reply, Request};

use super::names::{job_names, names};
use super::reading::{Depth, JOBS_AT_ONCE, unless_damaged, views};
use crate::link::{Link, Side, ask_all};
use crate::lock::slots::{SlotCount, status_of};

pub async fn list(link: &Link, prefix: &str) -> Result<Vec<Listing>> {
    if !prefix.is_empty() {
        check_name(prefix).map_err(|error| error.about("the prefix"))?;
    }
    let jobs = job_names(link, prefix).await?;
    let mut with_slots = jobs.clone();
    // By their keys, since a store may list a long name in its shortened form.
    let mut by_key = BTreeMap::new();
    let mut locks = BTreeSet::new();
    if link.store.capabilities().lists {
        locks = names(link, Kind::Lock, prefix).await?;
        with_slots = names(link, Kind::Slots, prefix).await?;
    }
    for name in locks.iter().chain(&jobs).chain(&with_slots) {
        by_key.insert(link.keys.of(Kind::Lock, name)?.text.clone(), name.clone());
    }
    let names = Vec::from_iter(BTreeSet::from_iter(by_key.into_values()));
    let mut listings = Vec::new();
    for page in names.chunks(JOBS_AT_ONCE) {
        let mut rows = held_locks(link, page, &with_slots).await?;
        let mut job_rows: Vec<_> = rows.iter_mut().filter(|row| jobs.contains(&row.name)).collect();
        let job_names: Vec<_> = job_rows.iter().map(|row| row.name.clone()).collect();
        let views = views(link, &job_names, Depth::History, None).await?;
        let now = link.now_ms();
        for (row, view) in job_rows.iter_mut().zip(views) {
            match view {
                Ok(view) => {
                    row.recent = view.recent(now);
                    row.last_run = view.last_run().filter(|_| view.has_history(now));
                }
                Err(error) => row.error = Some(error.message().to_owned()),
            }
        }
        listings.extend(
            rows.into_iter().filter(|it| it.held || it.last_run.is_some() || it.error.is_some()),
        );
    }
    Ok(listings)
}

/// A row for each name, with what its lock shows. Only those `with_slots` may have more than one.
async fn held_locks(
    link: &Link,
    names: &[String],
    with_slots: &BTreeSet<String>,
) -> Result<Vec<Listing>> {
    let slotted = names.iter().filter(|name| with_slots.contains(*name));
    let keys = slotted.map(|name| link.keys.of(Kind::Slots, name)).collect::<Result<Vec<_>>>()?;
    let mut counts = BTreeMap::new();
    for (key, count) in keys.iter().zip(Side::<SlotCount>::read_all(link, &keys).await) {
        counts.insert(&key.name, unless_damaged(link, key, count)?.map_or(1, |it| it.value.get()));
    }
    let count = |name| counts.get(name).copied().unwrap_or(1);
    let slots = names.iter().flat_map(|name| (0..count(name)).map(move |slot| (name, slot)));
    let look =
        |(name, slot): (&String, _)| Ok(Request::new(&link.keys.slot(name, slot)?, Op::Inspect));
    let looks = slots.map(look).collect::<Result<Vec<_>>>()?;
    let mut answers = looks.iter().zip(ask_all(link, &looks).await);
    let row = |name| {
        let (mut row, mut held) = (Listing::named(String::clone(name)), Vec::new());
        for (look, answer) in answers.by_ref().take(count(name) as usize) {
            match unless_damaged(link, &look.key, answer.and_then(Reply::inspected))? {
                Ok(entry) => held.extend(entry),
                Err(error) => row.error = Some(error.message().to_owned()),
            }
        }
        if let Some(status) = status_of(name, held.into_iter()) {
            (row.held, row.holder, row.slots_held) = (true, Some(status.holder), status.slots_held);
            (row.acquired_at, row.expires_at) = (status.acquired_at, status.expires_at);
        }
        Ok(row)
    };
    names.iter().map(row).collect()
}
