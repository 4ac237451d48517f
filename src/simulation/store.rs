//! The simulated store.

use std::time::Duration;

use crate::Result;
use crate::rules::Instant;
use crate::store::{Answer, Entry, Key, Op, Reply, Request, Risk, Store, Table, seconds_to_keep};

/// A bug put in on purpose, to show that the checks can fail.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flaw {
    UnguardedDelete,
    NoSlack,
}

pub struct Model {
    table: Table,
    /// Whether it expires items as memcached does: up to two seconds before their whole seconds.
    pub counts_seconds: bool,
    flaw: Option<Flaw>,
}

impl Model {
    pub fn new(counts_seconds: bool, flaw: Option<Flaw>) -> Self {
        Self { table: Table::default(), counts_seconds, flaw }
    }

    /// `early` is below two seconds.
    pub fn apply(&mut self, mut request: Request, now: Instant, early: Duration) -> Reply {
        let stored = Duration::from_secs(seconds_to_keep(&request.op));
        match &mut request.op {
            Op::Release { keep: Duration::ZERO, .. }
                if self.flaw == Some(Flaw::UnguardedDelete) =>
            {
                request.op = Op::ForceRelease;
            }
            Op::Release { keep: Duration::ZERO, .. } => {}
            Op::Take { ttl, .. } | Op::Extend { ttl, .. } if self.flaw == Some(Flaw::NoSlack) => {
                *ttl = Duration::from_secs(ttl.as_secs() + 1).saturating_sub(early);
            }
            Op::Take { ttl, .. } | Op::Extend { ttl, .. } | Op::Release { keep: ttl, .. }
                if self.counts_seconds =>
            {
                *ttl = stored - early;
            }
            _ => {}
        }
        self.table.apply(&request, now)
    }

    pub fn entry(&mut self, name: &str, now: Instant) -> Option<Entry> {
        let key = Keys.key("default", name).unwrap().into();
        match self.table.apply(&Request::new(&key, Op::Inspect), now) {
            Reply::Held(entry) => Some(entry),
            _ => None,
        }
    }

    pub fn forget_everything(&mut self) {
        self.table = Table::default();
    }
}

/// What a simulated client has for a store. Its requests go through its machine instead.
pub struct Keys;

impl Store for Keys {
    fn servers(&self) -> Vec<String> {
        vec!["the simulated store".to_owned()]
    }

    fn key(&self, env: &str, name: &str) -> Result<Key> {
        Ok(Key::new(name, format!("{env}:{name}")))
    }

    fn call(&self, _: &Request, _: Instant) -> Answer {
        unreachable!("simulated calls go through the background")
    }

    fn risks(&self, _: usize, _: Instant) -> Vec<Risk> {
        Vec::new()
    }
}
