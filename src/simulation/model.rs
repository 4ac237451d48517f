//! The simulated store.

use std::time::Duration;

use crate::rules::Instant;
use crate::store::api::{Entry, Kind, Op, Reply, Request};
use crate::store::backends::cas::lifetime;
use crate::store::backends::memory::Table;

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
        let stored = Duration::from_secs(lifetime(&request.op).unwrap_or_default());
        match &mut request.op {
            Op::Release { keep: Duration::ZERO, .. }
                if self.flaw == Some(Flaw::UnguardedDelete) =>
            {
                request.op = Op::Clear;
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
        let key = Table::key(Kind::Lock, "default", name).into();
        match self.table.apply(&Request::new(&key, Op::Inspect), now) {
            Reply::Held(entry) => Some(entry),
            _ => None,
        }
    }

    pub fn forget_everything(&mut self) {
        self.table = Table::default();
    }
}
