//! What a store is asked to do.

use std::sync::Arc;
use std::time::Duration;

use uuid::Uuid;

use super::failure::Failure;
use super::key::Key;
use super::record::Record;
use super::reply::{Answer, Receipt, Reply, Taken, Written};

/// In bytes. The engine writes none larger, so a backend reports one that is as `Damaged`.
pub const LARGEST_SIDE_RECORD: usize = 256 * 1024;

/// Each is atomic, is tried once, and gets the `Reply` of its own name.
#[derive(Clone, Debug)]
pub enum Op {
    /// Stores `record` if the lock is free. A lock's `ttl` is the least time that the store must
    /// keep it, so it rounds up.
    Take { record: Record, ttl: Duration },
    /// Stores `record` in place of the one with `token`, if that has not run out.
    Extend { token: Uuid, record: Record, ttl: Duration },
    /// If `record` is there and has not run out, removes it, or with a `keep` above zero leaves it
    /// for that long.
    Release { record: Record, keep: Duration },
    /// Shows a lock.
    Inspect,
    /// Frees a lock or removes a side record, whatever is there.
    Clear,

    /// Shows a side record. One that has run out counts as none.
    Read,
    /// If the side record is exactly `expected`, makes it `value`. `None` stands for no record, and
    /// as the `ttl` for one that never runs out. The `ttl` may be off by a second, and a store that
    /// would need a date for it may keep the record for ever.
    Replace { expected: Option<Arc<str>>, value: Option<Arc<str>>, ttl: Option<Duration> },

    /// A page of the names in `namespace` that start with `prefix`, which is plain text.
    /// They may come in any order, twice, or after they have run out. The key gives only the kind.
    /// It is asked only of a store that `lists`.
    List { namespace: String, prefix: String, cursor: Option<String> },
    /// Deletes some of what tslock wrote in `namespace` and has run out. The key gives only the
    /// kind. It is asked only of a store that `needs_pruning`.
    Prune { namespace: String, cursor: Option<String> },
    /// Sends `message` to the key's subscriber, if it has one. It is asked only of a store that
    /// `notifies`.
    Notify { message: String },
}

/// What an `Op` leaves under its key, if it goes ahead.
#[derive(Clone, Copy)]
pub enum Change<'a> {
    /// A lock that its holder relies on for so long.
    Hold(&'a Record, Duration),
    /// A released lock, for the rest of its minimum.
    Keep(&'a Record, Duration),
    Record(&'a Arc<str>, Option<Duration>),
    Remove,
}

impl Op {
    /// Whether it changes nothing, and so never waits for a writer.
    pub fn is_read(&self) -> bool {
        matches!(self, Self::Inspect | Self::Read | Self::List { .. })
    }

    /// The token that makes a lock this request's own.
    pub fn owner(&self) -> Option<Uuid> {
        match self {
            Self::Take { record, .. } | Self::Release { record, .. } => Some(record.token),
            Self::Extend { token, .. } => Some(*token),
            _ => None,
        }
    }

    /// It means something only for a write to one key.
    pub fn change(&self) -> Change<'_> {
        match self {
            Self::Take { record, ttl } | Self::Extend { record, ttl, .. } => {
                Change::Hold(record, *ttl)
            }
            Self::Release { record, keep } if !keep.is_zero() => Change::Keep(record, *keep),
            Self::Replace { value: Some(value), ttl, .. } => Change::Record(value, *ttl),
            _ => Change::Remove,
        }
    }

    /// Its answer once its write is made.
    pub fn done(&self, receipt: Option<Receipt>) -> Answer {
        Ok(match self {
            Self::Take { .. } => Reply::Take(Taken::Granted(receipt)),
            Self::Extend { .. } => Reply::Extend(Written::Done(receipt)),
            Self::Release { .. } => Reply::Release { was_ours: true },
            Self::Clear => Reply::Clear { was_there: true },
            Self::Replace { .. } => Reply::Replace(Written::Done(receipt)),
            Self::Notify { .. } => Reply::Notify,
            _ => return Err(Failure::misfit()),
        })
    }

    /// Its answer when nothing matched.
    pub fn unmatched(&self) -> Answer {
        Ok(match self {
            Self::Take { .. } => return Err(Failure::contended()),
            Self::Extend { .. } => Reply::Extend(Written::Refused),
            Self::Release { .. } => Reply::Release { was_ours: false },
            Self::Inspect => Reply::Inspect(None),
            Self::Clear => Reply::Clear { was_there: false },
            Self::Read => Reply::Read(None),
            Self::Replace { .. } => Reply::Replace(Written::Refused),
            Self::List { .. } => Reply::List { names: Vec::new(), next: None },
            Self::Prune { .. } => Reply::Prune { count: 0, next: None },
            Self::Notify { .. } => Reply::Notify,
        })
    }

    /// For a server that checks the condition itself, and says only whether it wrote.
    pub fn done_if(&self, is_done: bool) -> Answer {
        if is_done { self.done(None) } else { self.unmatched() }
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
