//! A client's picture of its cluster, which its connections share.

use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use tslock_rules::Instant;
use tslock_runtime::{PerProcess, ThreadPool, lock};
use tslock_store::api::{Failure, FailureKind, Kind};
use tslock_store::net::{Endpoint, first_that_answers};
use tslock_store::url::HostPort;

use super::slots::SlotMap;
use crate::redis::connection::RedisConnection;
use crate::redis::refusal;
use crate::redis::resp::Value;
use crate::redis::settings::Settings;

const REFRESH_TIME: Duration = Duration::from_secs(3);
const REFRESH_PAUSE: Duration = Duration::from_millis(100);
const MOST_THREADS: usize = 32;
/// Enough that a node with even a small share of the slots lacks one of them.
const SAMPLE_KEYS: usize = 256;

pub struct Cluster {
    pub seeds: Vec<Endpoint>,
    pub settings: Arc<Settings>,
    known: PerProcess<Mutex<Known>>,
}

#[derive(Default)]
struct Known {
    map: Option<Arc<SlotMap>>,
    /// No refresh starts before this.
    next_refresh: Instant,
    refreshes: usize,
}

impl Cluster {
    pub fn new(seeds: Vec<Endpoint>, settings: Arc<Settings>) -> Self {
        Self { seeds, settings, known: PerProcess::new() }
    }

    pub fn map(&self) -> Option<Arc<SlotMap>> {
        self.known().map.clone()
    }

    /// The map, which is read if it is not known. There is none behind a proxy that refuses keys of
    /// different slots as a cluster does, but hides its nodes.
    pub fn discover(&self, by: Instant) -> Result<Option<Arc<SlotMap>>, Failure> {
        match self.map().map_or_else(|| self.refresh(None, by), Ok) {
            Err(Failure { kind: FailureKind::Denied | FailureKind::Dropped, .. })
                if self.serves_every_slot(by).unwrap_or(false) =>
            {
                self.settings.is_proxy.store(true, Ordering::Relaxed);
                self.settings.is_cluster.store(false, Ordering::Relaxed);
                Ok(None)
            }
            map => map.map(Some),
        }
    }

    fn serves_every_slot(&self, by: Instant) -> Result<bool, Failure> {
        let [only] = &self.seeds[..] else { return Ok(false) };
        let mut server = RedisConnection::open(only, &self.settings, by)?;
        for number in 0..SAMPLE_KEYS {
            server.queue(&["PTTL", &self.settings.key(Kind::Lock, "", &number.to_string())]);
        }
        let is_served = |all, _| Ok(all & matches!(server.reply()?, Value::Integer(_)));
        (0..SAMPLE_KEYS).try_fold(true, is_served)
    }

    /// Asks any node that will say, and `suspect` last.
    pub fn refresh(
        &self,
        suspect: Option<&HostPort>,
        by: Instant,
    ) -> Result<Arc<SlotMap>, Failure> {
        let old = self.map().unwrap_or_default();
        let endpoint = |node| self.settings.endpoint(node);
        let others = old.primaries.iter().chain(&old.replicas).filter(|&it| Some(it) != suspect);
        let (mut others, suspect): (Vec<_>, _) =
            (others.map(endpoint).collect(), suspect.map(endpoint));
        // A different one is first each time, since one that is cut off keeps an old map.
        let first = self.known().refreshes.checked_rem(others.len()).unwrap_or(0);
        others.rotate_left(first);
        let nodes: Vec<_> = others.iter().chain(&self.seeds).chain(&suspect).collect();
        let map = Arc::new(first_that_answers(&nodes, by, |node, by| self.ask(node, by))?);
        self.known().map = Some(map.clone());
        Ok(map)
    }

    /// The same in the background, unless one is under way or has just ended.
    pub fn refresh_soon(self: &Arc<Self>, suspect: Option<&HostPort>) {
        let (mut known, now) = (self.known(), tslock_runtime::now());
        if now < known.next_refresh {
            return;
        }
        (known.next_refresh, known.refreshes) = (now + REFRESH_TIME, known.refreshes + 1);
        drop(known);
        let (cluster, suspect) = (self.clone(), suspect.cloned());
        let _ = threads().run(move || {
            let _ = cluster.refresh(suspect.as_ref(), now + REFRESH_TIME);
            cluster.known().next_refresh = tslock_runtime::now() + REFRESH_PAUSE;
        });
    }

    fn ask(&self, node: &Endpoint, by: Instant) -> Result<SlotMap, Failure> {
        let host = if let Endpoint::Tcp { host, .. } = node { host } else { "localhost" };
        ask_for_map(&mut RedisConnection::open(node, &self.settings, by)?, host)
    }

    fn known(&self) -> MutexGuard<'_, Known> {
        lock(self.known.get(|_| Mutex::default()))
    }
}

/// `host` is the node's own.
pub fn ask_for_map(node: &mut RedisConnection, host: &str) -> Result<SlotMap, Failure> {
    match node.ask(&["CLUSTER", "SLOTS"])? {
        Value::Error(words) if words.contains("cluster support disabled") => {
            Err(Failure::new("is no cluster").hint("write redis:// for a single server"))
        }
        Value::Error(words) => Err(refusal::of_command(&words, refusal::CLUSTER_RIGHTS)),
        reply => SlotMap::parse(&reply, host).ok_or_else(|| Failure::new("serves no slots")),
    }
}

/// Where nodes are connected to, so that a silent one holds up no request for another.
pub fn threads() -> Arc<ThreadPool> {
    ThreadPool::named("connect to Redis nodes", MOST_THREADS)
}
