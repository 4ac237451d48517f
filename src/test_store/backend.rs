//! The table that a test's clients share, and each client's way to it.

use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use tslock_backends::memory::Table;
use tslock_rules::Instant;
use tslock_runtime::{Host, ManualClock, generation, lock};
use tslock_store::api::{Answer, Capabilities, Connection, Failure, FailureKind, Key, Kind};
use tslock_store::api::{Reply, Request, Risk, Store, one_at_a_time};

use crate::Result;

pub struct Server {
    pub clock: Arc<ManualClock>,
    /// How many outages have begun and not ended.
    pub outages: AtomicUsize,
    table: Mutex<Table>,
    activity: AtomicU64,
    generation: u32,
}

impl Server {
    pub fn new(clock: ManualClock) -> Self {
        let (outages, table, activity) = Default::default();
        Self { clock: Arc::new(clock), outages, table, activity, generation: generation() }
    }

    pub fn is_down(&self) -> bool {
        self.outages.load(Ordering::SeqCst) > 0
    }

    pub fn is_inherited(&self) -> bool {
        self.generation != generation()
    }

    /// Grows whenever the test does something that a waiting call could be waiting for.
    pub fn activity(&self) -> u64 {
        self.activity.load(Ordering::SeqCst)
    }

    pub fn note_activity(&self) {
        self.activity.fetch_add(1, Ordering::SeqCst);
    }

    /// Works during an outage too.
    pub fn apply(&self, request: &Request) -> Answer {
        let answer = lock(&self.table).apply(request, self.clock.now(), self.clock.wall_clock());
        if answer.as_ref().is_ok_and(Reply::has_written) && !self.clock.is_in_background() {
            self.note_activity();
        }
        answer
    }
}

#[derive(Clone)]
pub struct Backend {
    pub server: Arc<Server>,
    pub has_crashed: Arc<AtomicBool>,
}

impl Backend {
    fn answer(&self, request: &Request) -> Answer {
        let for_good = |message| Err(Failure::new(message).kind(FailureKind::Denied));
        if self.server.is_inherited() {
            for_good("belongs to the parent process")
        } else if self.has_crashed.load(Ordering::SeqCst) {
            for_good("no longer hears this client, which the test has crashed")
        } else if self.server.is_down() {
            Err(Failure::new("can't be reached during the test's outage"))
        } else {
            self.server.apply(request)
        }
    }
}

impl Store for Backend {
    fn servers(&self) -> Vec<String> {
        vec!["the test store".to_owned()]
    }

    fn capabilities(&self) -> Capabilities {
        Capabilities { lists: true, ..Capabilities::default() }
    }

    fn key(&self, kind: Kind, namespace: &str, name: &str) -> Result<Key> {
        Ok(Table::key(kind, namespace, name))
    }

    fn connect(&self, _server: usize, _deadline: Instant) -> Result<Box<dyn Connection>, Failure> {
        let backend = self.clone();
        Ok(one_at_a_time(move |request, _| backend.answer(request)))
    }

    fn risks(&self, _server: usize, _deadline: Instant) -> Result<Vec<Risk>, Failure> {
        Ok(Vec::new())
    }
}
