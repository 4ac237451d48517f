//! What a store is asked to do, and how it answers.

use std::sync::Arc;
use std::time::Duration;

use tslock_rules::Instant;
use uuid::Uuid;

use super::failure::Failure;
use super::key::Key;
use super::record::{Entry, Record};

/// In bytes. The engine writes none larger, so a backend reports one that is as `Damaged`.
pub const LARGEST_SIDE_RECORD: usize = 256 * 1024;

/// Each is atomic, and is tried once.
#[derive(Clone, Debug)]
pub enum Op {
    /// Stores `record` if the lock is free: `Done`, or `Held` by whatever is there. A lock's `ttl`
    /// is the least time that the store must keep it, so it rounds up.
    Take { record: Record, ttl: Duration },
    /// Stores `record` in place of the one with `token`, if that has not run out: `Done` or
    /// `Missing`.
    Extend { token: Uuid, record: Record, ttl: Duration },
    /// If `record` is there and has not run out, removes it, or with a `keep` above zero leaves it
    /// for that long: `Done` or `Missing`.
    Release { record: Record, keep: Duration },
    /// Shows a lock: `Held` or `Missing`.
    Inspect,
    /// Frees a lock or removes a side record, whatever is there: `Done`, or `Missing` if nothing
    /// was.
    Clear,

    /// Shows a side record: `Value` or `Missing`. One that has run out is missing.
    Read,
    /// If the side record is exactly `expected`, makes it `value`: `Done`, or else `Missing`.
    /// `None` stands for no record, and as the `ttl` for one that never runs out. The `ttl` may be
    /// off by a second, and a store that would need a date for it may keep the record for ever.
    Replace { expected: Option<Arc<str>>, value: Option<Arc<str>>, ttl: Option<Duration> },

    /// A page of the names in `namespace` that start with `prefix`, which is plain text: `Names`.
    /// They may come in any order, twice, or after they have run out. The key gives only the kind.
    /// It is asked only of a store that `lists`.
    List { namespace: String, prefix: String, cursor: Option<String> },
    /// Deletes some of what tslock wrote in `namespace` and has run out: `Pruned`. The key gives
    /// only the kind. It is asked only of a store that `needs_pruning`.
    Prune { namespace: String, cursor: Option<String> },
    /// Sends `message` to the key's subscriber, if it has one: `Done`. It is asked only of a store
    /// that `notifies`.
    Notify { message: String },
}

impl Op {
    /// Whether it changes nothing, and so never waits for a writer.
    pub fn is_read(&self) -> bool {
        matches!(self, Self::Inspect | Self::Read | Self::List { .. })
    }
}

#[derive(Clone, Debug)]
pub struct Request {
    pub key: Arc<Key>,
    pub op: Op,
    /// From the last reply about this key.
    pub receipt: Option<Receipt>,
}

impl Request {
    pub fn new(key: &Arc<Key>, op: Op) -> Self {
        Self { key: key.clone(), op, receipt: None }
    }
}

#[derive(Clone, Debug)]
pub enum Reply {
    Done(Option<Receipt>),
    Held(Entry),
    Missing,
    Value(Arc<str>, Option<Receipt>),
    /// `next` is the cursor of the next page, if there is one.
    Names {
        names: Vec<String>,
        next: Option<String>,
    },
    Pruned {
        count: u64,
        next: Option<String>,
    },
}

impl Reply {
    pub fn is_done(&self) -> bool {
        matches!(self, Self::Done(_))
    }

    pub fn into_entry(self) -> Option<Entry> {
        if let Self::Held(entry) = self { Some(entry) } else { None }
    }
}

pub type Answer = Result<Reply, Failure>;

/// The version that a store with compare-and-swap last saw. It may spare the next write a read.
#[derive(Clone, Copy, Debug)]
pub struct Receipt {
    pub version: u64,
    pub connection: u64,
    pub at: Instant,
}
