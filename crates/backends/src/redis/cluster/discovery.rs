//! A client's picture of its cluster, which its connections share.

use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use tslock_rules::Instant;
use tslock_runtime::{PerProcess, ThreadPool, lock};
use tslock_store::api::Failure;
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
}

impl Cluster {
    pub fn new(seeds: Vec<Endpoint>, settings: Arc<Settings>) -> Self {
        Self { seeds, settings, known: PerProcess::new() }
    }

    pub fn map(&self) -> Option<Arc<SlotMap>> {
        self.known().map.clone()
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
        let (others, suspect): (Vec<_>, _) =
            (others.map(endpoint).collect(), suspect.map(endpoint));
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
        known.next_refresh = now + REFRESH_TIME;
        drop(known);
        let (cluster, suspect) = (self.clone(), suspect.cloned());
        let _ = threads().run(move || {
            let _ = cluster.refresh(suspect.as_ref(), now + REFRESH_TIME);
            cluster.known().next_refresh = tslock_runtime::now() + REFRESH_PAUSE;
        });
    }

    fn ask(&self, node: &Endpoint, by: Instant) -> Result<SlotMap, Failure> {
        let host = if let Endpoint::Tcp { host, .. } = node { host } else { "localhost" };
        match RedisConnection::open(node, &self.settings, by)?.ask(&["CLUSTER", "SLOTS"])? {
            Value::Error(words) if words.contains("cluster support disabled") => {
                Err(Failure::new("is no cluster").hint("write redis:// for a single server"))
            }
            Value::Error(words) => Err(refusal::of_command(&words, refusal::CLUSTER_RIGHTS)),
            reply => SlotMap::parse(&reply, host).ok_or_else(|| Failure::new("serves no slots")),
        }
    }

    fn known(&self) -> MutexGuard<'_, Known> {
        lock(self.known.get(|_| Mutex::default()))
    }
}

/// Where nodes are connected to, so that a silent one holds up no request for another.
pub fn threads() -> Arc<ThreadPool> {
    ThreadPool::named("connect to Redis nodes", MOST_THREADS)
}
