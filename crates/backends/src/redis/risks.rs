//! What in a server's figures and settings could cost a lock.

use std::collections::HashMap;

use tslock_rules::Instant;
use tslock_store::api::{Failure, Risk, printable};

use super::cluster::Cluster;
use super::connection::RedisConnection;
use super::refusal::{CLUSTER_RIGHTS, ONE_PRIMARY};
use super::resp::Value;

const KEEP_EVERY_WRITE: &str = "set appendonly yes and appendfsync always";

/// Those of each primary, but each kind only once.
pub fn of_cluster(cluster: &Cluster, deadline: Instant) -> Vec<Risk> {
    let map = match cluster.refresh(None, deadline) {
        Ok(map) => map,
        Err(failure) => {
            let problem =
                format!("most locks will fail: asked for its nodes, it {}", failure.message);
            return vec![Risk::new("cluster", problem, CLUSTER_RIGHTS)];
        }
    };
    let mut risks = Vec::new();
    if let unserved @ 1.. = map.unserved_slots() {
        let problem = format!("{unserved} of its slots have no node, so locks there will fail");
        risks.push(Risk::new("cluster", problem, "run redis-cli --cluster fix"));
    }
    for (done, node) in map.primaries.iter().enumerate() {
        let (now, settings) = (tslock_runtime::now(), &cluster.settings);
        let share = now + now.until(deadline) / (map.primaries.len() - done).min(2) as u32;
        let found = RedisConnection::open(&settings.endpoint(node), settings, share)
            .and_then(|mut primary| of_server(&mut primary, settings.replicas))
            .unwrap_or_else(|failure| {
                let problem = format!("it {}, so its locks will fail", failure.message);
                vec![Risk::new("node_down", problem, "check that it is up, and reachable there")]
            });
        for risk in found {
            if !risks.iter().any(|known| known.code == risk.code) {
                risks.push(Risk { problem: format!("at {node}, {}", risk.problem), ..risk });
            }
        }
    }
    risks
}

/// `awaited` is how many replicas a write waits for.
pub fn of_server(connection: &mut RedisConnection, awaited: u32) -> Result<Vec<Risk>, Failure> {
    let reply = connection.ask(&["INFO"])?;
    let Some(info) = reply.text() else {
        let problem = "it refuses INFO, so eviction, persistence and replicas can't be checked";
        return Ok(vec![Risk::new("no_stats", problem, "run doctor as a user with +info")]);
    };
    let info: HashMap<_, _> = info.lines().filter_map(|line| line.split_once(':')).collect();
    let count = |name| info.get(name).and_then(|value| value.parse::<u64>().ok()).unwrap_or(0);
    let mut risks = Vec::new();

    let replicas = count("connected_slaves");
    if info.get("role") == Some(&"slave") {
        let problem = "it is a replica, so no lock taken here would reach its primary";
        risks.push(Risk::new("replica", problem, ONE_PRIMARY));
    } else if replicas > awaited.into() {
        risks.push(Risk::new(
            "failover",
            format!(
                "a lock waits for {awaited} of its {replicas} replicas, so a failover can drop one"
            ),
            "set replicas= in the URL to all of them, or use a lease so that holders find out",
        ));
    } else if replicas < awaited.into() {
        let problem = format!("it has {replicas} replicas, so no lock can reach {awaited}");
        risks.push(Risk::new(
            "few_replicas",
            problem,
            "add replicas, or lower replicas= in the URL",
        ));
    }

    // With no maxmemory, no policy evicts.
    let (used, limit) = (count("used_memory"), count("maxmemory"));
    match info.get("maxmemory_policy") {
        Some(&"noeviction") if limit > 0 && used > limit / 10 * 8 => risks.push(Risk::new(
            "memory",
            format!("it uses {used} of {limit} bytes, and refuses locks when it is full"),
            "raise its maxmemory",
        )),
        Some(&policy) if limit > 0 && policy != "noeviction" => {
            let policy = printable(policy.as_bytes());
            risks.push(Risk::new(
                "evictions",
                format!("its eviction policy is {policy}, so full memory can drop a held lock"),
                "set maxmemory-policy noeviction",
            ));
        }
        _ => {}
    }

    if count("aof_enabled") == 0 {
        let problem = "it has no append-only file, so a restart can forget any lock";
        risks.push(Risk::new("persistence", problem, KEEP_EVERY_WRITE));
    } else if syncs_late(connection)? {
        let problem = "it syncs its append-only file late, so a crash can forget recent locks";
        risks.push(Risk::new("persistence", problem, KEEP_EVERY_WRITE));
    }
    Ok(risks)
}

/// Hosted servers tend to refuse `CONFIG`, and then the default is assumed, which is late.
fn syncs_late(connection: &mut RedisConnection) -> Result<bool, Failure> {
    let setting = connection.ask(&["CONFIG", "GET", "appendfsync"])?;
    Ok(setting.items().last().and_then(Value::text) != Some("always"))
}
