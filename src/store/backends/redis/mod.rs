//! Redis and Valkey, in the format of TSLock and ShedLock.

mod commands;
mod connection;
mod parameters;
mod refusal;
mod resp;
mod risks;
mod settings;

use std::sync::Arc;

use crate::Result;
use crate::names::quoted;
use crate::rules::Instant;
use crate::store::api::{Capabilities, Connection, Failure, Key, Kind, Risk, Store, Subscription};
use crate::store::net::Endpoint;
use crate::store::url::{Address, invalid};
use connection::RedisConnection;
use settings::Settings;

const DEFAULT_PORT: u16 = 6379;
const FORMS: &str = "write redis://host:port/DATABASE or redis:///path.sock?db=DATABASE";

pub fn open(address: &mut Address) -> Result<Arc<dyn Store>> {
    let (product, topology) = address.scheme.split_once('+').unwrap_or((&address.scheme, ""));
    let has_tls = matches!(product, "rediss" | "valkeys");
    let is_socket = match (product, topology) {
        ("unix", "") | (_, "unix" | "socket") => true,
        ("sentinel", _) | (_, "sentinel" | "cluster") => {
            return Err(invalid("Redis takes one server").with_hint(refusal::ONE_PRIMARY));
        }
        (_, "") => address.hosts.is_empty(),
        _ => return Err(invalid(format!("unknown scheme {}", quoted(&address.scheme)))),
    };
    let path = address.path.clone();
    let database = if is_socket { "" } else { path.trim_matches('/') };
    let settings = Arc::new(Settings::from_address(address, has_tls, database)?);
    let connections = parameters::count(address, "max_connections")?.unwrap_or(u32::MAX) as usize;
    parameters::dismiss_the_rest(address)?;
    let endpoint = match address.hosts.as_slice() {
        // Other clients take this for localhost, where each machine would lock by itself.
        [] if path.trim_matches('/').bytes().all(|byte| byte.is_ascii_digit()) => {
            return Err(invalid("it names no Redis server").with_hint(FORMS));
        }
        [] if settings.tls.is_some() => return Err(invalid("a unix socket takes no TLS")),
        [] => Endpoint::Unix(path.into()),
        _ if is_socket => return Err(invalid("a unix socket has no host").with_hint(FORMS)),
        [host] => Endpoint::tcp(host, DEFAULT_PORT, settings.tls.clone()),
        _ => return Err(invalid("Redis takes one server").with_hint(refusal::ONE_PRIMARY)),
    };
    Ok(Arc::new(Redis { endpoint, settings, connections }))
}

struct Redis {
    endpoint: Endpoint,
    settings: Arc<Settings>,
    connections: usize,
}

impl Redis {
    fn open(&self, deadline: Instant) -> Result<RedisConnection, Failure> {
        RedisConnection::open(&self.endpoint, &self.settings, deadline)
    }
}

impl Store for Redis {
    fn servers(&self) -> Vec<String> {
        vec![format!("Redis at {}", self.endpoint)]
    }

    fn capabilities(&self) -> Capabilities {
        let usual = Capabilities::default();
        let connections = usual.connections.min(self.connections);
        Capabilities { connections, lists: true, notifies: true, ..usual }
    }

    fn key(&self, kind: Kind, namespace: &str, name: &str) -> Result<Key> {
        Ok(Key::new(kind, name, self.settings.key(kind, namespace, name)))
    }

    fn connect(&self, _server: usize, deadline: Instant) -> Result<Box<dyn Connection>, Failure> {
        Ok(Box::new(self.open(deadline)?))
    }

    fn subscribe(&self, key: &Key, deadline: Instant) -> Result<Box<dyn Subscription>, Failure> {
        Ok(Box::new(self.open(deadline)?.subscribe(&key.text)?))
    }

    fn risks(&self, _server: usize, deadline: Instant) -> Vec<Risk> {
        let found = self.open(deadline).and_then(|mut it| risks::find(&mut it));
        let unverified = self.settings.tls.as_ref().and_then(|tls| tls.risk());
        found.unwrap_or_default().into_iter().chain(unverified).collect()
    }
}
