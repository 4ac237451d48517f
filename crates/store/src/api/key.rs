//! Where a lock or a side record is kept.

use std::borrow::Cow;
use std::sync::atomic::AtomicBool;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use sha2::{Digest, Sha256};

const DIGEST_LENGTH: usize = 43;

/// What a key is for. A backend only needs to know whether it [`is_lock`](Self::is_lock).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Lock,
    /// A job's last tick.
    Tick,
    /// A lock's slots other than the first.
    Slot,
    /// How many slots a lock has.
    Slots,
    /// A job's latest runs, and what decides about its due times.
    Runs,
    /// The latest runs in a slot other than the first.
    SlotRuns,
    /// A page of a slot's earlier runs.
    History,
    /// What became of one `once` key.
    Once,
    /// Some of the jobs that have a history, where the server can't list its keys.
    Index,
    /// A lock's last fencing token.
    Fence,
    /// A lock's fair waiters, in order.
    Queue,
    /// A fair waiter's heartbeat.
    Waiter,
    /// Not stored: the channel on which a client's waiters are woken.
    Channel,
}

impl Kind {
    pub const STORED: [Self; 12] = [
        Self::Lock,
        Self::Tick,
        Self::Slot,
        Self::Slots,
        Self::Runs,
        Self::SlotRuns,
        Self::History,
        Self::Once,
        Self::Index,
        Self::Fence,
        Self::Queue,
        Self::Waiter,
    ];

    /// Whether it is stored as a lock, among the locks. The rest are side records, which are kept
    /// where no other library and no older release looks.
    pub fn is_lock(self) -> bool {
        matches!(self, Self::Lock | Self::Tick | Self::Slot)
    }

    /// What keeps this kind's keys apart from the others' in `env`. No user's env has a `+`.
    pub fn namespace(self, env: &str) -> Cow<'_, str> {
        let suffix = match self {
            Self::Lock => return env.into(),
            Self::Tick => "tick",
            Self::Slot => "slot",
            Self::Slots => "slots",
            Self::Runs => "runs",
            Self::SlotRuns => "slotruns",
            Self::History => "history",
            Self::Once => "once",
            Self::Index => "index",
            Self::Fence => "fence",
            Self::Queue => "queue",
            Self::Waiter => "waiter",
            Self::Channel => "channel",
        };
        format!("{env}+{suffix}").into()
    }
}

#[derive(Debug)]
pub struct Key {
    pub kind: Kind,
    /// The name that it was made from.
    pub name: String,
    /// The store's key.
    pub text: String,
    /// An index into `Store::servers`.
    pub server: usize,
    /// Dispatch's note that the last request for this key held its connection up.
    pub is_slow: AtomicBool,
}

impl Key {
    /// The name of the lock that it belongs to. A slot's or a `once` key's adds `#` and more.
    pub fn lock_name(&self) -> &str {
        let has_suffix = matches!(
            self.kind,
            Kind::Slot | Kind::SlotRuns | Kind::History | Kind::Once | Kind::Waiter
        );
        if has_suffix && let Some((name, _)) = self.name.rsplit_once('#') {
            name
        } else {
            &self.name
        }
    }

    /// A key on a store's only server.
    pub fn new(kind: Kind, name: &str, text: String) -> Self {
        Self { kind, name: name.to_owned(), text, server: 0, is_slow: AtomicBool::new(false) }
    }
}

/// What a name starts with in a table that is shared with ShedLock, whose names have no env.
pub fn env_prefix(namespace: &str) -> String {
    if namespace == "default" { String::new() } else { format!("{namespace}:") }
}

/// The SHA-256 of `text`, in 43 characters that are safe in keys and file names.
pub fn digest(text: &str) -> String {
    URL_SAFE_NO_PAD.encode(Sha256::digest(text))
}

/// `key` if it fits in `limit` units, where a character takes `width` of them. Otherwise as much
/// of its start as fits, `#`, and the digest of all of it.
pub fn shorten(key: String, limit: usize, width: fn(char) -> usize) -> String {
    if key.len() <= limit || key.chars().map(width).sum::<usize>() <= limit {
        return key;
    }
    let mut used = 1 + DIGEST_LENGTH;
    let fits = |&c: &char| {
        used += width(c);
        used <= limit
    };
    format!("{}#{}", key.chars().take_while(fits).collect::<String>(), digest(&key))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_key_keeps_its_start_and_gains_a_digest() {
        assert_eq!(digest("abc"), "ungWv48Bz-pBQUDeXa4iI7ADYaOWF3qctBD_YfIAFa0");
        let key = "é".repeat(60);
        assert_eq!(shorten(key.clone(), 60, |_| 1), key);
        let short = shorten(key.clone(), 49, char::len_utf8);
        assert_eq!(short, format!("éé#{}", digest(&key)));
    }
}
