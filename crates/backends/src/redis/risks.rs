//! What in a server's figures and settings could cost a lock.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use tslock_rules::Instant;
use tslock_rules::duration::format_duration;
use tslock_store::api::{Failure, Risk, printable};
use tslock_store::net::Endpoint;

use super::cluster::Cluster;
use super::connection::RedisConnection;
use super::refusal::{CLUSTER_RIGHTS, ONE_PRIMARY};
use super::resp::Value;
use super::sentinel::Sentinels;
use super::settings::Settings;
use super::topology::Topology;

/// What is left of the default lease when its renewal is due.
const OUTAGE_THAT_ENDS_A_LEASE: Duration = Duration::from_secs(20);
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
            .and_then(|mut primary| {
                let mut risks = of_server(&mut primary, settings, true)?;
                if map.replicas_of(node).next().is_some() {
                    risks.extend(of_node_timeout(&mut primary)?);
                }
                Ok(risks)
            })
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

fn of_node_timeout(node: &mut RedisConnection) -> Result<Option<Risk>, Failure> {
    const NAME: &str = "cluster-node-timeout";
    Ok(match setting(node, NAME)? {
        Ok(millis) => {
            let timeout = Duration::from_millis(millis.parse().unwrap_or(0));
            of_failover_time(
                NAME,
                timeout,
                "set cluster-node-timeout to 15000 or less, or use a longer lease",
            )
        }
        Err(refusal) => Some(Risk::unchecked(NAME, &refusal)),
    })
}

pub fn of_sentinels(
    sentinels: &Sentinels,
    settings: &Arc<Settings>,
    deadline: Instant,
) -> Result<Vec<Risk>, Failure> {
    let mut connection = sentinels.connect(settings, deadline)?;
    let mut risks = of_server(&mut connection.primary, settings, true)?;
    let (name, remedy) = (
        "down-after-milliseconds",
        "set it to 15000 or less on each sentinel, or use a longer lease",
    );
    risks.extend(match connection.view.down_after {
        Duration::ZERO => Some(Risk::unchecked(name, &Failure::new("refuses SENTINEL MASTER"))),
        time => of_failover_time(name, time, remedy),
    });
    Ok(risks)
}

/// `time` is how long a dead primary goes unnoticed.
fn of_failover_time(setting: &str, time: Duration, remedy: &'static str) -> Option<Risk> {
    let problem = format!(
        "its {setting} is {}, so a failover can outlast the default lease, and end a running job",
        format_duration(time)
    );
    (time >= OUTAGE_THAT_ENDS_A_LEASE).then(|| Risk::new("slow_failover", problem, remedy))
}

pub fn of_login(topology: &Topology, settings: &Settings) -> Option<Risk> {
    let (has_login, crosses_a_network) = match topology {
        Topology::Sentinels(it) => (it.settings.login.is_some(), true),
        Topology::Seeds(it) => (false, matches!(it.seeds[0], Endpoint::Tcp { .. })),
    };
    let is_exposed = (has_login || settings.login.is_some()) && crosses_a_network;
    let problem = "the password is sent in clear, so anyone on the way can read it";
    (is_exposed && settings.tls.is_none())
        .then(|| Risk::new("unencrypted", problem, "turn on TLS, and write rediss://"))
}

/// `has_quorum` says whether sentinels or a cluster can confirm that it is the primary.
pub fn of_server(
    connection: &mut RedisConnection,
    settings: &Settings,
    has_quorum: bool,
) -> Result<Vec<Risk>, Failure> {
    let reply = connection.ask(&["INFO"])?;
    let Some(info) = reply.text() else {
        let refusal = Failure::new("refuses INFO");
        return Ok(vec![Risk::unchecked("eviction, persistence and replicas", &refusal)]);
    };
    let info: HashMap<_, _> = info.lines().filter_map(|line| line.split_once(':')).collect();
    let count = |name| info.get(name).and_then(|value| value.parse::<u64>().ok()).unwrap_or(0);
    let mut risks = Vec::new();

    let (replicas, needed) = (count("connected_slaves"), settings.replicas.map(u64::from));
    if info.get("role") == Some(&"slave") {
        let problem = "it is a replica, so no lock taken here would reach its primary";
        risks.push(Risk::new("replica", problem, ONE_PRIMARY));
    } else if replicas > 0 && needed == Some(0) {
        let problem = "with replicas=0 a lock waits for no replica, so a failover can drop one";
        risks.push(Risk::new("failover", problem, "take replicas=0 out of the URL"));
    } else if replicas > needed.unwrap_or(0) && !has_quorum {
        risks.push(Risk::new(
            "failover",
            "it has replicas, and nobody to ask whether it is still the primary, so a failover can \
             drop a lock",
            "name its sentinels with redis+sentinel://, or set replicas= to all of its replicas",
        ));
    } else if let Some(needed) = needed.filter(|&needed| replicas < needed) {
        let problem = format!("it has {replicas} replicas, so no lock can reach {needed}");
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
        return Ok(risks);
    }
    match setting(connection, "appendfsync")?.as_deref() {
        Ok("always") => {}
        Ok(_) => {
            let problem = "it syncs its append-only file late, so a crash can forget recent locks";
            risks.push(Risk::new("persistence", problem, KEEP_EVERY_WRITE));
        }
        Err(refusal) => risks.push(Risk::unchecked("appendfsync", refusal)),
    }
    Ok(risks)
}

/// Hosted servers tend to refuse `CONFIG`, which is the inner failure.
fn setting(server: &mut RedisConnection, name: &str) -> Result<Result<String, Failure>, Failure> {
    let reply = server.ask(&["CONFIG", "GET", name])?;
    let value = reply.items().last().and_then(Value::text).map(str::to_owned);
    Ok(value.ok_or_else(|| Failure::new("refuses CONFIG GET")))
}
