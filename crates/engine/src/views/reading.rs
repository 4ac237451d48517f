//! Reads all that the store has about some jobs, in round trips that they share.

use std::collections::BTreeSet;
use std::sync::Arc;

use tslock_rules::error::Result;
use tslock_rules::ledger::{JobRecord, Page, RunId};
use tslock_rules::names::check_name;
use tslock_rules::view::JobView;
use tslock_store::api::{Failure, FailureKind, Key, Op, Reply, Request, digest};

use crate::link::{Document, Link, Side, ask_all};

/// How many jobs' records are in memory at once.
pub const JOBS_AT_ONCE: usize = 1000;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Depth {
    /// What decides, and the latest runs.
    Records,
    /// The earlier runs too.
    History,
}

/// A job's view, or the damage that is in the way of one.
type Row = Result<JobView>;

pub async fn view(link: &Link, name: &str, depth: Depth, once: Option<&str>) -> Row {
    check_name(name)?;
    views(link, &[name.to_owned()], depth, once).await?.remove(0)
}

/// `once` is a key to read whether or not it is listed as unfinished.
pub async fn views(
    link: &Link,
    names: &[String],
    depth: Depth,
    once: Option<&str>,
) -> Result<Vec<Row>> {
    let mut rows = read_records(link, names, once).await?;
    let gone = find_gone(link, names, &rows).await?;
    // A run without its lock has crashed, unless it ended between the two reads.
    let suspects: Vec<_> = (0..names.len()).filter(|&at| !gone[at].is_empty()).collect();
    let suspect_names: Vec<_> = suspects.iter().map(|&at| names[at].clone()).collect();
    for (at, row) in suspects.into_iter().zip(read_records(link, &suspect_names, once).await?) {
        rows[at] = row.map(|view| JobView { gone: gone[at].clone(), ..view });
    }
    if depth == Depth::History {
        let keys = |name: &str, view: &JobView| {
            let slots = (0..view.job.slot_count()).filter(|_| view.job.epoch > 0);
            Ok(slots.map(|slot| link.keys.pages(name, slot)).collect::<Result<Vec<_>>>()?.concat())
        };
        // The archive decides nothing, and the next run mends a damaged page.
        let put = |view: &mut JobView, page: Result<Page>| {
            view.pages.extend(page);
            Ok(())
        };
        read_into(link, names, &mut rows, keys, put).await?;
    }
    Ok(rows)
}

async fn read_records(link: &Link, names: &[String], once: Option<&str>) -> Result<Vec<Row>> {
    let mut rows: Vec<_> = names.iter().map(|_| Ok(JobView::default())).collect();
    let own = |name: &str, _: &JobView| Ok(vec![link.keys.journal(name, 0)?]);
    let put = |view: &mut JobView, job: Result<JobRecord>| {
        view.job = job?;
        view.job.complete_runs(digest);
        Ok(())
    };
    read_into(link, names, &mut rows, own, put).await?;

    let slots = |name: &str, view: &JobView| {
        (1..view.job.slot_count()).map(|slot| link.keys.journal(name, slot)).collect()
    };
    let put = |view: &mut JobView, slot: Result<_>| slot.map(|it| view.slots.push(it));
    read_into(link, names, &mut rows, slots, put).await?;

    let keys = |name: &str, view: &JobView| {
        let listed = view.journals().flat_map(|journal| journal.unfinished.iter().cloned());
        let digests: BTreeSet<_> = listed.chain(once.map(digest)).collect();
        Ok(digests.iter().filter_map(|digest| link.keys.listed(name, digest).ok()).collect())
    };
    let put =
        |view: &mut JobView, key: Result<_>| key.map(|it| view.keys.push(view.job.unless_void(it)));
    read_into(link, names, &mut rows, keys, put).await?;
    Ok(rows)
}

/// Reads the `keys` of each row that is sound so far, and gives each record to `put`.
async fn read_into<T: Document>(
    link: &Link,
    names: &[String],
    rows: &mut [Row],
    keys: impl Fn(&str, &JobView) -> Result<Vec<Arc<Key>>>,
    put: impl Fn(&mut JobView, Result<T>) -> Result<()>,
) -> Result<()> {
    let (mut places, mut wanted) = (Vec::new(), Vec::new());
    for (at, row) in rows.iter().enumerate() {
        wanted.extend(row.as_ref().map_or(Ok(Vec::new()), |view| keys(&names[at], view))?);
        places.resize(wanted.len(), at);
    }
    for ((at, key), read) in
        places.into_iter().zip(&wanted).zip(Side::read_all(link, &wanted).await)
    {
        let record = unless_damaged(link, key, read.map(|side| side.value))?;
        if let Ok(Err(damage)) = rows[at].as_mut().map(|view| put(view, record)) {
            rows[at] = Err(damage);
        }
    }
    Ok(())
}

/// For each row, the runs that have no result and whose lock is not theirs.
async fn find_gone(link: &Link, names: &[String], rows: &[Row]) -> Result<Vec<Vec<RunId>>> {
    let (mut runs, mut looks) = (Vec::new(), Vec::new());
    for (at, row) in rows.iter().enumerate() {
        for (run, slot) in row.iter().flat_map(JobView::unsettled) {
            runs.push((at, run));
            looks.push(Request::new(&link.keys.slot(&names[at], slot)?, Op::Inspect));
        }
    }
    let mut gone = vec![Vec::new(); rows.len()];
    for (((at, run), look), answer) in runs.into_iter().zip(&looks).zip(ask_all(link, &looks).await)
    {
        let entry =
            unless_damaged(link, &look.key, answer.and_then(Reply::inspected))?.ok().flatten();
        gone[at].extend((entry.and_then(|entry| entry.token) != Some(run.token)).then_some(run));
    }
    Ok(gone)
}

/// Damage is one row's, and is the inner error. Any other failure ends the whole view.
pub(super) fn unless_damaged<T>(
    link: &Link,
    key: &Key,
    read: Result<T, Failure>,
) -> Result<Result<T>> {
    match read {
        Err(failure) if failure.kind != FailureKind::Damaged => Err(link.report(key, failure)),
        read => Ok(read.map_err(|failure| link.explain(key, failure))),
    }
}
