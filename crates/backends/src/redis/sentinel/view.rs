//! What one sentinel knows of a service.

use std::time::Duration;

use tslock_rules::names::quoted;
use tslock_store::api::{Failure, FailureKind};
use tslock_store::url::HostPort;

use crate::redis::connection::RedisConnection;
use crate::redis::refusal;
use crate::redis::resp::Value;

const RIGHTS: &str = "give sentinel_username and sentinel_password for a user with \
    +sentinel|get-master-addr-by-name +sentinel|master +sentinel|sentinels +subscribe &*";
/// A sentinel pings every server once a second.
pub const LATELY: Duration = Duration::from_secs(2);

pub struct View {
    pub primary: HostPort,
    /// It rises with each failover.
    pub epoch: u64,
    /// Whether this sentinel is about to promote a replica, or has and doesn't know yet.
    pub is_failing_over: bool,
    /// How long ago the primary last answered it.
    pub silence: Duration,
    /// How long a silence starts a failover.
    pub down_after: Duration,
    /// Those that are down count too.
    pub replicas: u32,
    /// The other sentinels, in the order of their ids. No two sentinels have the same others.
    pub peers: Vec<Peer>,
}

pub struct Peer {
    pub id: String,
    pub address: HostPort,
    pub has_answered_lately: bool,
}

impl View {
    pub fn ask(sentinel: &mut RedisConnection, service: &str) -> Result<Self, Failure> {
        Self::queue(sentinel, service);
        Self::read(sentinel, service, true)
    }

    /// The address is asked for last, so that a failover in between shows in it.
    pub fn queue(sentinel: &mut RedisConnection, service: &str) {
        for command in ["master", "sentinels", "get-master-addr-by-name"] {
            sentinel.queue(&["SENTINEL", command, service]);
        }
    }

    /// Unless it `must_be_whole`, the primary's address is enough.
    pub fn read(
        sentinel: &mut RedisConnection,
        service: &str,
        must_be_whole: bool,
    ) -> Result<Self, Failure> {
        let (state, peers, named) = (sentinel.reply()?, sentinel.reply()?, sentinel.reply()?);
        let primary = match accept(&named)?.items() {
            [host, port] => address(host.text(), port.text()),
            _ => None,
        };
        let primary =
            primary.ok_or_else(|| Failure::new(format!("knows no service {}", quoted(service))))?;
        if must_be_whole {
            accept(&state).and(accept(&peers))?;
        }
        let mut peers: Vec<_> = peers.items().iter().filter_map(Peer::parse).collect();
        peers.sort_by(|a, b| a.id.cmp(&b.id));
        // Until a failover ends, its leader names the new primary but describes the old one.
        let describes_it =
            address(field(&state, "ip"), field(&state, "port")).as_ref() == Some(&primary);
        let flags = field(&state, "flags").unwrap_or_default();
        Ok(Self {
            primary,
            epoch: number(&state, "config-epoch"),
            is_failing_over: describes_it && flags.contains("failover_in_progress"),
            silence: if describes_it { silence(&state) } else { Duration::ZERO },
            down_after: Duration::from_millis(number(&state, "down-after-milliseconds")),
            replicas: number(&state, "num-slaves").try_into().unwrap_or(u32::MAX),
            peers,
        })
    }

    /// How many sentinels leave the rest too few to elect a leader.
    pub fn half(&self) -> usize {
        (self.peers.len() + 1).div_ceil(2)
    }

    /// How many sentinels are up as far as this one can tell, itself included.
    pub fn in_touch(&self) -> usize {
        1 + self.peers.iter().filter(|peer| peer.has_answered_lately).count()
    }

    pub fn is_same_sentinel(&self, other: &Self) -> bool {
        self.peers.iter().map(|peer| &peer.id).eq(other.peers.iter().map(|peer| &peer.id))
    }
}

impl Peer {
    fn parse(state: &Value) -> Option<Self> {
        Some(Self {
            id: field(state, "runid")?.to_owned(),
            address: address(field(state, "ip"), field(state, "port"))?,
            has_answered_lately: silence(state) < LATELY,
        })
    }
}

/// The reply, unless it is a refusal.
pub fn accept(reply: &Value) -> Result<&Value, Failure> {
    match reply {
        Value::Error(words) if words.starts_with("ERR unknown command") => {
            Err(Failure::new("is no sentinel").hint("their port is usually 26379"))
        }
        Value::Error(words) => Err(with_login_hint(refusal::of_command(words, RIGHTS))),
        reply => Ok(reply),
    }
}

pub fn with_login_hint(failure: Failure) -> Failure {
    if failure.kind == FailureKind::Denied { failure.hint(RIGHTS) } else { failure }
}

fn field<'a>(state: &'a Value, name: &str) -> Option<&'a str> {
    state.items().chunks_exact(2).find(|pair| pair[0].text() == Some(name))?[1].text()
}

fn number(state: &Value, name: &str) -> u64 {
    field(state, name).and_then(|text| text.parse().ok()).unwrap_or(0)
}

fn silence(state: &Value) -> Duration {
    Duration::from_millis(number(state, "last-ok-ping-reply"))
}

fn address(host: Option<&str>, port: Option<&str>) -> Option<HostPort> {
    Some(HostPort { host: host?.to_owned(), port: Some(port?.parse().ok()?) })
}
