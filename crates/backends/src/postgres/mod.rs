//! PostgreSQL: locks in ShedLock's table, and side records in a table beside it.

mod authentication;
mod catalog;
mod connection;
mod create;
mod ddl;
mod doctor;
mod errors;
mod hosts;
mod listener;
mod lock_sql;
mod login;
mod password;
mod placement;
mod primary;
mod record_sql;
mod security;
mod settings;
mod statement;
mod table_name;
mod tables;
mod variables;
mod wire;
mod zone;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use connection::PostgresConnection;
use primary::Cluster;
use settings::Settings;
use tslock_rules::Instant;
use tslock_rules::Result;
use tslock_store::api::{Capabilities, Connection, Failure, Key, Kind, Risk, Store, Subscription};
use tslock_store::url::Address;

pub fn open(address: &mut Address) -> Result<Arc<dyn Store>> {
    let settings = Settings::from_address(address)?;
    Ok(Arc::new(Postgres {
        has_pooler: settings.has_pooler.into(),
        cluster: Cluster::new(settings),
    }))
}

struct Postgres {
    cluster: Cluster,
    /// Spares a login that could only end in a refusal to listen.
    has_pooler: AtomicBool,
}

impl Store for Postgres {
    fn servers(&self) -> Vec<String> {
        let hosts = self.cluster.settings.hosts.iter().map(|host| host.endpoint.to_string());
        vec![format!("PostgreSQL at {}", hosts.collect::<Vec<_>>().join(","))]
    }

    fn capabilities(&self) -> Capabilities {
        let usual = Capabilities::default().connections;
        Capabilities {
            connections: self.cluster.settings.max_connections.unwrap_or(usual),
            has_slow_writes: true,
            lists: true,
            needs_pruning: true,
            notifies: true,
        }
    }

    fn key(&self, kind: Kind, namespace: &str, name: &str) -> Result<Key> {
        let text = match kind {
            Kind::Channel => listener::channel(namespace, name),
            _ if kind.is_lock() => lock_sql::row_name(namespace, name),
            _ => record_sql::row_name(namespace, name),
        };
        Ok(Key::new(kind, name, text))
    }

    fn connect(&self, _server: usize, deadline: Instant) -> Result<Box<dyn Connection>, Failure> {
        let (wire, timeline) = self.cluster.connect(deadline)?;
        let connection = PostgresConnection::new(wire, timeline, &self.cluster.settings)?;
        self.has_pooler.store(connection.has_pooler(), Ordering::Relaxed);
        Ok(Box::new(connection))
    }

    fn subscribe(&self, key: &Key, deadline: Instant) -> Result<Box<dyn Subscription>, Failure> {
        if self.has_pooler.load(Ordering::Relaxed) {
            return Err(listener::behind_a_pooler());
        }
        listener::listen(self.cluster.connect(deadline)?.0, &key.text)
    }

    fn risks(&self, _server: usize, deadline: Instant) -> Result<Vec<Risk>, Failure> {
        doctor::risks(&self.cluster, deadline)
    }

    fn details(&self, _server: usize, deadline: Instant) -> Vec<String> {
        doctor::details(&self.cluster, deadline).unwrap_or_default()
    }

    fn init(&self, deadline: Instant) -> Result<Vec<String>, Failure> {
        create::everything(&mut self.cluster.connect(deadline)?.0, &self.cluster.settings)
    }

    fn init_script(&self) -> Option<String> {
        Some(ddl::script(&self.cluster.settings))
    }

    fn silence_hint(&self, _server: usize) -> Option<&'static str> {
        Some(errors::BLOCKED)
    }
}
