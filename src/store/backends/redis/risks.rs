//! What in a server's figures and settings could cost a lock.

use std::collections::HashMap;

use super::connection::RedisConnection;
use super::refusal::ONE_PRIMARY;
use super::resp::Value;
use crate::store::api::{Failure, Risk, printable};

const KEEP_EVERY_WRITE: &str = "set appendonly yes and appendfsync always";

pub fn find(connection: &mut RedisConnection) -> Result<Vec<Risk>, Failure> {
    let reply = connection.ask(&["INFO"])?;
    let Some(info) = reply.text() else {
        let problem = "it refuses INFO, so eviction, persistence and replicas can't be checked";
        return Ok(vec![Risk::new("no_stats", problem, "run doctor as a user with +info")]);
    };
    let info: HashMap<_, _> = info.lines().filter_map(|line| line.split_once(':')).collect();
    let count = |name| info.get(name).and_then(|value| value.parse::<u64>().ok()).unwrap_or(0);
    let mut risks = Vec::new();

    if count("cluster_enabled") > 0 {
        let problem = "it is a node of a cluster, and refuses locks that belong on another";
        risks.push(Risk::new("cluster", problem, ONE_PRIMARY));
    }
    if info.get("role") == Some(&"slave") {
        let problem = "it is a replica, so no lock taken here would reach its primary";
        risks.push(Risk::new("replica", problem, ONE_PRIMARY));
    } else if let replicas @ 1.. = count("connected_slaves") {
        risks.push(Risk::new(
            "failover",
            format!("its replicas ({replicas}) lag behind it, so a failover can drop a held lock"),
            "use a lease, so that holders find out",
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
