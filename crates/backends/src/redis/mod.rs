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
            Topology::Seeds(cluster)
                if settings.is_cluster()
                    && let Some(map) = cluster.discover(deadline)? =>
            {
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
        let seems_one = self.settings.is_cluster() || says_so();
        (seems_one && !matches!(cluster.discover(deadline), Ok(None))).then_some(cluster)
    }
}

impl Store for Redis {
    fn servers(&self) -> Vec<String> {
        vec![match &self.topology {
            Topology::Seeds(cluster) => format!("Redis at {}", list(&cluster.seeds, ",")),
            Topology::Sentinels(it) => {
                format!("Redis service {} at {}", quoted(&it.service), list(&it.addresses, ","))
            }
        }]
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
            Topology::Seeds(it)
                if self.settings.is_cluster() && it.discover(deadline)?.is_some() =>
            {
                Box::new(ClusterConnection::new(it))
            }
            Topology::Seeds(_) => Box::new(self.open("", deadline)?),
        })
    }

    fn subscribe(&self, key: &Key, deadline: Instant) -> Result<Box<dyn Subscription>, Failure> {
        Ok(Box::new(self.open(&key.text, deadline)?.subscribe(&key.text)?))
    }

    fn risks(&self, _server: usize, deadline: Instant) -> Result<Vec<Risk>, Failure> {
        let settings = &self.settings;
        let mut risks = match (&self.topology, self.cluster(deadline)) {
            (_, Some(cluster)) => Ok(risks::of_cluster(cluster, deadline)),
            (Topology::Sentinels(it), _) => risks::of_sentinels(it, settings, deadline),
            _ => self
                .open("", deadline)
                .and_then(|mut it| risks::of_server(&mut it, settings, false)),
        }
        .unwrap_or_else(|failure| vec![Risk::unchecked("its settings", &failure)]);
        risks.extend(settings.tls.as_ref().and_then(|tls| tls.risk()));
        risks.extend(risks::of_login(&self.topology, settings));
        Ok(risks)
    }

    fn details(&self, _server: usize, deadline: Instant) -> Vec<String> {
        let mut details = Vec::new();
        if let Topology::Sentinels(sentinels) = &self.topology
            && let Ok(connection) = sentinels.connect(&self.settings, deadline)
        {
            details.push(format!("its primary is {}", connection.view.primary));
        }
        if let Some(Ok(map)) = self.cluster(deadline).map(|it| it.refresh(None, deadline)) {
            details.push(format!(
                "it is a cluster, with the primaries {}",
                list(&map.primaries, ", ")
            ));
            let has_replicas = !map.replicas.is_empty();
            details.extend(
                has_replicas.then(|| format!("its replicas are {}", list(&map.replicas, ", "))),
            );
        }
        if let Some(replicas @ 1..) = self.settings.replicas {
            details.push(format!("a lock needs at least {replicas} of its primary's replicas"));
        }
        details
    }
}

fn list(servers: &[impl ToString], separator: &str) -> String {
    servers.iter().map(ToString::to_string).collect::<Vec<_>>().join(separator)
}
