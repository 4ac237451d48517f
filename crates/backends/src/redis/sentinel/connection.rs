//! Finding the primary, and leaving it when it is replaced.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use tslock_rules::Instant;
use tslock_store::api::{Answer, Connection, Failure, FailureKind, Op, Request, Ticket};
use tslock_store::net::first_that_answers;
use tslock_store::url::HostPort;

use super::quorum::SentinelQuorum;
use super::view::{self, View};
use crate::redis::connection::RedisConnection;
use crate::redis::refusal;
use crate::redis::replication::{Failover, Witnesses};
use crate::redis::resp::Value;
use crate::redis::settings::Settings;

/// The sentinel that leads a failover announces the first, and every sentinel the second.
const FAILOVER_EVENTS: [&str; 2] = ["+promoted-slave", "+switch-master"];

pub struct Sentinels {
    /// Each has its port.
    pub addresses: Vec<HostPort>,
    pub service: String,
    /// For the sentinels themselves.
    pub settings: Arc<Settings>,
    /// Which one last led to a primary, and so is asked first.
    pub favourite: Arc<AtomicUsize>,
}

pub struct SentinelConnection {
    pub primary: RedisConnection,
    pub view: View,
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
        let (count, first) = (self.addresses.len(), self.favourite.load(Ordering::Relaxed));
        let order: Vec<_> = (0..count).map(|step| (first + step) % count).collect();
        let mut last_resort = None;
        let found = first_that_answers(&order, by, |&index, by| {
            let connection = self.connect_through(index, settings, by)?;
            // One that is cut off from the others would not hear of a failover.
            if connection.view.in_touch() < connection.view.half() {
                last_resort.get_or_insert((index, connection));
                return Err(Failure::timed_out());
            }
            Ok((index, connection))
        });
        let (index, connection) = found.or_else(|failure| last_resort.ok_or(failure))?;
        self.favourite.store(index, Ordering::Relaxed);
        Ok(connection)
    }

    fn connect_through(
        &self,
        index: usize,
        settings: &Arc<Settings>,
        by: Instant,
    ) -> Result<SentinelConnection, Failure> {
        let address = &self.addresses[index];
        let (sentinel, view) =
            self.ask(address, settings.replicas != Some(0), by).map_err(|it| Failure {
                message: format!("has a sentinel, {address}, that {}", it.message),
                ..it
            })?;
        let mut primary = RedisConnection::open(&settings.endpoint(&view.primary), settings, by)?;
        // A sentinel can be out of date, and a replica can be set to take writes.
        if primary.ask(&["ROLE"])?.items().first().and_then(Value::text) == Some("slave") {
            return Err(refusal::replica());
        }
        let quorum = Arc::new(SentinelQuorum {
            primary: view.primary.clone(),
            service: self.service.clone(),
            sentinels: self.addresses.clone(),
            favourite: self.favourite.clone(),
            witnesses: Witnesses::new(self.settings.clone()),
        });
        let primary = primary.with_failover(Failover { quorum, candidates: view.replicas });
        Ok(SentinelConnection { primary, view, sentinel })
    }

    /// Asks where the primary is, and subscribes in the same breath, so that no failover is missed.
    fn ask(
        &self,
        address: &HostPort,
        must_say_all: bool,
        by: Instant,
    ) -> Result<(RedisConnection, View), Failure> {
        let mut sentinel =
            RedisConnection::open(&self.settings.endpoint(address), &self.settings, by)
                .map_err(view::with_login_hint)?;
        View::queue(&mut sentinel, &self.service);
        FAILOVER_EVENTS.iter().for_each(|event| sentinel.queue(&["SUBSCRIBE", event]));
        let view = View::read(&mut sentinel, &self.service, must_say_all)?;
        FAILOVER_EVENTS.iter().try_for_each(|_| view::accept(&sentinel.reply()?).map(drop))?;
        Ok((sentinel, view))
    }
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
