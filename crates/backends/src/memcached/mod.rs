//! memcached, in the format of TSLock and ShedLock.

mod addresses;
mod binary;
#[cfg(feature = "memcache-client")]
mod borrowed;
mod clock;
mod connection;
mod exchange;
mod keys;
mod protocol;
mod risks;
mod text;

use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

#[cfg(feature = "memcache-client")]
pub use borrowed::borrow_memcache;
use connection::{MemcachedConnection, Protocol};
use keys::{Routing, item_key};
use tslock_rules::Instant;
use tslock_rules::{Error, Result};
use tslock_store::api::{Capabilities, Connection, Failure, Key, Kind, Risk, Store};
use tslock_store::net::{Endpoint, Tls};
use tslock_store::url::{Address, Login, invalid};

const DEFAULT_PORT: u16 = 11211;

pub fn open(address: &mut Address) -> Result<Arc<dyn Store>> {
    let protocols = [("binary", Protocol::Binary), ("text", Protocol::Text)];
    let protocol = address.take_choice("protocol", &protocols)?.unwrap_or(Protocol::Binary);
    let routings = [("memjs", Routing::Memjs), ("spymemcached", Routing::Spymemcached)];
    let routing = address.take_choice("hash", &routings)?.unwrap_or(Routing::Memjs);
    let tls = Tls::from_address(address, address.scheme == "memcacheds")?;

    let endpoints = match (address.hosts.as_slice(), address.path.as_str()) {
        ([], "" | "/") => return Err(invalid("it names no memcached server")),
        ([], _) if tls.is_some() => return Err(invalid("a unix socket takes no TLS")),
        ([], path) => vec![Endpoint::Unix(path.into())],
        (hosts, "" | "/") => {
            hosts.iter().map(|host| Endpoint::tcp(host, DEFAULT_PORT, tls.clone())).collect()
        }
        _ => {
            let hint = "a unix socket is memcached:///path.sock, and an env is ?env=NAME";
            return Err(invalid("memcached takes servers or a path, not both").with_hint(hint));
        }
    };
    let server = |endpoint| Server { endpoint, has_answered: Arc::default() };
    let servers = endpoints.into_iter().map(server).collect();
    Ok(Arc::new(Memcached { servers, protocol, routing, login: address.take_login()? }))
}

struct Memcached {
    servers: Vec<Server>,
    protocol: Protocol,
    routing: Routing,
    login: Option<Login>,
}

struct Server {
    endpoint: Endpoint,
    has_answered: Arc<AtomicBool>,
}

impl Memcached {
    fn open(&self, server: usize, deadline: Instant) -> Result<MemcachedConnection, Failure> {
        let found = self.servers[server].endpoint.addresses(deadline)?;
        self.open_at(server, &addresses::of_one_server(&found), deadline)
    }

    fn open_at(
        &self,
        server: usize,
        addresses: &[SocketAddr],
        deadline: Instant,
    ) -> Result<MemcachedConnection, Failure> {
        let Server { endpoint, has_answered } = &self.servers[server];
        let (stream, has_answered) =
            (endpoint.connect_at(addresses, deadline)?, has_answered.clone());
        // If the server is full, a client with other connections can make do with those.
        let has_others = Arc::strong_count(&has_answered) > 2;
        let mut connection = MemcachedConnection::new(stream, self.protocol, has_answered);
        let started = match &self.login {
            Some(login) => connection.log_in(login),
            None if has_others => connection.check_admission(),
            None => Ok(()),
        };
        started.map_err(|failure| connection.explain(failure))?;
        Ok(connection)
    }
}

impl Store for Memcached {
    fn servers(&self) -> Vec<String> {
        self.servers.iter().map(|server| format!("memcached at {}", server.endpoint)).collect()
    }

    fn capabilities(&self) -> Capabilities {
        Capabilities::default()
    }

    // There is no failover: a lock on a second server would be a second holder.
    fn key(&self, kind: Kind, namespace: &str, name: &str) -> Result<Key> {
        if self.protocol == Protocol::Text && kind.is_lock() && name.contains(' ') {
            return Err(Error::invalid(format!(
                "lock name {name:?} has a space, which memcached's text protocol can't carry"
            ))
            .with_hint("rename the lock, or use protocol=binary"));
        }
        let key = item_key(kind, namespace, name);
        Ok(Key { server: self.routing.server(&key.text, self.servers.len()), ..key })
    }

    fn connect(&self, server: usize, deadline: Instant) -> Result<Box<dyn Connection>, Failure> {
        Ok(Box::new(self.open(server, deadline)?))
    }

    fn risks(&self, server: usize, deadline: Instant) -> Result<Vec<Risk>, Failure> {
        let read = |mut it: MemcachedConnection| Ok((it.stats("")?, it.stats("settings")?));
        let mut risks = match self.open(server, deadline).and_then(read) {
            Ok((stats, settings)) => risks::find(&stats, &settings),
            Err(it) if self.silence_hint(server).is_some() => {
                vec![Risk::unchecked("its settings", &it)]
            }
            Err(_) => vec![risks::unknown()],
        };
        let endpoint = &self.servers[server].endpoint;
        let found = endpoint.addresses(deadline).unwrap_or_default();
        risks.extend(addresses::risks(endpoint, &found, |at| self.open_at(server, at, deadline)));
        if let (Some(_), Endpoint::Tcp { tls: None, .. }) = (&self.login, endpoint) {
            let problem = "the password is sent in clear, so anyone on the way can read it";
            risks.push(Risk::new(
                "unencrypted",
                problem,
                "start it with -Z, and write memcacheds://",
            ));
        }
        Ok(risks)
    }

    // A server that speaks only the other protocol may say nothing.
    fn silence_hint(&self, server: usize) -> Option<&'static str> {
        let is_first_contact = !self.servers[server].has_answered.load(Ordering::Relaxed);
        is_first_contact.then_some(self.protocol.hint_at_the_other())
    }
}

/// The values in `bytes`, read as replies in each protocol.
pub fn read_replies(bytes: &[u8]) -> Vec<Vec<u8>> {
    use tslock_store::cas::{Response, Verb};
    let _ = (binary::read_stats(&mut &*bytes), text::read_stats(&mut &*bytes));
    let _ = (binary::read_login(&mut &*bytes), text::read_login(&mut &*bytes));
    let commands = [Verb::Get, Verb::Delete].map(|verb| protocol::Command::new(verb, "k"));
    let read = |command| [binary::read(&mut &*bytes, command), text::read(&mut &*bytes, command)];
    let value = |response| match response {
        Ok(Response::Item { value, .. }) => Some(value),
        _ => None,
    };
    commands.into_iter().flat_map(read).filter_map(value).collect()
}
