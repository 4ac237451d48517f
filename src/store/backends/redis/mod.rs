//! Redis and Valkey, in the format of TSLock and ShedLock.

mod commands;
mod connection;
mod refusal;
mod resp;
mod risks;

use std::sync::Arc;

use crate::Result;
use crate::rules::Instant;
use crate::store::api::{Capabilities, Connection, Failure, Key, Kind, Risk, Store, Subscription};
use crate::store::net::{Endpoint, Tls};
use crate::store::url::{Address, Login, invalid};
use connection::RedisConnection;

const DEFAULT_PORT: u16 = 6379;
const FORMS: &str = "write redis://host:port/DATABASE or redis:///path.sock?db=DATABASE";

pub fn open(address: &mut Address) -> Result<Arc<dyn Store>> {
    let tls = Tls::from_address(address, address.scheme == "rediss")?;
    let parameter = address.take("db");
    let (endpoint, in_path) = match (address.hosts.as_slice(), address.path.trim_matches('/')) {
        ([], path) if path.bytes().all(|byte| byte.is_ascii_digit()) => {
            return Err(invalid("it names no Redis server").with_hint(FORMS));
        }
        ([], _) if tls.is_some() => return Err(invalid("a unix socket takes no TLS")),
        ([], _) => (Endpoint::Unix(address.path.as_str().into()), ""),
        ([host], path) => (Endpoint::tcp(host, DEFAULT_PORT, tls), path),
        _ => return Err(invalid("Redis takes one server").with_hint(refusal::ONE_PRIMARY)),
    };
    let database = match (in_path, parameter.as_deref()) {
        ("", None) => 0,
        ("", Some(number)) | (number, None) => number.trim().parse().map_err(|_| {
            invalid(format!("the database is {number:?}, but must be a number")).with_hint(FORMS)
        })?,
        _ => return Err(invalid("it gives the database twice").with_hint(FORMS)),
    };
    Ok(Arc::new(Redis { endpoint, login: address.login.take(), database, in_use: Arc::new(()) }))
}

struct Redis {
    endpoint: Endpoint,
    login: Option<Login>,
    database: u32,
    /// Each open connection has a copy.
    in_use: Arc<()>,
}

impl Redis {
    fn open(&self, deadline: Instant) -> Result<RedisConnection, Failure> {
        let mut connection = RedisConnection::new(self.endpoint.connect(deadline)?, &self.in_use);
        connection.start(self.login.as_ref(), self.database)?;
        Ok(connection)
    }
}

impl Store for Redis {
    fn servers(&self) -> Vec<String> {
        vec![format!("Redis at {}", self.endpoint)]
    }

    fn capabilities(&self) -> Capabilities {
        Capabilities { lists: true, notifies: true, ..Capabilities::default() }
    }

    fn key(&self, kind: Kind, namespace: &str, name: &str) -> Result<Key> {
        Ok(Key::new(kind, name, commands::key(kind, namespace, name)))
    }

    fn connect(&self, _server: usize, deadline: Instant) -> Result<Box<dyn Connection>, Failure> {
        Ok(Box::new(self.open(deadline)?))
    }

    fn subscribe(&self, key: &Key, deadline: Instant) -> Result<Box<dyn Subscription>, Failure> {
        Ok(Box::new(self.open(deadline)?.subscribe(&key.text)?))
    }

    fn risks(&self, _server: usize, deadline: Instant) -> Vec<Risk> {
        self.open(deadline).and_then(|mut it| risks::find(&mut it)).unwrap_or_default()
    }
}
