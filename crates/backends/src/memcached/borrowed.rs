//! Locks through an application's own `memcache::Client`.

use std::collections::HashMap;
use std::sync::Arc;

use memcache::{CommandError, MemcacheError};
use once_cell::race::OnceBool;
use tslock_rules::Instant;
use tslock_rules::Result;
use tslock_store::api::{Answer, Capabilities, Connection, Entry, Failure, FailureKind};
use tslock_store::api::{Key, Kind, Request, Risk, Store, one_at_a_time};
use tslock_store::cas::{Context, PLACEHOLDER, Response, Verb};
use tslock_store::damage::oversized;

use super::exchange::Exchange;
use super::keys::{Routing, item_key};
use super::protocol::{ALREADY_EXPIRED, Command};
use super::risks;

const PLACEHOLDER_SECS: u32 = 2;

pub fn borrow_memcache(mut client: memcache::Client) -> Arc<dyn Store> {
    // The crate's own hash picks other servers than a URL does, and may change with the compiler.
    client.hash_function = |key| Routing::Memjs.hash(key).into();
    Arc::new(Borrowed(Arc::new(Pool { client, speaks_text: OnceBool::new() })))
}

struct Borrowed(Arc<Pool>);

struct Pool {
    client: memcache::Client,
    speaks_text: OnceBool,
}

impl Store for Borrowed {
    fn servers(&self) -> Vec<String> {
        vec!["memcached, through the application's pool,".to_owned()]
    }

    // The crate sends one command at a time, so only more connections make it do more at once.
    fn capabilities(&self) -> Capabilities {
        Capabilities { has_slow_writes: true, ..Capabilities::default() }
    }

    fn key(&self, kind: Kind, namespace: &str, name: &str) -> Result<Key> {
        Ok(item_key(kind, namespace, name))
    }

    fn connect(&self, _server: usize, _deadline: Instant) -> Result<Box<dyn Connection>, Failure> {
        let pool = self.0.clone();
        Ok(one_at_a_time(move |request, _| pool.call(request)))
    }

    fn risks(&self, _server: usize, _deadline: Instant) -> Result<Vec<Risk>, Failure> {
        Ok(vec![risks::unknown()])
    }
}

impl Pool {
    fn call(&self, request: &Request) -> Answer {
        // In the text protocol, the crate would send a key with a space as two words.
        if request.key.text.contains(' ') && self.speaks_text()? {
            return Err(Failure::new(
                "uses the text protocol, which can't carry a space in a name",
            )
            .hint("rename the lock, or use the binary protocol"));
        }
        // Each call may go down another of the pool's connections, so it trusts no earlier CAS.
        let mut context = Context::new(Entry::from_value);
        let mut exchange = Exchange::new(request.clone(), &context);
        loop {
            let send = |command: Command| match command.verb {
                Verb::Add if !command.is_lock && self.speaks_text()? => self.add_surely(command),
                _ => self.send(command),
            };
            if let Some(answer) = exchange.advance(&mut context, send)? {
                return answer;
            }
        }
    }

    fn speaks_text(&self) -> Result<bool, Failure> {
        self.speaks_text.get_or_try_init(|| {
            let servers = self.client.version().map_err(failure)?;
            Ok(servers.iter().any(|(url, _)| url.contains("protocol=ascii")))
        })
    }

    /// In the text protocol the crate reports a refused `add` as a success, and two writers of a
    /// side record may have the same value, so reading it back would prove nothing. A swap is
    /// reported truly.
    fn add_surely(&self, command: Command) -> Result<Response, Failure> {
        self.send(Command { value: PLACEHOLDER, expiry: PLACEHOLDER_SECS, ..command })?;
        match self.send(Command { verb: Verb::Get, ..command })? {
            Response::Item { value, cas } if value == PLACEHOLDER.as_bytes() => {
                self.send(Command { verb: Verb::Swap(cas), ..command })
            }
            _ => Ok(Response::Declined),
        }
    }

    fn send(&self, command: Command) -> Result<Response, Failure> {
        let Command { verb, key, value, expiry, .. } = command;
        let done = |done| if done { Response::Done { cas: 0 } } else { Response::Declined };
        let item = |mut found: HashMap<_, (Vec<u8>, u32, Option<u64>)>| match found.remove(key) {
            Some((value, ..)) if value.len() > command.largest_value() => {
                Response::Failed(oversized())
            }
            Some((value, _flags, cas)) => Response::Item { value, cas: cas.unwrap_or_default() },
            None => Response::Declined,
        };
        let response = match verb {
            Verb::Get => self.client.gets(&[key]).map(item),
            Verb::Add => self.client.add(key, value, expiry).map(|()| done(true)),
            Verb::Swap(cas) => self.client.cas(key, value, expiry, cas).map(done),
            // The crate's `delete` takes no CAS.
            Verb::Remove(cas) => self.client.cas(key, "", ALREADY_EXPIRED, cas).map(done),
            Verb::Delete => self.client.delete(key).map(done),
        };
        response.or_else(|error| match error {
            MemcacheError::CommandError(CommandError::KeyExists | CommandError::KeyNotFound) => {
                Ok(Response::Declined)
            }
            error => Err(failure(error)),
        })
    }
}

fn failure(error: MemcacheError) -> Failure {
    let kind = match &error {
        MemcacheError::IOError(error) if error.kind() == std::io::ErrorKind::WouldBlock => {
            FailureKind::Other
        }
        MemcacheError::PoolError(_) => return Failure::new(format!("can't be reached: {error}")),
        _ => FailureKind::Dropped,
    };
    Failure::new(format!("failed: {error}")).kind(kind).in_doubt()
}
