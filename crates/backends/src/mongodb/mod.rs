//! MongoDB: locks in ShedLock's collection, and side records in a collection beside it.

mod admin;
mod deployment;
mod errors;
mod login;
mod marker;
mod operations;
mod settings;
mod srv;
mod wire;

use std::sync::Arc;

use deployment::Deployment;
use operations::Session;
use settings::Settings;
use tslock_rules::{Instant, Result};
use tslock_store::api::{Capabilities, Connection, Failure, Key, Kind, Risk, Store, env_prefix};
use tslock_store::sequential::sequential;
use tslock_store::url::Address;

pub fn open(address: &mut Address) -> Result<Arc<dyn Store>> {
    Ok(Arc::new(MongoDb(Arc::new(Deployment::new(Settings::from_address(address)?)))))
}

/// Only the primary is ever asked, so a whole replica set is one server.
struct MongoDb(Arc<Deployment>);

impl Store for MongoDb {
    fn servers(&self) -> Vec<String> {
        let seeds = Vec::from_iter(self.0.settings.seeds.iter().map(ToString::to_string));
        vec![format!("MongoDB at {}", seeds.join(","))]
    }

    fn capabilities(&self) -> Capabilities {
        let usual = Capabilities::default();
        Capabilities { has_slow_writes: true, lists: true, needs_pruning: true, ..usual }
    }

    fn key(&self, kind: Kind, namespace: &str, name: &str) -> Result<Key> {
        Ok(Key::new(kind, name, env_prefix(namespace) + name))
    }

    fn connect(&self, _server: usize, deadline: Instant) -> Result<Box<dyn Connection>, Failure> {
        Ok(sequential(Session::open(&self.0, deadline)?))
    }

    fn risks(&self, _server: usize, deadline: Instant) -> Result<Vec<Risk>, Failure> {
        Ok(admin::risks(&self.0, deadline))
    }

    fn details(&self, _server: usize, _deadline: Instant) -> Vec<String> {
        let Settings { database, locks, .. } = &self.0.settings;
        vec![format!("locks are in the collection {database}.{locks}")]
    }

    fn init(&self, deadline: Instant) -> Result<Vec<String>, Failure> {
        admin::init(&self.0, deadline)
    }

    fn init_script(&self) -> Option<String> {
        Some(admin::script(&self.0.settings))
    }

    fn silence_hint(&self, _server: usize) -> Option<&'static str> {
        Some(errors::NO_MAJORITY)
    }
}
