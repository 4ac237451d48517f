//! etcd, through its JSON gateway, in ShedLock's format.

mod connection;
mod errors;
mod gateway;
mod messages;
mod minimum;
mod operations;
mod risks;
mod settings;

use std::sync::Arc;

use connection::{Cluster, EtcdConnection};
use settings::Settings;
use tslock_rules::Instant;
use tslock_rules::Result;
use tslock_store::api::{Capabilities, Connection, Failure, Key, Kind, Risk, Store};
use tslock_store::sequential::sequential;
use tslock_store::url::Address;

pub fn open(address: &mut Address) -> Result<Arc<dyn Store>> {
    Ok(Arc::new(Etcd(Arc::new(Cluster::new(Settings::from_address(address)?)))))
}

/// Any member serves any key, so the whole cluster is one server.
struct Etcd(Arc<Cluster>);

impl Store for Etcd {
    fn servers(&self) -> Vec<String> {
        let members = Vec::from_iter(self.0.settings.members.iter().map(ToString::to_string));
        vec![format!("etcd at {}", members.join(","))]
    }

    fn capabilities(&self) -> Capabilities {
        Capabilities { has_slow_writes: true, lists: true, ..Capabilities::default() }
    }

    fn key(&self, kind: Kind, namespace: &str, name: &str) -> Result<Key> {
        Ok(Key::new(kind, name, operations::prefix(kind, namespace) + name))
    }

    fn connect(&self, _server: usize, deadline: Instant) -> Result<Box<dyn Connection>, Failure> {
        Ok(sequential(EtcdConnection::open(&self.0, deadline)?))
    }

    fn risks(&self, _server: usize, deadline: Instant) -> Result<Vec<Risk>, Failure> {
        let mut connection = EtcdConnection::open(&self.0, deadline)?;
        Ok(risks::find(&mut connection.gateway, &self.0.settings))
    }

    fn silence_hint(&self, _server: usize) -> Option<&'static str> {
        Some(errors::NO_QUORUM)
    }
}
