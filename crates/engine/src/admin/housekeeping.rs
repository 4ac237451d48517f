//! `forget` and `prune`.

use std::sync::Arc;

use tslock_rules::error::{Argument, Result};
use tslock_rules::fence::Fence;
use tslock_rules::ledger::JobRecord;
use tslock_rules::names::{LONGEST_NAME, check_name, check_text};
use tslock_store::api::{FailureKind, Key, Kind, Op, Reply, Request};

use crate::job::index::set_indexed;
use crate::link::{Link, Side, ask_all};
use crate::lock::slots::status;
use crate::views::{job_names, names};

/// True if there was something to forget.
pub async fn forget(link: &Link, name: &str, once: Option<&str>) -> Result<bool> {
    check_name(name)?;
    if let Some(key) = once {
        check_text(Argument("once"), key, LONGEST_NAME)?;
        return clear_all(link, &[link.keys.once(name, key)?]).await;
    }
    let mut keys = vec![link.keys.of(Kind::Tick, name)?];
    let job = Side::<JobRecord>::read(link, &link.keys.journal(name, 0)?).await;
    for slot in 0..job.map_or(1, |job| job.value.slot_count()) {
        keys.extend(link.keys.pages(name, slot)?);
        keys.extend(Some(link.keys.journal(name, slot)?).filter(|_| slot > 0));
    }
    // Without a sound fence record, a holder whose clock is behind would get a lower token.
    let fence = link.keys.of(Kind::Fence, name)?;
    if Side::<Fence>::read(link, &fence).await.is_err_and(|it| it.kind == FailureKind::Damaged) {
        keys.push(fence);
    }
    // While slots are held, their count is how they are found.
    if status(link, name).await?.is_none() {
        keys.push(link.keys.of(Kind::Slots, name)?);
    }
    if !link.store.capabilities().lists {
        let had_runs = leave_tombstone(link, name).await?;
        set_indexed(link, name, false).await?;
        return Ok(clear_all(link, &keys).await? || had_runs);
    }
    for once in names(link, Kind::Once, &format!("{name}#")).await? {
        keys.extend(Some(link.keys.of(Kind::Once, &once)?).filter(|key| key.lock_name() == name));
    }
    keys.push(link.keys.of(Kind::Runs, name)?);
    clear_all(link, &keys).await
}

/// Voids `once` keys that can't be found. True if the job had runs.
async fn leave_tombstone(link: &Link, name: &str) -> Result<bool> {
    let key = link.keys.of(Kind::Runs, name)?;
    let bury = |record: &mut JobRecord| {
        let tombstone = record.tombstone(link.now_ms());
        std::mem::replace(record, tombstone).has_started()
    };
    let buried = async { Side::read_or_reset(link, &key).await?.update(link, None, bury).await };
    buried.await.map_err(|failure| link.report(&key, failure))
}

async fn clear_all(link: &Link, keys: &[Arc<Key>]) -> Result<bool> {
    let clears: Vec<_> = keys.iter().map(|key| Request::new(key, Op::Clear)).collect();
    let mut was_any = false;
    for (key, answer) in keys.iter().zip(ask_all(link, &clears).await) {
        was_any |= answer.and_then(Reply::cleared).map_err(|failure| link.report(key, failure))?;
    }
    Ok(was_any)
}

/// Gives how many rows, files or entries of the index it deleted.
pub async fn prune(link: &Link) -> Result<u64> {
    let (capabilities, mut deleted) = (link.store.capabilities(), 0);
    if capabilities.needs_pruning {
        for kind in Kind::STORED {
            deleted += prune_kind(link, kind).await?;
        }
    }
    if !capabilities.lists {
        let names = job_names(link, "").await?;
        let keys =
            names.iter().map(|name| link.keys.of(Kind::Runs, name)).collect::<Result<Vec<_>>>()?;
        for (key, record) in keys.iter().zip(Side::<JobRecord>::read_all(link, &keys).await) {
            match record {
                Ok(record) if !record.exists() => {
                    set_indexed(link, &key.name, false).await?;
                    deleted += 1;
                }
                Err(failure) if !failure.is_permanent() => {
                    return Err(link.report(key, failure));
                }
                _ => {}
            }
        }
    }
    Ok(deleted)
}

async fn prune_kind(link: &Link, kind: Kind) -> Result<u64> {
    let (key, namespace) = (link.keys.of(kind, "")?, link.keys.namespace(kind));
    let (mut deleted, mut cursor) = (0, None);
    loop {
        let op = Op::Prune { namespace: namespace.to_string(), cursor: cursor.take() };
        let page = link.ask(&key, op).await.and_then(Reply::pruned);
        let (count, next) = page.map_err(|failure| link.report(&key, failure))?;
        (deleted, cursor) = (deleted + count, next);
        if cursor.is_none() {
            return Ok(deleted);
        }
    }
}
