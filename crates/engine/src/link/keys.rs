//! Where each of a client's locks and records is kept.

use std::borrow::Cow;
use std::sync::Arc;

use tslock_rules::error::Result;
use tslock_rules::ledger::PAGES;
use tslock_store::api::{Key, Kind, Store, digest};

pub struct Keys {
    pub store: Arc<dyn Store>,
    pub env: String,
}

impl Keys {
    pub fn namespace(&self, kind: Kind) -> Cow<'_, str> {
        kind.namespace(&self.env)
    }

    pub fn of(&self, kind: Kind, name: &str) -> Result<Arc<Key>> {
        self.store.key(kind, &self.namespace(kind), name).map(Arc::new)
    }

    /// Each slot is a lock of its own, and slot 0 is the plain one.
    pub fn slot(&self, name: &str, slot: u32) -> Result<Arc<Key>> {
        match slot {
            0 => self.of(Kind::Lock, name),
            _ => self.of(Kind::Slot, &format!("{name}#{slot}")),
        }
    }

    /// The record that has the runs of `slot`. The first slot's is the job's own.
    pub fn journal(&self, name: &str, slot: u32) -> Result<Arc<Key>> {
        match slot {
            0 => self.of(Kind::Runs, name),
            _ => self.of(Kind::SlotRuns, &format!("{name}#{slot}")),
        }
    }

    pub fn pages(&self, name: &str, slot: u32) -> Result<Vec<Arc<Key>>> {
        (0..PAGES).map(|page| self.of(Kind::History, &format!("{name}#{slot}.{page}"))).collect()
    }

    pub fn once(&self, name: &str, key: &str) -> Result<Arc<Key>> {
        self.listed(name, &digest(key))
    }

    /// The same, by the digest under which a journal lists the key.
    pub fn listed(&self, name: &str, digest: &str) -> Result<Arc<Key>> {
        self.of(Kind::Once, &format!("{name}#{digest}"))
    }

    pub fn heartbeat(&self, name: &str, client: &str) -> Result<Arc<Key>> {
        self.of(Kind::Waiter, &format!("{name}#{client}"))
    }
}
