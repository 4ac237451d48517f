//! `memory:`, whose locks live in the client. The test store and the simulation use its table.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use tslock_rules::Instant;
use tslock_rules::Result;
use tslock_runtime::{PerProcess, lock};
use tslock_store::api::{Capabilities, Connection, Entry, Failure, Key, Kind, Op, Record, Reply};
use tslock_store::api::{Request, Risk, Store, one_at_a_time};
use tslock_store::url::{Address, invalid};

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
            Ok(lock(&table).apply(request, tslock_runtime::now(), SystemTime::now()))
        }))
    }

    fn risks(&self, _server: usize, _deadline: Instant) -> Vec<Risk> {
        let problem = "these locks exclude nothing outside one client";
        vec![Risk::new("in_memory", problem, "use memory: only in tests")]
    }
}

/// Every operation at its plainest.
#[derive(Default)]
pub struct Table {
    /// With when each runs out.
    items: BTreeMap<String, (Item, Instant)>,
    prune_at_size: usize,
}

enum Item {
    Lock(Record),
    Side(Arc<str>),
}

impl Table {
    pub fn key(kind: Kind, namespace: &str, name: &str) -> Key {
        Key::new(kind, name, format!("{namespace}\n{name}"))
    }

    pub fn apply(&mut self, request: &Request, now: Instant, wall_clock: SystemTime) -> Reply {
        let key = &request.key.text;
        let (held, value) = match self.items.get(key).filter(|(_, ends)| now < *ends) {
            Some((Item::Lock(record), ends)) => (Some((record, *ends)), None),
            Some((Item::Side(value), _)) => (None, Some(value)),
            None => (None, None),
        };
        let lock = |record: &Record| Some(Item::Lock(record.clone()));
        match (&request.op, held) {
            (Op::Take { record, ttl }, None) => self.put(key, lock(record), *ttl, now),
            (Op::Take { .. } | Op::Inspect, Some((held, ends))) => {
                Reply::Held(Entry::from_record(held, wall_clock + now.until(ends)))
            }
            (Op::Extend { token, record, ttl }, Some((held, _))) if held.token == *token => {
                self.put(key, lock(record), *ttl, now)
            }
            (Op::Release { record, keep }, Some((held, _))) if held.token == record.token => {
                self.put(key, lock(record), *keep, now)
            }
            (Op::Clear, _) if held.is_some() || value.is_some() => {
                self.put(key, None, Duration::ZERO, now)
            }
            (Op::Read, _) => value.map_or(Reply::Missing, |it| Reply::Value(it.clone(), None)),
            (Op::Replace { expected, value: new, ttl }, _) if expected.as_ref() == value => {
                self.put(key, new.clone().map(Item::Side), ttl.unwrap_or(Duration::MAX), now)
            }
            (Op::List { namespace, prefix, .. }, _) => {
                let start = format!("{namespace}\n{prefix}");
                let keys = self.items.range(start.clone()..).map(|(key, _)| key);
                let names = keys.map_while(|key| key.strip_prefix(&start));
                Reply::Names {
                    names: names.map(|end| [prefix, end].concat()).collect(),
                    next: None,
                }
            }
            _ => Reply::Missing,
        }
    }

    fn put(&mut self, key: &str, item: Option<Item>, ttl: Duration, now: Instant) -> Reply {
        match item.filter(|_| !ttl.is_zero()) {
            Some(item) => self.items.insert(key.to_owned(), (item, now + ttl)),
            None => self.items.remove(key),
        };
        if self.items.len() > self.prune_at_size {
            self.items.retain(|_, (_, ends)| now < *ends);
            self.prune_at_size = 16 + self.items.len() * 2;
        }
        Reply::Done(None)
    }
}
