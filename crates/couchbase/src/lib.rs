//! Couchbase, through its official SDK, in the format of Couchbase.Extensions.Locks.

mod clock;
mod commands;
mod connection;
mod document;
mod durability;
mod login;
mod max_ttl;
mod refusal;
mod risks;
mod sdk;
mod target;

use std::sync::Arc;

use connection::CouchbaseConnection;
use couchbase::durability_level::DurabilityLevel;
use durability::Durability;
use sdk::Sdk;
use target::Target;
use tslock_rules::Instant;
use tslock_rules::Result;
use tslock_store::api::{Capabilities, Connection, Failure, Key, Kind, Risk, Store, shorten};
use tslock_store::url::Address;

pub fn open(address: &mut Address) -> Result<Arc<dyn Store>> {
    let levels = [
        ("none", None),
        ("majority", Some(&DurabilityLevel::MAJORITY)),
        ("majorityAndPersistActive", Some(&DurabilityLevel::MAJORITY_AND_PERSIST_ACTIVE)),
        ("persistToMajority", Some(&DurabilityLevel::PERSIST_TO_MAJORITY)),
    ];
    let durability = address.take_choice("durability", &levels)?.map(Option::<&_>::cloned);
    let target = Arc::new(Target::from_address(address)?);
    Ok(Arc::new(Couchbase { target, durability }))
}

struct Couchbase {
    target: Arc<Target>,
    /// `None` if the URL doesn't say.
    durability: Option<Option<DurabilityLevel>>,
}

impl Store for Couchbase {
    // The SDK picks each document's node, so to the engine a cluster is one server.
    fn servers(&self) -> Vec<String> {
        vec![format!("Couchbase at {}", self.target)]
    }

    fn capabilities(&self) -> Capabilities {
        Capabilities::default()
    }

    fn key(&self, kind: Kind, namespace: &str, name: &str) -> Result<Key> {
        let key = match namespace {
            _ if !kind.is_lock() => format!("tslock:{namespace}:{name}"),
            "default" => format!("__lock_{name}"),
            _ => format!("__lock_{namespace}:{name}"),
        };
        Ok(Key::new(kind, name, shorten(key, self.target.longest_key(), char::len_utf8)))
    }

    fn connect(&self, _server: usize, deadline: Instant) -> Result<Box<dyn Connection>, Failure> {
        let sdk = Sdk::logged_in(&self.target, deadline)?;
        let durability =
            self.durability.clone().map_or_else(Durability::where_possible, Durability::Fixed);
        Ok(Box::new(CouchbaseConnection::new(sdk, durability)))
    }

    fn risks(&self, _server: usize, deadline: Instant) -> Result<Vec<Risk>, Failure> {
        let wants_durability = self.durability != Some(None);
        let sdk = Sdk::logged_in(&self.target, deadline)?;
        Ok(risks::find(&sdk, wants_durability, deadline))
    }

    fn silence_hint(&self, _server: usize) -> Option<&'static str> {
        Some("a node may be down or failing over")
    }
}
