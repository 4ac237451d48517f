//! The names of the jobs that have a history, for a store that can't list its keys.
//!
//! A name is in the shard that is named for the first character of its digest. Once that is full,
//! new names go to the one for their first two characters, and so on.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use tslock_rules::error::Result;
use tslock_rules::ledger::JobRecord;
use tslock_rules::time::HOUR;
use tslock_store::api::{FailureKind, Key, Kind, digest};

use crate::link::{Link, Side};

const DIGITS: &str = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";
const FULL_AT_BYTES: usize = 16 * 1024;
/// Room for billions of jobs, and an end to a search through shards that another program wrote.
const MOST_DIGITS: usize = 4;
/// A run puts its job back this often, in case the store has evicted the shard.
const RENEWED_AFTER_MS: u64 = HOUR;

#[derive(Clone, Default, Serialize, Deserialize)]
struct Shard {
    names: BTreeSet<String>,
    /// Whether it was once full.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    overflowed: bool,
    #[serde(flatten)]
    unknown: Map<String, Value>,
}

impl Shard {
    fn has_overflow(&self, key: &Key) -> bool {
        let is_full = || self.names.iter().map(String::len).sum::<usize>() >= FULL_AT_BYTES;
        key.name.len() < MOST_DIGITS && (self.overflowed || is_full())
    }
}

/// Called before a run starts, so that not even a crash can hide the job. The index may be on
/// another server than the job, so a run goes on without it, and the next one tries again.
pub async fn keep_indexed(link: &Link, name: &str, job: &mut JobRecord) {
    let (now_ms, lists) = (link.now_ms(), link.store.capabilities().lists);
    if !lists && (job.indexed_ms == 0 || job.indexed_ms.abs_diff(now_ms) > RENEWED_AFTER_MS) {
        match set_indexed(link, name, true).await {
            Ok(()) => job.indexed_ms = now_ms,
            Err(error) => {
                link.notifier.warn(format!("job {name:?} may be missing from lists: {error}"))
            }
        }
    }
}

/// Adds a name or removes it. A damaged shard starts afresh, and its jobs' runs refill it.
pub async fn set_indexed(link: &Link, name: &str, is_indexed: bool) -> Result<()> {
    for digits in 1..=MOST_DIGITS {
        let key = link.keys.of(Kind::Index, &digest(name)[..digits])?;
        let is_settled_here = |shard: &mut Shard| {
            let has_overflow = shard.has_overflow(&key);
            if !is_indexed && shard.names.remove(name) {
                shard.overflowed = has_overflow;
            } else if is_indexed && !has_overflow {
                shard.names.insert(name.to_owned());
            }
            !has_overflow || shard.names.contains(name)
        };
        let set = async {
            Side::read_or_reset(link, &key).await?.update(link, None, is_settled_here).await
        };
        if set.await.map_err(|failure| link.report(&key, failure))? {
            break;
        }
    }
    Ok(())
}

pub async fn indexed_names(link: &Link) -> Result<BTreeSet<String>> {
    let (mut keys, mut names) = (shards_under(link, "")?, BTreeSet::new());
    while !keys.is_empty() {
        let level = std::mem::take(&mut keys);
        for (key, shard) in level.iter().zip(Side::<Shard>::read_all(link, &level).await) {
            match shard.map(|shard| shard.value) {
                Ok(shard) => {
                    if shard.has_overflow(key) {
                        keys.extend(shards_under(link, &key.name)?);
                    }
                    names.extend(shard.names);
                }
                Err(failure) if failure.kind == FailureKind::Damaged => link.notifier.warn(
                    "a part of the index of jobs is damaged, so some are missing for now".into(),
                ),
                Err(failure) => return Err(link.explain(key, failure)),
            }
        }
    }
    Ok(names)
}

fn shards_under(link: &Link, prefix: &str) -> Result<Vec<Arc<Key>>> {
    DIGITS.chars().map(|digit| link.keys.of(Kind::Index, &format!("{prefix}{digit}"))).collect()
}
