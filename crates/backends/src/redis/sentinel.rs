//! A primary that sentinels name.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use tslock_rules::Instant;
use tslock_rules::names::quoted;
use tslock_store::api::{Answer, Connection, Failure, FailureKind, Op, Request, Ticket};
use tslock_store::net::{Endpoint, first_that_answers};
use tslock_store::url::HostPort;

use super::connection::RedisConnection;
use super::refusal;
use super::resp::Value;
use super::settings::Settings;

const RIGHTS: &str = "give sentinel_username and sentinel_password for a user with \
    +sentinel|get-master-addr-by-name +subscribe &*";
/// The sentinel that leads a failover announces the first, and every sentinel the second.
const FAILOVER_EVENTS: [&str; 2] = ["+promoted-slave", "+switch-master"];

pub struct Sentinels {
    pub endpoints: Vec<Endpoint>,
    pub service: String,
    /// For the sentinels themselves.
    pub settings: Arc<Settings>,
    /// Which one last led to a primary, and so is asked first.
    pub favourite: AtomicUsize,
}

pub struct SentinelConnection {
    pub primary: RedisConnection,
    pub address: HostPort,
    /// Subscribed to failovers. A deposed primary goes on granting locks until a sentinel gets to
    /// it, so anything that arrives here ends the connection.
    sentinel: RedisConnection,
}

impl Sentinels {
    pub fn connect(
        &self,
        settings: &Arc<Settings>,
        by: Instant,
    ) -> Result<SentinelConnection, Failure> {
        let (count, first) = (self.endpoints.len(), self.favourite.load(Ordering::Relaxed));
        let order: Vec<_> = (0..count).map(|step| (first + step) % count).collect();
        first_that_answers(&order, by, |&index, by| {
            let (sentinel, address) = self.ask(&self.endpoints[index], by).map_err(|failure| {
                let message =
                    format!("has a sentinel, {}, that {}", self.endpoints[index], failure.message);
                Failure { message, ..failure }
            })?;
            let mut primary = RedisConnection::open(&settings.endpoint(&address), settings, by)?;
            // A sentinel can be out of date, and a replica can be set to take writes.
            if primary.ask(&["ROLE"])?.items().first().and_then(Value::text) == Some("slave") {
                return Err(refusal::replica());
            }
            self.favourite.store(index, Ordering::Relaxed);
            Ok(SentinelConnection { primary, address, sentinel })
        })
    }

    /// Asks where the primary is, and subscribes in the same breath, so that no failover is missed.
    fn ask(
        &self,
        endpoint: &Endpoint,
        by: Instant,
    ) -> Result<(RedisConnection, HostPort), Failure> {
        let mut sentinel =
            RedisConnection::open(endpoint, &self.settings, by).map_err(with_login_hint)?;
        sentinel.queue(&["SENTINEL", "get-master-addr-by-name", &self.service]);
        FAILOVER_EVENTS.iter().for_each(|event| sentinel.queue(&["SUBSCRIBE", event]));
        let mut next = || match sentinel.reply()? {
            Value::Error(words) if words.starts_with("ERR unknown command") => {
                Err(Failure::new("is no sentinel").hint("their port is usually 26379"))
            }
            Value::Error(words) => Err(with_login_hint(refusal::of_command(&words, RIGHTS))),
            reply => Ok(reply),
        };
        let reply = next()?;
        FAILOVER_EVENTS.iter().try_for_each(|_| next().map(drop))?;
        let address = match reply.items() {
            [host, port] => host.text().zip(port.text().and_then(|port| port.parse().ok())),
            _ => None,
        };
        let (host, port) = address
            .ok_or_else(|| Failure::new(format!("knows no service {}", quoted(&self.service))))?;
        Ok((sentinel, HostPort { host: host.to_owned(), port: Some(port) }))
    }
}

fn with_login_hint(failure: Failure) -> Failure {
    if failure.kind == FailureKind::Denied { failure.hint(RIGHTS) } else { failure }
}

impl Connection for SentinelConnection {
    fn has_room(&self, op: &Op, in_flight: usize) -> bool {
        self.primary.has_room(op, in_flight)
    }

    fn send(&mut self, ticket: Ticket, request: Request, deadline: Instant) {
        self.primary.send(ticket, request, deadline);
    }

    fn receive(&mut self, deadline: Instant) -> Result<Option<(Ticket, Answer)>, Failure> {
        let received = self.primary.receive(deadline)?;
        if !self.sentinel.is_alive() {
            return Err(Failure::new("is failing over").kind(FailureKind::Dropped).in_doubt());
        }
        Ok(received)
    }

    fn is_alive(&mut self) -> bool {
        self.sentinel.is_alive() && self.primary.is_alive()
    }
}
