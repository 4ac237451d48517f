//! What an operator sees: `history`, `list` and `check`.

use std::collections::{BTreeMap, BTreeSet};

use tslock_rules::duration::check_range;
use tslock_rules::error::Result;
use tslock_rules::health::assess;
use tslock_rules::history::{CheckOptions, Health, Listing, Run, RunResult};
use tslock_rules::names::check_name;
use tslock_rules::occurrence::unix_millis;
use tslock_rules::runs::{Runs, StoredRun};
use tslock_store::api::{Failure, FailureKind, Key, Kind, Op, Reply, Request};
use tslock_store::dispatch::Io;

use super::call::Retries;
use super::side::Side;
use super::slots::{SlotCount, status_of};
use super::state::Engine;

/// How many jobs' records are in memory at once.
const PAGE: usize = 1000;

impl Engine {
    pub async fn history(&self, io: Io, name: &str) -> Result<Vec<Run>> {
        check_name(name)?;
        let record = self.run_records(io, &[name.to_owned()]).await?.remove(0)?;
        Ok(record.remembered(unix_millis(self.host.wall_clock())).map(StoredRun::to_run).collect())
    }

    pub async fn check(
        &self,
        io: Io,
        names: Option<&[String]>,
        options: &CheckOptions,
    ) -> Result<Vec<Health>> {
        check_range("late_after", options.late_after)?;
        check_range("max_age", options.max_age.unwrap_or_default())?;
        let (is_named, mut report) = (names.is_some(), Vec::new());
        let names = match names {
            Some(names) => {
                names.iter().try_for_each(|name| check_name(name)).map(|()| names.to_vec())?
            }
            None => Vec::from_iter(self.job_names(io, "").await?),
        };
        for page in names.chunks(PAGE) {
            for (name, record) in page.iter().cloned().zip(self.run_records(io, page).await?) {
                let now = self.host.wall_clock();
                report.extend(match record {
                    Ok(record) if record.has_history(unix_millis(now)) => {
                        Some(assess(name, &record, options, now))
                    }
                    Ok(_) => is_named.then(|| Health::unknown(name, None)),
                    Err(error) => Some(Health::unknown(name, Some(error.message().to_owned()))),
                });
            }
        }
        Ok(report)
    }

    pub async fn list(&self, io: Io, prefix: &str) -> Result<Vec<Listing>> {
        if !prefix.is_empty() {
            check_name(prefix).map_err(|error| error.about("the prefix"))?;
        }
        let jobs = self.job_names(io, prefix).await?;
        let mut with_slots = jobs.clone();
        // By their keys, since a store may list a long name in its shortened form.
        let mut names = BTreeMap::new();
        let mut locks = BTreeSet::new();
        if self.settings.store.capabilities().lists {
            locks = self.names(io, Kind::Lock, prefix).await?;
            with_slots = self.names(io, Kind::Slots, prefix).await?;
        }
        for name in locks.iter().chain(&jobs).chain(&with_slots) {
            names.insert(self.key(Kind::Lock, name)?.text.clone(), name.clone());
        }
        let names = Vec::from_iter(BTreeSet::from_iter(names.into_values()));
        let mut listings = Vec::new();
        for page in names.chunks(PAGE) {
            let mut rows = self.held_locks(io, page, &with_slots).await?;
            let mut job_rows: Vec<_> =
                rows.iter_mut().filter(|row| jobs.contains(&row.name)).collect();
            let job_names: Vec<_> = job_rows.iter().map(|row| row.name.clone()).collect();
            let now = unix_millis(self.host.wall_clock());
            for (row, record) in job_rows.iter_mut().zip(self.run_records(io, &job_names).await?) {
                match record {
                    Ok(record) => {
                        row.recent = record.remembered(now).map(|run| run.result).collect();
                        row.last_run = record
                            .runs
                            .first()
                            .filter(|_| record.has_history(now))
                            .map(StoredRun::to_run);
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
        io: Io,
        names: &[String],
        with_slots: &BTreeSet<String>,
    ) -> Result<Vec<Listing>> {
        let slotted = names.iter().filter(|name| with_slots.contains(*name));
        let keys = slotted.map(|name| self.key(Kind::Slots, name)).collect::<Result<Vec<_>>>()?;
        let mut counts = BTreeMap::new();
        for (key, count) in keys.iter().zip(self.read_all::<SlotCount>(io, &keys).await) {
            counts
                .insert(&key.name, self.unless_damaged(key, count)?.map_or(1, |it| it.value.get()));
        }
        let count = |name| counts.get(name).copied().unwrap_or(1);
        let slots = names.iter().flat_map(|name| (0..count(name)).map(move |slot| (name, slot)));
        let looks = self.inspections(slots)?;
        let mut answers = looks.iter().zip(self.ask_all(io, &looks).await);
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

    fn inspections<'a>(
        &self,
        slots: impl Iterator<Item = (&'a String, u32)>,
    ) -> Result<Vec<Request>> {
        slots
            .map(|(name, slot)| Ok(Request::new(&self.slot_key(name, slot)?, Op::Inspect)))
            .collect()
    }

    /// Each job's record, with its crashed runs shown as such. The inner error is a damaged record.
    async fn run_records(&self, io: Io, names: &[String]) -> Result<Vec<Result<Runs>>> {
        let mut records = self.read_run_records(io, names).await?;
        let mut running = Vec::new();
        for (at, record) in records.iter().enumerate() {
            let runs = record.iter().flat_map(|record| &record.runs);
            running.extend(
                runs.filter(|it| it.result == RunResult::Running).map(|it| (at, it.slot, it.run)),
            );
        }
        let looks = self.inspections(running.iter().map(|&(at, slot, _)| (&names[at], slot)))?;
        let mut suspects = BTreeMap::<_, Vec<_>>::new();
        for ((at, _, run), (look, answer)) in
            running.into_iter().zip(looks.iter().zip(self.ask_all(io, &looks).await))
        {
            let entry = self.unless_damaged(&look.key, answer)?.ok().and_then(Reply::into_entry);
            if entry.and_then(|entry| entry.token) != Some(run.token) {
                suspects.entry(at).or_default().push(run);
            }
        }
        // A run without its lock has crashed, unless it ended between the two reads.
        let suspect_names: Vec<_> = suspects.keys().map(|&at| names[at].clone()).collect();
        for ((at, gone), mut record) in
            suspects.into_iter().zip(self.read_run_records(io, &suspect_names).await?)
        {
            let runs = record.iter_mut().flat_map(|record| &mut record.runs);
            for run in runs.filter(|it| it.result == RunResult::Running && gone.contains(&it.run)) {
                run.result = RunResult::Crashed;
            }
            records[at] = record;
        }
        Ok(records)
    }

    async fn read_run_records(&self, io: Io, names: &[String]) -> Result<Vec<Result<Runs>>> {
        let keys =
            names.iter().map(|name| self.key(Kind::Runs, name)).collect::<Result<Vec<_>>>()?;
        let records: Vec<Result<Side<Runs>, _>> = self.read_all(io, &keys).await;
        keys.iter()
            .zip(records)
            .map(|(key, read)| self.unless_damaged(key, read.map(|it| it.value)))
            .collect()
    }

    /// Damage is one row's, and is the inner error. Any other failure ends the whole view.
    fn unless_damaged<T>(&self, key: &Key, read: Result<T, Failure>) -> Result<Result<T>> {
        match read {
            Err(failure) if failure.kind != FailureKind::Damaged => Err(self.report(key, failure)),
            read => Ok(read.map_err(|failure| self.explain(key, failure))),
        }
    }

    /// The jobs that have a run record, or recently had one.
    pub async fn job_names(&self, io: Io, prefix: &str) -> Result<BTreeSet<String>> {
        if self.settings.store.capabilities().lists {
            return self.names(io, Kind::Runs, prefix).await;
        }
        let mut names = self.indexed_names(io).await?;
        names.retain(|name| {
            name.starts_with(prefix)
                && check_name(name).is_ok()
                && self.key(Kind::Lock, name).is_ok()
        });
        Ok(names)
    }

    /// The names of a kind that start with `prefix`, on a store that lists its keys.
    pub async fn names(&self, io: Io, kind: Kind, prefix: &str) -> Result<BTreeSet<String>> {
        let (key, namespace) = (self.key(kind, "")?, kind.namespace(&self.settings.env));
        let (mut found, mut cursor, mut retries) = (BTreeSet::new(), None, Retries::new());
        loop {
            let (is_later_page, mut was_resent) = (cursor.is_some(), false);
            let op = Op::List {
                namespace: namespace.to_string(),
                prefix: prefix.to_owned(),
                cursor: cursor.take(),
            };
            let page =
                self.call(io, Request::new(&key, op), self.deadline(), &mut was_resent).await;
            let page = page.map_err(|failure| self.report(&key, failure))?;
            // Redis's cursor skips keys once the server has restarted or failed over.
            if is_later_page && was_resent {
                if retries.allow(self, FailureKind::Dropped, self.deadline()).await {
                    continue;
                }
                return Err(self.report(&key, Failure::dropped()));
            }
            if let Reply::Names { names, next } = page {
                found.extend(names);
                cursor = next;
            }
            if cursor.is_none() {
                return Ok(found);
            }
        }
    }
}
