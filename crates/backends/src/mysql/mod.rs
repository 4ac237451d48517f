//! MySQL and MariaDB: locks in ShedLock's table, and side records in a table beside it.

mod backup;
mod connection;
mod doctor;
mod errors;
mod lock_rows;
mod lock_table;
mod locks;
mod login;
mod records;
mod schema;
mod session;
mod settings;
mod sql;
mod ssl_mode;
mod wire;

use std::sync::Arc;

use connection::{Database, MysqlConnection};
use schema::Table;
use settings::Settings;
use tslock_rules::Instant;
use tslock_rules::Result;
use tslock_store::api::{Capabilities, Connection, Failure, Key, Kind, Risk, Store};
use tslock_store::sequential::sequential;
use tslock_store::url::Address;

pub fn open(address: &mut Address) -> Result<Arc<dyn Store>> {
    Ok(Arc::new(Mysql(Arc::new(Database::new(Settings::from_address(address)?)))))
}

struct Mysql(Arc<Database>);

impl Store for Mysql {
    fn servers(&self) -> Vec<String> {
        vec![format!("{} at {}", self.0.settings.product, self.0.settings.endpoint)]
    }

    fn capabilities(&self) -> Capabilities {
        let usual = Capabilities::default();
        Capabilities {
            connections: self.0.settings.max_connections.unwrap_or(usual.connections),
            has_slow_writes: true,
            lists: true,
            needs_pruning: true,
            ..usual
        }
    }

    fn key(&self, kind: Kind, namespace: &str, name: &str) -> Result<Key> {
        let row_name = if kind.is_lock() { locks::row_name } else { records::row_name };
        Ok(Key::new(kind, name, row_name(namespace, name)))
    }

    fn connect(&self, _server: usize, deadline: Instant) -> Result<Box<dyn Connection>, Failure> {
        Ok(sequential(MysqlConnection::open(&self.0, deadline)?))
    }

    fn risks(&self, _server: usize, deadline: Instant) -> Result<Vec<Risk>, Failure> {
        let mut connection = MysqlConnection::open(&self.0, deadline)?;
        Ok(doctor::risks(&mut connection, &self.0.settings))
    }

    fn details(&self, _server: usize, _deadline: Instant) -> Vec<String> {
        vec![format!("locks are in the table {}", Table::Locks.quoted(&self.0.settings))]
    }

    fn init(&self, deadline: Instant) -> Result<Vec<String>, Failure> {
        self.0.init(deadline)
    }

    fn init_script(&self) -> Option<String> {
        Some(Table::ALL.map(|table| table.script(&self.0.settings, "\n")).join("\n"))
    }

    fn silence_hint(&self, _server: usize) -> Option<&'static str> {
        Some("check that it is MySQL or MariaDB, and that no open transaction has locked the table")
    }
}
