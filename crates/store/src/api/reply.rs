//! How a store answers.

use std::sync::Arc;

use tslock_rules::Instant;

use super::failure::Failure;
use super::record::Entry;

pub type Answer = Result<Reply, Failure>;

/// There is one for each `Op`. `next` is the cursor of the next page, if there is one.
#[derive(Clone, Debug)]
pub enum Reply {
    Take(Taken),
    Extend(Written),
    Release { was_ours: bool },
    Inspect(Option<Entry>),
    Clear { was_there: bool },
    Read(Option<Stored>),
    Replace(Written),
    List { names: Vec<String>, next: Option<String> },
    Prune { count: u64, next: Option<String> },
    Notify,
}

#[derive(Clone, Debug)]
pub enum Taken {
    Granted(Option<Receipt>),
    /// By whatever is there, which may be an earlier copy of this request.
    Held(Entry),
}

#[derive(Clone, Copy, Debug)]
pub enum Written {
    Done(Option<Receipt>),
    /// What it was to replace is not there.
    Refused,
}

/// A side record.
#[derive(Clone, Debug)]
pub struct Stored {
    pub value: Arc<str>,
    pub receipt: Option<Receipt>,
}

/// What a backend wants back with the next write to a key, to spare that a read.
#[derive(Clone, Copy, Debug)]
pub enum Receipt {
    /// A number that the server may give out again, so it counts on one connection, and briefly.
    Cas { value: u64, connection: u64, good_until: Instant },
    /// The version of an item that is sure not to run out before `good_until`.
    Version { number: u64, good_until: Instant },
    /// The server's lease that the key is attached to.
    Lease(u64),
}

/// Makes a method that gives one kind of reply's content, and fails on any other kind.
macro_rules! expecting {
    ($($method:ident: $reply:pat => $content:expr, $type:ty;)*) => {$(
        pub fn $method(self) -> Result<$type, Failure> {
            if let $reply = self { Ok($content) } else { Err(Failure::misfit()) }
        }
    )*};
}

impl Reply {
    expecting! {
        taken: Self::Take(taken) => taken, Taken;
        extended: Self::Extend(written) => written, Written;
        released: Self::Release { was_ours } => was_ours, bool;
        inspected: Self::Inspect(entry) => entry, Option<Entry>;
        cleared: Self::Clear { was_there } => was_there, bool;
        read: Self::Read(stored) => stored, Option<Stored>;
        replaced: Self::Replace(written) => written, Written;
        listed: Self::List { names, next } => (names, next), (Vec<String>, Option<String>);
        pruned: Self::Prune { count, next } => (count, next), (u64, Option<String>);
    }

    /// A side record that was found, on a store that has no use for a receipt.
    pub fn record(value: Arc<str>) -> Self {
        Self::Read(Some(Stored { value, receipt: None }))
    }

    /// Whether the request changed its key.
    pub fn has_written(&self) -> bool {
        matches!(
            self,
            Self::Take(Taken::Granted(_))
                | Self::Extend(Written::Done(_))
                | Self::Release { was_ours: true }
                | Self::Clear { was_there: true }
                | Self::Replace(Written::Done(_))
        )
    }
}
