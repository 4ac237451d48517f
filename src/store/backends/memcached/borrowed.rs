//! Locks through an application's own `memcache::Client`.

use std::collections::HashMap;
use std::slice;
use std::sync::Arc;

use memcache::{CommandError, MemcacheError};
use once_cell::race::OnceBool;

use super::item_key;
use super::routing::Routing;
use super::session::{ALREADY_EXPIRED, Command, Response, Session};
use super::steps::Batch;
use crate::Result;
use crate::rules::Instant;
use crate::store::api::{Answer, Failure, FailureKind, Key, Reply, Request, Risk, Store};
use crate::store::api::{Capabilities, Connection, Kind, one_at_a_time};

pub fn borrow_memcache(mut pool: memcache::Client) -> Arc<dyn Store> {
    // The crate's own hash picks other servers than a URL does, and may change with the compiler.
    pool.hash_function = |key| Routing::Memjs.hash(key).into();
    Arc::new(Borrowed { pool, speaks_text: OnceBool::new() })
}

struct Borrowed {
    pool: memcache::Client,
    speaks_text: OnceBool,
}

impl Borrowed {
    /// In the text protocol, the crate would send a key with a space as two words.
    fn check_space(&self) -> Result<(), Failure> {
        let speaks_text = self.speaks_text.get_or_try_init(|| {
            let servers = self.pool.version().map_err(failure)?;
            Ok::<_, Failure>(servers.iter().any(|(url, _)| url.contains("protocol=ascii")))
        })?;
        if speaks_text {
            return Err(Failure::new(
                "uses the text protocol, which can't carry a space in a name",
            )
            .hint("rename the lock, or use the binary protocol"));
        }
        Ok(())
    }
}

impl Store for Borrowed {
    fn servers(&self) -> Vec<String> {
        vec!["memcached, through the application's pool,".to_owned()]
    }

    fn capabilities(&self) -> Capabilities {
        Capabilities { has_slow_writes: true, ..Capabilities::default() }
    }

    fn key(&self, kind: Kind, env: &str, name: &str) -> Result<Key> {
        Ok(item_key(kind, env, name))
    }

    fn connect(&self, _: usize, _: Instant) -> Result<Box<dyn Connection>, Failure> {
        let borrowed = Self { pool: self.pool.clone(), speaks_text: OnceBool::new() };
        Ok(one_at_a_time(move |request, _| borrowed.call(request)))
    }

    fn risks(&self, _server: usize, _deadline: Instant) -> Vec<Risk> {
        vec![super::risks::unknown()]
    }
}

impl Borrowed {
    fn call(&self, request: &Request) -> Answer {
        if request.key.text.contains(' ') {
            self.check_space()?;
        }
        let mut batch = Batch::new(slice::from_ref(request));
        let result = batch.run(&mut &self.pool);
        // The next call may go down another of the pool's connections, so no CAS is kept for it.
        batch.answers(result).remove(0).map(|reply| match reply {
            Reply::Done(_) => Reply::Done(None),
            reply => reply,
        })
    }
}

impl Session for &memcache::Client {
    fn connection(&self) -> u64 {
        0
    }

    fn exchange(&mut self, commands: &[Command]) -> Result<Vec<Response>, Failure> {
        commands.iter().map(|command| send(self, command)).collect()
    }
}

fn send(pool: &memcache::Client, command: &Command) -> Result<Response, Failure> {
    let done = |done| if done { Response::Done { cas: None } } else { Response::Declined };
    let response = match command {
        Command::Get { key } => {
            pool.gets(&[key]).map(|mut found: HashMap<_, (_, u32, Option<u64>)>| {
                found.remove(*key).map_or(Response::Declined, |(value, _flags, cas)| {
                    Response::Item { value, cas: cas.unwrap_or_default() }
                })
            })
        }
        Command::Add { key, value, expiry } => pool.add(key, value, *expiry).map(|()| done(true)),
        Command::Swap { key, value, expiry, cas } => pool.cas(key, value, *expiry, *cas).map(done),
        // The crate's `delete` takes no CAS.
        Command::Remove { key, cas } => pool.cas(key, "", ALREADY_EXPIRED, *cas).map(done),
        Command::Delete { key } => pool.delete(key).map(done),
    };
    response.or_else(|error| match error {
        MemcacheError::CommandError(CommandError::KeyExists | CommandError::KeyNotFound) => {
            Ok(Response::Declined)
        }
        error => Err(failure(error)),
    })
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
