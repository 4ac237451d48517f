//! DynamoDB: locks in ShedLock's table, and side records in a table beside it.

mod admin;
mod api;
mod credentials;
mod items;
mod operations;
mod settings;
mod system;

use std::sync::Arc;

use api::{Api, Service};
use operations::Session;
use settings::Settings;
use tslock_rules::{Instant, Result};
use tslock_store::api::{Capabilities, Connection, Failure, Key, Kind, Risk, Store, env_prefix};
use tslock_store::sequential::sequential;
use tslock_store::url::Address;

pub fn open(address: &mut Address) -> Result<Arc<dyn Store>> {
    Ok(Arc::new(DynamoDb(Arc::new(Service::new(Settings::from_address(address)?)))))
}

struct DynamoDb(Arc<Service>);

impl Store for DynamoDb {
    fn servers(&self) -> Vec<String> {
        let Settings { endpoint, locks, .. } = &self.0.settings;
        vec![format!("DynamoDB at {} (table {locks})", endpoint.authority())]
    }

    fn capabilities(&self) -> Capabilities {
        let usual = Capabilities::default();
        Capabilities { has_slow_writes: true, lists: true, needs_pruning: true, ..usual }
    }

    fn key(&self, kind: Kind, namespace: &str, name: &str) -> Result<Key> {
        Ok(Key::new(kind, name, env_prefix(namespace) + name))
    }

    fn connect(&self, _server: usize, deadline: Instant) -> Result<Box<dyn Connection>, Failure> {
        let mut api = Api::open(&self.0, deadline)?;
        admin::check_before_use(&mut api)?;
        Ok(sequential(Session { api }))
    }

    fn risks(&self, _server: usize, deadline: Instant) -> Result<Vec<Risk>, Failure> {
        Ok(admin::risks(&self.0, deadline))
    }

    fn init(&self, deadline: Instant) -> Result<Vec<String>, Failure> {
        admin::init(&self.0, deadline)
    }

    fn init_script(&self) -> Option<String> {
        Some(admin::script(&self.0.settings))
    }
}
