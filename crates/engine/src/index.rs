//! The names of the jobs that have a history, for a store that can't list its keys.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use tslock_rules::error::Result;
use tslock_store::api::{FailureKind, Key, Kind, digest};
use tslock_store::dispatch::Io;

use super::state::Engine;

/// A name's shard is the first character of its digest.
const SHARDS: &str = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Shard {
    pub names: BTreeSet<String>,
    #[serde(flatten)]
    unknown: Map<String, Value>,
}

impl Engine {
    /// `None` if the store needs no index.
    pub fn shard_key(&self, name: &str) -> Result<Option<Arc<Key>>> {
        let is_needed = !self.settings.store.capabilities().lists;
        is_needed.then(|| self.key(Kind::Index, &digest(name)[..1])).transpose()
    }

    /// Adds a name or removes it. A damaged shard starts afresh, and each job's next run refills it.
    pub async fn set_indexed(&self, io: Io, name: &str, is_indexed: bool) -> Result<()> {
        let Some(key) = self.shard_key(name)? else { return Ok(()) };
        let edit = |shard: &mut Shard| match is_indexed {
            true => shard.names.insert(name.to_owned()),
            false => shard.names.remove(name),
        };
        let set =
            async { self.update(io, &mut self.read_or_reset(io, &key).await?, None, edit).await };
        set.await.map(drop).map_err(|failure| self.explain(&key, failure))
    }

    pub async fn indexed_names(&self, io: Io) -> Result<BTreeSet<String>> {
        let keys = SHARDS.chars().map(|shard| self.key(Kind::Index, &shard.to_string()));
        let (keys, mut names) = (keys.collect::<Result<Vec<_>>>()?, BTreeSet::new());
        for (key, shard) in keys.iter().zip(self.read_all::<Shard>(io, &keys).await) {
            match shard {
                Ok(shard) => names.extend(shard.value.names),
                Err(failure) if failure.kind == FailureKind::Damaged => self.notifier.warn(
                    "a part of the index of jobs is damaged, so some are missing until they next run"
                        .to_owned(),
                ),
                Err(failure) => return Err(self.explain(key, failure)),
            }
        }
        Ok(names)
    }
}
