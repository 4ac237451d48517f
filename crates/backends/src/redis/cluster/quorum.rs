//! The cluster's word that a node is still one of its primaries.

use std::sync::Arc;

use tslock_store::api::{Failure, FailureKind};
use tslock_store::url::HostPort;

use super::discovery::{Cluster, ask_for_map};
use super::slots::SlotMap;
use crate::redis::connection::RedisConnection;
use crate::redis::replication::{Failover, Quorum, Shortfall, Witnesses};

struct ClusterQuorum {
    cluster: Arc<Cluster>,
    node: HostPort,
    witnesses: Witnesses,
}

pub fn failover_of(node: &HostPort, cluster: &Arc<Cluster>) -> Failover {
    let candidates = cluster.map().map_or(0, |map| map.replicas_of(node).count() as u32);
    let witnesses = Witnesses::new(cluster.settings.clone());
    let quorum = ClusterQuorum { cluster: cluster.clone(), node: node.clone(), witnesses };
    Failover { quorum: Arc::new(quorum), candidates }
}

impl Quorum for ClusterQuorum {
    fn confirm(&self, shortfall: Shortfall) -> Result<u32, Failure> {
        let (known, node) = (self.cluster.map().unwrap_or_default(), &self.node);
        let replicas: Vec<_> = known.replicas_of(node).cloned().collect();
        // As with any failover here, it is the primaries that vote.
        let needed = known.primaries.len().div_ceil(2).max(1);
        let votes = |maps: &[(HostPort, SlotMap)]| {
            let voters = maps.iter().filter(|(voter, _)| known.primaries.contains(voter));
            voters.filter(|(_, map)| map.primaries.contains(node)).count()
        };
        let replicas_in = |maps: &[(HostPort, SlotMap)]| {
            maps.iter().filter(|it| replicas.contains(&it.0)).count()
        };
        let question = |it: &mut RedisConnection, at: &HostPort| ask_for_map(it, &at.host);
        let (asked, mut maps) = ([&known.primaries[..], &replicas].concat(), Vec::new());
        self.witnesses.ask(&asked, &(Arc::new(question) as _), &mut maps, |maps| {
            votes(maps) >= needed && replicas_in(maps) == replicas.len()
        });

        let has_taken_over = |(replica, map): &(HostPort, SlotMap)| {
            replicas.contains(replica) && map.primaries.contains(replica)
        };
        let problem = if maps.iter().any(has_taken_over) {
            "has been replaced"
        } else if votes(&maps) < needed {
            "may be failing over: a replica lacks the write, and too few primaries confirm this one"
        } else if shortfall.has_silent_replica && replicas_in(&maps) == replicas.len().max(1) {
            // The other primaries would say nothing of a partition until the node timeout.
            "may be failing over: its replicas are up, but one gets no writes from it"
        } else {
            let counts = maps.iter().map(|(_, map)| map.replicas_of(node).count() as u32);
            return Ok(counts.max().unwrap_or(0));
        };
        Err(Failure::new(format!("has a node, {node}, that {problem}")).kind(FailureKind::Busy))
    }
}
