//! A primary's own count of its replicas.

use crate::redis::resp::Value;

/// A proxy such as twemproxy hangs up on a bare `INFO`.
pub const SCRIPT: &str =
    "return redis.call('INFO', 'replication') .. redis.call('INFO', 'cluster')";
/// A replica reports once a second. `lag` counts the whole seconds since, so from this number on it
/// has been silent for at least three.
const SILENT_LAG: u64 = 4;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Census {
    /// Those that are still copying the data set count too.
    pub connected: u32,
    /// Those that have acknowledged something, however long ago.
    pub synced: u32,
    /// Those that are worth waiting for.
    pub responsive: u32,
    /// How much the primary has written, in bytes.
    pub written: u64,
    /// How much of that the slowest of the responsive replicas has acknowledged.
    pub slowest: Option<u64>,
    pub is_cluster: bool,
}

impl Census {
    /// Reads the reply to `INFO` or to `SCRIPT`.
    pub fn parse(reply: &Value) -> Option<Self> {
        let mut census = Self::default();
        for (name, value) in reply.text()?.lines().filter_map(|line| line.split_once(':')) {
            census.is_cluster |= (name, value) == ("cluster_enabled", "1");
            if name == "master_repl_offset" {
                census.written = value.parse().unwrap_or(0);
            }
            if name.strip_prefix("slave").is_none_or(|rest| rest.parse::<u32>().is_err()) {
                continue;
            }
            let field = |name| value.split(',').find_map(|it| it.strip_prefix(name));
            let number = |name| field(name).and_then(|it| it.parse::<u64>().ok()).unwrap_or(0);
            let is_online = field("state=") == Some("online");
            census.connected += 1;
            census.synced += u32::from(is_online && number("offset=") > 0);
            if is_online && number("lag=") < SILENT_LAG {
                census.responsive += 1;
                census.slowest = census.slowest.into_iter().chain([number("offset=")]).min();
            }
        }
        Some(census)
    }

    /// What must be assumed of a server that won't say.
    pub fn assuming(replicas: u32) -> Self {
        Self { connected: replicas, synced: replicas, responsive: replicas, ..Self::default() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_replica_that_is_online_and_reporting_is_waited_for() {
        let info = "connected_slaves:4\r\nslave_read_only:1\r\n\
            slave0:ip=::1,port=1,state=online,offset=70,lag=1\r\n\
            slave1:ip=::1,port=2,state=online,offset=20,lag=4\r\n\
            slave2:ip=::1,port=3,state=wait_bgsave,offset=0,lag=0\r\n\
            slave3:ip=::1,port=4,state=online,offset=0,lag=0\r\nmaster_repl_offset:90\r\n\
            cluster_enabled:1\r\n";
        let (written, slowest) = (90, Some(0));
        let expected =
            Census { connected: 4, synced: 2, responsive: 2, written, slowest, is_cluster: true };
        assert_eq!(Census::parse(&Value::Bytes(info.into())), Some(expected));
    }
}
