//! Couchbase, through its official SDK, in the format of Couchbase.Extensions.Locks.

mod clock;
mod document;
mod job;
mod link;
mod risks;
mod session;
mod steps;
mod target;

use std::sync::{Arc, Mutex};

use couchbase::durability_level::DurabilityLevel;

use crate::Result;
use crate::rules::Instant;
use crate::runtime::{PerProcess, lock};
use crate::store::api::shorten;
use crate::store::api::{Capabilities, Connection, Kind, one_at_a_time};
use crate::store::api::{Failure, Key, Risk, Store};
use crate::store::url::Address;
use session::Line;
use target::Target;

pub fn open(address: &mut Address) -> Result<Arc<dyn Store>> {
    let levels = [
        ("none", None),
        ("majority", Some(&DurabilityLevel::MAJORITY)),
        ("majorityAndPersistActive", Some(&DurabilityLevel::MAJORITY_AND_PERSIST_ACTIVE)),
        ("persistToMajority", Some(&DurabilityLevel::PERSIST_TO_MAJORITY)),
    ];
    let durability = address.take_choice("durability", &levels)?.flatten().cloned();
    let target = Arc::new(Target::from_address(address)?);
    Ok(Arc::new(Couchbase { target, durability, line: PerProcess::new() }))
}

struct Couchbase {
    target: Arc<Target>,
    durability: Option<DurabilityLevel>,
    line: PerProcess<Mutex<Option<Arc<Line>>>>,
}

impl Couchbase {
    fn kept_line(&self) -> &Mutex<Option<Arc<Line>>> {
        self.line.get(|_| Mutex::default())
    }

    fn line(&self) -> Arc<Line> {
        lock(self.kept_line()).get_or_insert_with(|| Line::to(&self.target)).clone()
    }
}

impl Store for Couchbase {
    // The SDK picks each document's node, so to the engine a cluster is one server.
    fn servers(&self) -> Vec<String> {
        vec![format!("Couchbase at {}", self.target)]
    }

    fn capabilities(&self) -> Capabilities {
        Capabilities { has_slow_writes: true, ..Capabilities::default() }
    }

    fn key(&self, kind: Kind, env: &str, name: &str) -> Result<Key> {
        let key = match env {
            "default" => format!("__lock_{name}"),
            _ => format!("__lock_{env}:{name}"),
        };
        Ok(Key::new(kind, name, shorten(key, self.target.longest_key(), char::len_utf8)))
    }

    fn connect(&self, _: usize, _: Instant) -> Result<Box<dyn Connection>, Failure> {
        let (line, durability) = (self.line(), self.durability.clone());
        Ok(one_at_a_time(move |request, deadline| {
            let (request, durability) = (request.clone(), durability.clone());
            line.run(|turn| steps::carry_out(turn, request, durability), deadline)
        }))
    }

    fn risks(&self, _server: usize, deadline: Instant) -> Vec<Risk> {
        risks::find(&self.line(), self.durability.is_some(), deadline)
    }

    fn silence_hint(&self, _server: usize) -> Option<&'static str> {
        lock(self.kept_line()).as_ref().map(|line| line.silence_hint())
    }
}
