//! `memory:`, for users' own tests. Locks live in the client.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use super::address::{Address, invalid};
use super::{Answer, Entry, Key, Op, Record, Reply, Request, Risk, Store};
use crate::Result;
use crate::rules::Instant;
use crate::runtime::{PerProcess, lock};

pub fn open(address: &Address) -> Result<Arc<dyn Store>> {
    if !address.hosts.is_empty() || !address.path.is_empty() || address.login.is_some() {
        return Err(invalid("memory: takes no server, path or login"));
    }
    Ok(Arc::new(Memory(PerProcess::new())))
}

struct Memory(PerProcess<Mutex<Table>>);

impl Store for Memory {
    fn servers(&self) -> Vec<String> {
        vec!["the in-memory store".to_owned()]
    }

    fn key(&self, env: &str, name: &str) -> Result<Key> {
        Ok(Key::new(name, format!("{env}\n{name}")))
    }

    fn call(&self, request: &Request, _deadline: Instant) -> Answer {
        Ok(lock(self.0.get(|_| Mutex::default())).apply(request, Instant::now()))
    }

    fn risks(&self, _server: usize, _deadline: Instant) -> Vec<Risk> {
        let problem = "these locks exclude nothing outside one client";
        vec![Risk::new("in_memory", problem, "use memory: only in tests")]
    }
}

/// The five operations at their plainest.
#[derive(Default)]
pub struct Table {
    locks: HashMap<String, (Record, Instant)>,
    prune_at_size: usize,
}

impl Table {
    pub fn apply(&mut self, request: &Request, now: Instant) -> Reply {
        let key = &request.key.text;
        let found = self.locks.get(key).filter(|(_, ends)| now < *ends);
        match (&request.op, found) {
            (Op::Take { record, ttl }, None) => self.put(key, record, *ttl, now),
            (Op::Take { .. } | Op::Inspect, Some((held, ends))) => {
                Reply::Held(Entry::from_record(held, SystemTime::now() + now.until(*ends)))
            }
            (Op::Extend { token, record, ttl }, Some((held, _))) if held.token == *token => {
                self.put(key, record, *ttl, now)
            }
            (Op::Release { record, keep }, Some((held, _))) if held.token == record.token => {
                self.put(key, record, *keep, now)
            }
            (Op::ForceRelease, Some(_)) => {
                self.locks.remove(key);
                Reply::Done(None)
            }
            _ => Reply::Missing,
        }
    }

    fn put(&mut self, key: &str, record: &Record, ttl: Duration, now: Instant) -> Reply {
        self.locks.insert(key.to_owned(), (record.clone(), now + ttl));
        if self.locks.len() > self.prune_at_size {
            self.locks.retain(|_, (_, ends)| now < *ends);
            self.prune_at_size = 16 + self.locks.len() * 2;
        }
        Reply::Done(None)
    }
}
