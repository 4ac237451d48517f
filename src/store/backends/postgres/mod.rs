//! PostgreSQL: locks in ShedLock's table, and side records in a table beside it.

mod authentication;
mod catalog;
mod connection;
mod create;
mod doctor;
mod errors;
mod listener;
mod lock_sql;
mod login;
mod password;
mod record_sql;
mod security;
mod settings;
mod statement;
mod table_name;
mod tables;
mod wire;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::Result;
use crate::rules::Instant;
use crate::store::api::{Capabilities, Connection, Failure, Key, Kind, Risk, Store, Subscription};
use crate::store::url::Address;
use connection::PostgresConnection;
use login::log_in;
use settings::Settings;

pub fn open(address: &mut Address) -> Result<Arc<dyn Store>> {
    let settings = Settings::from_address(address)?;
    Ok(Arc::new(Postgres { has_pooler: settings.has_pooler.into(), settings }))
}

struct Postgres {
    settings: Settings,
    /// Spares a login that could only end in a refusal to listen.
    has_pooler: AtomicBool,
}

impl Store for Postgres {
    fn servers(&self) -> Vec<String> {
        vec![format!("PostgreSQL at {}", self.settings.host.endpoint)]
    }

    fn capabilities(&self) -> Capabilities {
        let usual = Capabilities::default();
        Capabilities {
            connections: self.settings.max_connections.unwrap_or(usual.connections),
            has_slow_writes: true,
            lists: true,
            needs_pruning: true,
            notifies: true,
            ..usual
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
        let wire = log_in(&self.settings, &self.settings.host, deadline)?;
        let connection = PostgresConnection::new(wire, &self.settings)?;
        self.has_pooler.store(connection.has_pooler(), Ordering::Relaxed);
        Ok(Box::new(connection))
    }

    fn subscribe(&self, key: &Key, deadline: Instant) -> Result<Box<dyn Subscription>, Failure> {
        if self.has_pooler.load(Ordering::Relaxed) {
            return Err(listener::behind_a_pooler());
        }
        listener::listen(log_in(&self.settings, &self.settings.host, deadline)?, &key.text)
    }

    fn risks(&self, _server: usize, deadline: Instant) -> Vec<Risk> {
        let wire = log_in(&self.settings, &self.settings.host, deadline);
        wire.and_then(|mut wire| doctor::risks(&mut wire, &self.settings)).unwrap_or_default()
    }

    fn details(&self, _server: usize, deadline: Instant) -> Vec<String> {
        let wire = log_in(&self.settings, &self.settings.host, deadline);
        wire.and_then(|mut wire| doctor::details(&mut wire, &self.settings)).unwrap_or_default()
    }

    fn silence_hint(&self, _server: usize) -> Option<&'static str> {
        Some(errors::BLOCKED)
    }
}
