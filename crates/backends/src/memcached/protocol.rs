//! What memcached's two protocols have in common.

use std::collections::HashMap;
use std::io::{self, BufRead, Read};

use tslock_store::api::{Failure, FailureKind, LARGEST_SIDE_RECORD};
use tslock_store::cas::{Response, THIRTY_DAYS, Verb};
use tslock_store::damage::oversized;

pub const MOST_STATS: usize = 1000;
/// A time in 1970. It stands in for -1, on which twemproxy drops the connection.
pub const ALREADY_EXPIRED: u32 = THIRTY_DAYS as u32 + 1;
/// What the server says, in text whatever the protocol, before it hangs up.
pub const TOO_MANY_CONNECTIONS: &str = "ERROR Too many open connections";

/// No lock's value is near this long.
const LARGEST_LOCK: usize = 64 * 1024;
/// memcached can't be set to keep a larger item.
const LARGEST_ITEM: usize = 1 << 30;

pub type Stats = HashMap<String, String>;

#[derive(Clone, Copy)]
pub struct Command<'a> {
    pub verb: Verb,
    pub key: &'a str,
    /// What an add or a swap stores.
    pub value: &'a str,
    pub expiry: u32,
    pub is_lock: bool,
}

impl<'a> Command<'a> {
    /// A command that stores nothing.
    pub fn new(verb: Verb, key: &'a str) -> Self {
        Self { verb, key, value: "", expiry: 0, is_lock: true }
    }

    pub fn largest_value(&self) -> usize {
        if self.is_lock { LARGEST_LOCK } else { LARGEST_SIDE_RECORD }
    }

    /// Reads an item's value. One that is too large is skipped, so that it fails only this command.
    pub fn read_item(
        &self,
        reader: &mut impl BufRead,
        length: usize,
        cas: u64,
    ) -> Result<Response, Failure> {
        if length > LARGEST_ITEM {
            return Err(oversized().in_doubt());
        }
        if length > self.largest_value() {
            io::copy(&mut reader.take(length as u64), &mut io::sink())?;
            return Ok(Response::Failed(oversized()));
        }
        let mut value = vec![0; length];
        reader.read_exact(&mut value)?;
        Ok(Response::Item { value, cas })
    }
}

pub fn out_of_memory() -> Failure {
    Failure::new("is out of memory").hint("give it more with -m")
}

pub fn full() -> Failure {
    Failure::saying("refused the connection", TOO_MANY_CONNECTIONS.as_bytes())
        .kind(FailureKind::Full)
        .hint("raise its connection limit with -c")
}

pub fn needs_login() -> Failure {
    Failure::new("needs a login")
        .kind(FailureKind::Denied)
        .hint("write memcached://user:password@host")
}

pub fn refused_login() -> Failure {
    Failure::new("refused the login")
        .kind(FailureKind::Denied)
        .hint("check the user name and the password")
}
