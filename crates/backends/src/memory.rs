//! `memory:`, whose locks live in the client. The test store and the simulation use its table.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use tslock_rules::Instant;
use tslock_rules::Result;
use tslock_runtime::{PerProcess, lock};
use tslock_store::api::{Answer, Capabilities, Change, Connection, Entry, Failure, Key, Kind, Op};
use tslock_store::api::{Record, Reply, Request, Risk, Store, one_at_a_time};
use tslock_store::ruling::{Item, Ruling, judge};
use tslock_store::url::{Address, invalid};
use uuid::Uuid;

pub fn open(address: &Address) -> Result<Arc<dyn Store>> {
    if !address.hosts.is_empty() || !address.path.is_empty() || address.login.is_some() {
        return Err(invalid("memory: takes no server, path or login"));
    }
    Ok(Arc::new(Memory(PerProcess::new())))
}

struct Memory(PerProcess<Arc<Mutex<Table>>>);

impl Store for Memory {
    fn servers(&self) -> Vec<String> {
        vec!["the in-memory store".to_owned()]
    }

    fn capabilities(&self) -> Capabilities {
        Capabilities { lists: true, ..Capabilities::default() }
    }

    fn key(&self, kind: Kind, namespace: &str, name: &str) -> Result<Key> {
        Ok(Table::key(kind, namespace, name))
    }

    fn connect(&self, _server: usize, _deadline: Instant) -> Result<Box<dyn Connection>, Failure> {
        let table = self.0.get(|_| Arc::default()).clone();
        Ok(one_at_a_time(move |request, _| {
            lock(&table).apply(request, tslock_runtime::now(), SystemTime::now())
        }))
    }

    fn risks(&self, _server: usize, _deadline: Instant) -> Result<Vec<Risk>, Failure> {
        let problem = "these locks exclude nothing outside one client";
        Ok(vec![Risk::new("in_memory", problem, "use memory: only in tests")])
    }
}

/// Every operation at its plainest.
#[derive(Default)]
pub struct Table {
    /// With when each runs out.
    items: BTreeMap<String, (Content, Instant)>,
    prune_at_size: usize,
}

enum Content {
    Lock(Record),
    Side(Arc<str>),
}

struct Found<'a> {
    content: &'a Content,
    left: Duration,
    wall_clock: SystemTime,
}

impl Item for Found<'_> {
    fn entry(&self) -> Entry {
        match self.content {
            Content::Lock(record) => Entry::from_record(record, self.wall_clock + self.left),
            Content::Side(_) => Entry::held_by(b""),
        }
    }

    fn value(&self) -> Option<&[u8]> {
        if let Content::Side(value) = self.content { Some(value.as_bytes()) } else { None }
    }

    fn token(&self) -> Option<Uuid> {
        if let Content::Lock(record) = self.content { Some(record.token) } else { None }
    }
}

impl Table {
    pub fn key(kind: Kind, namespace: &str, name: &str) -> Key {
        Key::new(kind, name, [namespace, "\n", name].concat())
    }

    pub fn apply(&mut self, request: &Request, now: Instant, wall_clock: SystemTime) -> Answer {
        let (key, op) = (&request.key.text, &request.op);
        if let Op::List { namespace, prefix, .. } = op {
            return Ok(Reply::List { names: self.names(namespace, prefix), next: None });
        }
        let live = self.items.get(key).filter(|(_, ends)| now < *ends);
        let found =
            live.map(|(content, ends)| Found { content, left: now.until(*ends), wall_clock });
        if let Ruling::Answer(answer) = judge(op, found.as_ref()) {
            return answer;
        }
        match op.change() {
            Change::Hold(record, ttl) | Change::Keep(record, ttl) => {
                self.items.insert(key.clone(), (Content::Lock(record.clone()), now + ttl))
            }
            Change::Record(value, ttl) => {
                let ends = now + ttl.unwrap_or(Duration::MAX);
                self.items.insert(key.clone(), (Content::Side(value.clone()), ends))
            }
            Change::Remove => self.items.remove(key),
        };
        if self.items.len() > self.prune_at_size {
            self.items.retain(|_, (_, ends)| now < *ends);
            self.prune_at_size = 16 + self.items.len() * 2;
        }
        op.done(None)
    }

    fn names(&self, namespace: &str, prefix: &str) -> Vec<String> {
        let start = format!("{namespace}\n{prefix}");
        let keys = self.items.range(start.clone()..).map(|(key, _)| key);
        keys.map_while(|key| key.strip_prefix(&start)).map(|end| [prefix, end].concat()).collect()
    }
}
