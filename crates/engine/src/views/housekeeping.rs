//! `forget` and `prune`.

use std::sync::Arc;

use tslock_rules::error::{Argument, Result};
use tslock_rules::fence::Fence;
use tslock_rules::ledger::JobRecord;
use tslock_rules::names::{LONGEST_NAME, check_name, check_text};
use tslock_store::api::{FailureKind, Key, Kind, Op, Reply, Request};

use crate::state::Engine;

impl Engine {
    /// True if there was something to forget.
    pub async fn forget(&self, name: &str, once: Option<&str>) -> Result<bool> {
        check_name(name)?;
        if let Some(key) = once {
            check_text(Argument("once"), key, LONGEST_NAME)?;
            return self.clear_all(&[self.once_key(name, key)?]).await;
        }
        let mut keys = vec![self.key(Kind::Tick, name)?];
        let job = self.read::<JobRecord>(&self.journal_key(name, 0)?).await;
        for slot in 0..job.map_or(1, |job| job.value.slot_count()) {
            keys.extend(self.page_keys(name, slot)?);
            keys.extend(Some(self.journal_key(name, slot)?).filter(|_| slot > 0));
        }
        // Without a sound fence record, a holder whose clock is behind would get a lower token.
        let fence = self.key(Kind::Fence, name)?;
        if self.read::<Fence>(&fence).await.is_err_and(|it| it.kind == FailureKind::Damaged) {
            keys.push(fence);
        }
        // While slots are held, their count is how they are found.
        if self.status(name).await?.is_none() {
            keys.push(self.key(Kind::Slots, name)?);
        }
        if !self.settings.store.capabilities().lists {
            let had_runs = self.leave_tombstone(name).await?;
            self.set_indexed(name, false).await?;
            return Ok(self.clear_all(&keys).await? || had_runs);
        }
        for once in self.names(Kind::Once, &format!("{name}#")).await? {
            keys.extend(Some(self.key(Kind::Once, &once)?).filter(|key| key.lock_name() == name));
        }
        keys.push(self.key(Kind::Runs, name)?);
        self.clear_all(&keys).await
    }

    /// Voids `once` keys that can't be found. True if the job had runs.
    async fn leave_tombstone(&self, name: &str) -> Result<bool> {
        let key = self.key(Kind::Runs, name)?;
        let bury = |record: &mut JobRecord| {
            let tombstone = record.tombstone(self.now_ms());
            std::mem::replace(record, tombstone).has_started()
        };
        let buried = async { self.update(&mut self.read_or_reset(&key).await?, None, bury).await };
        buried.await.map_err(|failure| self.report(&key, failure))
    }

    async fn clear_all(&self, keys: &[Arc<Key>]) -> Result<bool> {
        let clears: Vec<_> = keys.iter().map(|key| Request::new(key, Op::Clear)).collect();
        let mut was_any = false;
        for (key, answer) in keys.iter().zip(self.ask_all(&clears).await) {
            was_any |= answer.map_err(|failure| self.report(key, failure))?.is_done();
        }
        Ok(was_any)
    }

    /// Gives how many rows, files or entries of the index it deleted.
    pub async fn prune(&self) -> Result<u64> {
        let (capabilities, mut deleted) = (self.settings.store.capabilities(), 0);
        if capabilities.needs_pruning {
            for kind in Kind::STORED {
                deleted += self.prune_kind(kind).await?;
            }
        }
        if !capabilities.lists {
            let names = self.job_names("").await?;
            let keys =
                names.iter().map(|name| self.key(Kind::Runs, name)).collect::<Result<Vec<_>>>()?;
            for (key, record) in keys.iter().zip(self.read_all::<JobRecord>(&keys).await) {
                match record {
                    Ok(record) if !record.exists() => {
                        self.set_indexed(&key.name, false).await?;
                        deleted += 1;
                    }
                    Err(failure) if !failure.is_permanent() => {
                        return Err(self.report(key, failure));
                    }
                    _ => {}
                }
            }
        }
        Ok(deleted)
    }

    async fn prune_kind(&self, kind: Kind) -> Result<u64> {
        let (key, namespace) = (self.key(kind, "")?, kind.namespace(&self.settings.env));
        let (mut deleted, mut cursor) = (0, None);
        loop {
            let op = Op::Prune { namespace: namespace.to_string(), cursor: cursor.take() };
            if let Reply::Pruned { count, next } =
                self.ask(&key, op).await.map_err(|it| self.report(&key, it))?
            {
                (deleted, cursor) = (deleted + count, next);
            }
            if cursor.is_none() {
                return Ok(deleted);
            }
        }
    }
}
