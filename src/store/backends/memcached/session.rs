//! The few memcached commands that a lock needs, whichever way they travel.
//!
//! There is no `set` and no meta `ms`: when memory is full under `-M`, a failed one deletes the
//! item that was there, which would be the holder's lock.

use std::collections::HashMap;

use crate::store::api::{Failure, FailureKind};

/// No lock's value is near this long.
pub const LARGEST_VALUE: usize = 64 * 1024;
pub const MOST_STATS: usize = 1000;

/// An expiry above this is a Unix time.
pub const LONGEST_RELATIVE_EXPIRY: u32 = 30 * 24 * 60 * 60;
/// A time in 1970. It stands in for -1, on which twemproxy drops the connection.
pub const ALREADY_EXPIRED: u32 = LONGEST_RELATIVE_EXPIRY + 1;

pub type Stats = HashMap<String, String>;

#[derive(Debug)]
pub enum Command<'a> {
    Get {
        key: &'a str,
    },
    Add {
        key: &'a str,
        value: String,
        expiry: u32,
    },
    /// Replaces the item if its CAS is still `cas`.
    Swap {
        key: &'a str,
        value: String,
        expiry: u32,
        cas: u64,
    },
    /// Removes the item if its CAS is still `cas`.
    Remove {
        key: &'a str,
        cas: u64,
    },
    Delete {
        key: &'a str,
    },
}

#[derive(Debug)]
pub enum Response {
    /// With the item's new CAS, where the protocol tells it.
    Done {
        cas: Option<u64>,
    },
    Item {
        value: Vec<u8>,
        cas: u64,
    },
    /// The item is absent, present or changed, whichever stops this command.
    Declined,
    /// The command failed, but the connection is still in step.
    Failed(Failure),
}

pub trait Session {
    /// Tells this connection from the others.
    fn connection(&self) -> u64;

    /// Whether the last add was stored, and its response told the item's CAS.
    fn is_winning(&self) -> bool {
        false
    }

    /// Sends all of the commands, and gives a response for each.
    fn exchange(&mut self, commands: &[Command]) -> Result<Vec<Response>, Failure>;
}

pub fn out_of_memory() -> Failure {
    Failure::new("is out of memory").hint("give it more with -m")
}

pub fn oversized() -> Failure {
    Failure::new("sent a reply too large to be a lock").kind(FailureKind::Damaged).in_doubt()
}
