//! The simulated store.

use std::time::{Duration, SystemTime};

use tslock_backends::memory::Table;
use tslock_rules::Instant;
use tslock_store::api::{Entry, Kind, Op, Reply, Request};
use tslock_store::cas::lifetime;

/// A bug put in on purpose, to show that the checks can fail.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flaw {
    UnguardedDelete,
    NoSlack,
    /// Side records are stored with the first text in them changed to the second.
    Rewrite(&'static str, &'static str),
    NoFenceRecord,
}

pub struct Model {
    table: Table,
    /// Whether it expires items as memcached does: up to two seconds before their whole seconds.
    pub counts_seconds: bool,
    /// Sees each side record that is stored, as its writer meant it.
    pub on_side_write: Box<dyn FnMut(&str)>,
    flaw: Option<Flaw>,
}

impl Model {
    pub fn new(counts_seconds: bool, flaw: Option<Flaw>) -> Self {
        Self { table: Table::default(), counts_seconds, on_side_write: Box::new(|_| ()), flaw }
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
            Op::Replace { .. } => return self.replace(request, now),
            _ => {}
        }
        self.table.apply(&request, now, SystemTime::now()).unwrap()
    }

    fn replace(&mut self, mut request: Request, now: Instant) -> Reply {
        let Op::Replace { value, .. } = &mut request.op else { unreachable!() };
        let meant = value.clone();
        match self.flaw {
            Some(Flaw::Rewrite(from, to)) => {
                *value = value.take().map(|it| it.replace(from, to).into())
            }
            Some(Flaw::NoFenceRecord) if request.key.kind == Kind::Fence => *value = None,
            _ => {}
        }
        let reply = self.table.apply(&request, now, SystemTime::now()).unwrap();
        meant
            .iter()
            .filter(|_| reply.has_written())
            .for_each(|record| (self.on_side_write)(record));
        reply
    }

    pub fn entry(&mut self, name: &str, now: Instant) -> Option<Entry> {
        let key = Table::key(Kind::Lock, "default", name).into();
        self.apply(Request::new(&key, Op::Inspect), now, Duration::ZERO).inspected().unwrap()
    }

    pub fn forget_everything(&mut self) {
        self.table = Table::default();
    }
}
