//! Where a job's records are kept.

use std::sync::Arc;

use tslock_rules::error::Result;
use tslock_rules::ledger::PAGES;
use tslock_store::api::{Key, Kind, digest};

use crate::state::Engine;

impl Engine {
    /// The record that has the runs of `slot`. The first slot's is the job's own.
    pub fn journal_key(&self, name: &str, slot: u32) -> Result<Arc<Key>> {
        match slot {
            0 => self.key(Kind::Runs, name),
            _ => self.key(Kind::SlotRuns, &format!("{name}#{slot}")),
        }
    }

    pub fn page_keys(&self, name: &str, slot: u32) -> Result<Vec<Arc<Key>>> {
        (0..PAGES).map(|page| self.key(Kind::History, &format!("{name}#{slot}.{page}"))).collect()
    }

    pub fn once_key(&self, name: &str, key: &str) -> Result<Arc<Key>> {
        self.listed_key(name, &digest(key))
    }

    /// The same, by the digest under which a journal lists the key.
    pub fn listed_key(&self, name: &str, digest: &str) -> Result<Arc<Key>> {
        self.key(Kind::Once, &format!("{name}#{digest}"))
    }
}
