//! Redis and Valkey, in the format of TSLock and ShedLock: one server, Sentinel or Cluster.

mod cluster;
mod commands;
mod connection;
mod parameters;
mod refusal;
mod replication;
mod resp;
mod risks;
mod sentinel;
mod settings;
mod topology;

use std::sync::Arc;

use cluster::{ClusterConnection, slot_of};
use connection::RedisConnection;
use settings::Settings;
use topology::Topology;
use tslock_rules::Instant;
use tslock_rules::Result;
use tslock_rules::names::quoted;
use tslock_store::api::{Capabilities, Connection, Failure, Key, Kind, Risk, Store, Subscription};
use tslock_store::url::Address;

pub fn open(address: &mut Address) -> Result<Arc<dyn Store>> {
    let (topology, settings) = topology::from_address(address)?;
    let connections = parameters::count(address, "max_connections")?.unwrap_or(u32::MAX) as usize;
    parameters::dismiss_the_rest(address)?;
    Ok(Arc::new(Redis { topology, settings, connections }))
}

struct Redis {
    topology: Topology,
    settings: Arc<Settings>,
    connections: usize,
}

impl Redis {
    /// A connection to one primary. In a cluster, it is the one that has `key`.
    fn open(&self, key: &str, deadline: Instant) -> Result<RedisConnection, Failure> {
        let settings = &self.settings;
        match &self.topology {
            Topology::Sentinels(sentinels) => Ok(sentinels.connect(settings, deadline)?.primary),
            Topology::Seeds(cluster) if settings.is_cluster() => {
                let map = cluster.map().map_or_else(|| cluster.refresh(None, deadline), Ok)?;
                let owner = map.owner(slot_of(key)).unwrap_or(&map.primaries[0]);
                RedisConnection::open(&settings.endpoint(owner), settings, deadline)
            }
            Topology::Seeds(only) => RedisConnection::open(&only.seeds[0], settings, deadline),
        }
    }

    /// The cluster, if the URL leads to one. Locks may not have shown that yet.
    fn cluster(&self, deadline: Instant) -> Option<&cluster::Cluster> {
        let Topology::Seeds(cluster) = &self.topology else { return None };
        let says_so = || {
            let test = commands::cluster_test(&self.settings);
            let reply = self
                .open("", deadline)
                .and_then(|mut it| it.ask(&test.each_ref().map(String::as_str)));
            reply.is_ok_and(|reply| refusal::shows_a_cluster(&reply))
        };
        (self.settings.is_cluster() || says_so()).then_some(cluster)
    }
}

impl Store for Redis {
    fn servers(&self) -> Vec<String> {
        let (what, endpoints) = match &self.topology {
            Topology::Seeds(cluster) => ("Redis".to_owned(), &cluster.seeds),
            Topology::Sentinels(it) => {
                (format!("Redis service {}", quoted(&it.service)), &it.endpoints)
            }
        };
        let endpoints: Vec<_> = endpoints.iter().map(ToString::to_string).collect();
        vec![format!("{what} at {}", endpoints.join(","))]
    }

    fn capabilities(&self) -> Capabilities {
        let usual = Capabilities::default();
        let connections = usual.connections.min(self.connections);
        Capabilities { connections, lists: true, notifies: true, ..usual }
    }

    fn key(&self, kind: Kind, namespace: &str, name: &str) -> Result<Key> {
        Ok(Key::new(kind, name, self.settings.key(kind, namespace, name)))
    }

    fn connect(&self, _server: usize, deadline: Instant) -> Result<Box<dyn Connection>, Failure> {
        Ok(match &self.topology {
            Topology::Sentinels(it) => Box::new(it.connect(&self.settings, deadline)?),
            Topology::Seeds(cluster) if self.settings.is_cluster() => {
                Box::new(ClusterConnection::open(cluster, deadline)?)
            }
            Topology::Seeds(_) => Box::new(self.open("", deadline)?),
        })
    }

    fn subscribe(&self, key: &Key, deadline: Instant) -> Result<Box<dyn Subscription>, Failure> {
        Ok(Box::new(self.open(&key.text, deadline)?.subscribe(&key.text)?))
    }

    fn risks(&self, _server: usize, deadline: Instant) -> Vec<Risk> {
        let mut risks = match self.cluster(deadline) {
            Some(cluster) => risks::of_cluster(cluster, deadline),
            None => (self.open("", deadline))
                .and_then(|mut primary| risks::of_server(&mut primary, self.settings.replicas))
                .unwrap_or_default(),
        };
        risks.extend(self.settings.tls.as_ref().and_then(|tls| tls.risk()));
        risks
    }

    fn details(&self, _server: usize, deadline: Instant) -> Vec<String> {
        let list =
            |nodes: &[_]| nodes.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ");
        let mut details = Vec::new();
        if let Topology::Sentinels(sentinels) = &self.topology
            && let Ok(connection) = sentinels.connect(&self.settings, deadline)
        {
            details.push(format!("its primary is {}", connection.address));
        }
        if let Some(Ok(map)) = self.cluster(deadline).map(|it| it.refresh(None, deadline)) {
            details.push(format!("it is a cluster, with the primaries {}", list(&map.primaries)));
            let has_replicas = !map.replicas.is_empty();
            details
                .extend(has_replicas.then(|| format!("its replicas are {}", list(&map.replicas))));
        }
        if let replicas @ 1.. = self.settings.replicas {
            details
                .push(format!("a lock counts once it is on {replicas} of its primary's replicas"));
        }
        details
    }
}
