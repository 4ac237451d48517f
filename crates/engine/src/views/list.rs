//! `list`: the held locks, and the jobs that have a history.

use std::collections::{BTreeMap, BTreeSet};

use tslock_rules::error::Result;
use tslock_rules::history::Listing;
use tslock_rules::names::check_name;
use tslock_store::api::{Kind, Op, Request};

use super::{Depth, JOBS_AT_ONCE};
use crate::slots::{SlotCount, status_of};
use crate::state::Engine;

impl Engine {
    pub async fn list(&self, prefix: &str) -> Result<Vec<Listing>> {
        if !prefix.is_empty() {
            check_name(prefix).map_err(|error| error.about("the prefix"))?;
        }
        let jobs = self.job_names(prefix).await?;
        let mut with_slots = jobs.clone();
        // By their keys, since a store may list a long name in its shortened form.
        let mut names = BTreeMap::new();
        let mut locks = BTreeSet::new();
        if self.settings.store.capabilities().lists {
            locks = self.names(Kind::Lock, prefix).await?;
            with_slots = self.names(Kind::Slots, prefix).await?;
        }
        for name in locks.iter().chain(&jobs).chain(&with_slots) {
            names.insert(self.key(Kind::Lock, name)?.text.clone(), name.clone());
        }
        let names = Vec::from_iter(BTreeSet::from_iter(names.into_values()));
        let mut listings = Vec::new();
        for page in names.chunks(JOBS_AT_ONCE) {
            let mut rows = self.held_locks(page, &with_slots).await?;
            let mut job_rows: Vec<_> =
                rows.iter_mut().filter(|row| jobs.contains(&row.name)).collect();
            let job_names: Vec<_> = job_rows.iter().map(|row| row.name.clone()).collect();
            let views = self.views(&job_names, Depth::History, None).await?;
            let now = self.now_ms();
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
                rows.into_iter()
                    .filter(|it| it.held || it.last_run.is_some() || it.error.is_some()),
            );
        }
        Ok(listings)
    }

    /// A row for each name, with what its lock shows. Only those `with_slots` may have more than one.
    async fn held_locks(
        &self,
        names: &[String],
        with_slots: &BTreeSet<String>,
    ) -> Result<Vec<Listing>> {
        let slotted = names.iter().filter(|name| with_slots.contains(*name));
        let keys = slotted.map(|name| self.key(Kind::Slots, name)).collect::<Result<Vec<_>>>()?;
        let mut counts = BTreeMap::new();
        for (key, count) in keys.iter().zip(self.read_all::<SlotCount>(&keys).await) {
            counts
                .insert(&key.name, self.unless_damaged(key, count)?.map_or(1, |it| it.value.get()));
        }
        let count = |name| counts.get(name).copied().unwrap_or(1);
        let slots = names.iter().flat_map(|name| (0..count(name)).map(move |slot| (name, slot)));
        let look =
            |(name, slot): (&String, _)| Ok(Request::new(&self.slot_key(name, slot)?, Op::Inspect));
        let looks = slots.map(look).collect::<Result<Vec<_>>>()?;
        let mut answers = looks.iter().zip(self.ask_all(&looks).await);
        let row = |name| {
            let (mut row, mut held) = (Listing::named(String::clone(name)), Vec::new());
            for (look, answer) in answers.by_ref().take(count(name) as usize) {
                match self.unless_damaged(&look.key, answer)? {
                    Ok(reply) => held.extend(reply.into_entry()),
                    Err(error) => row.error = Some(error.message().to_owned()),
                }
            }
            if let Some(status) = status_of(name, held.into_iter()) {
                (row.held, row.holder, row.slots_held) =
                    (true, Some(status.holder), status.slots_held);
                (row.acquired_at, row.expires_at) = (status.acquired_at, status.expires_at);
            }
            Ok(row)
        };
        names.iter().map(row).collect()
    }
}
