//! What in a server's figures and settings could cost a lock.

use tslock_store::api::Risk;

use super::protocol::Stats;

const RECENT_SECS: u64 = 10 * 60;

pub fn find(stats: &Stats, settings: &Stats) -> Vec<Risk> {
    if settings.is_empty() {
        return vec![unknown()];
    }
    let count = |name: &str| stats.get(name).and_then(|value| value.parse::<u64>().ok());
    let is = |name: &str, value: &str| settings.get(name).is_some_and(|found| found == value);
    let mut risks = Vec::new();
    if is("cas_enabled", "no") {
        let problem = "CAS is off, so a late holder could remove its successor's lock";
        risks.push(Risk::new("cas_off", problem, "start memcached without -C"));
    }
    if is("evictions", "on") {
        let so_far = count("evictions").unwrap_or_default();
        risks.push(Risk::new(
            "evictions",
            format!("evictions are on ({so_far} so far), so full memory can drop a held lock"),
            "give locks a memcached of their own, started with -M",
        ));
    } else if let (Some(used), Some(limit)) = (count("bytes"), count("limit_maxbytes"))
        && used > limit / 10 * 8
    {
        let problem = format!("it uses {used} of {limit} bytes, and refuses locks when it is full");
        risks.push(Risk::new("memory", problem, "give it more with -m"));
    }
    if let Some(flushes @ 1..) = count("cmd_flush").filter(|_| !is("flush_enabled", "no")) {
        let problem = format!("flush_all has been run (count: {flushes}), and drops every lock");
        risks.push(Risk::new("flushed", problem, "start memcached with -F, which forbids it"));
    }
    if let Some(uptime @ ..RECENT_SECS) = count("uptime") {
        risks.push(Risk::new(
            "restarted",
            format!("it started {uptime}s ago, and a restart forgets every lock"),
            "use a lease, so that holders find out; keep critical locks in PostgreSQL",
        ));
    }
    risks
}

pub fn unknown() -> Risk {
    Risk::new(
        "unchecked",
        "could not check evictions and restarts: it shows no settings, as is usual for a proxy",
        "run doctor on each server behind it, and see that the proxy never fails over",
    )
}
