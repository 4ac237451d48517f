//! A cluster connection's own connection to one node, which is opened in the background.

use std::collections::BTreeMap;
use std::sync::{Arc, mpsc};
use std::time::Duration;

use tslock_rules::Instant;
use tslock_store::api::{Answer, Connection, Failure, Request, Ticket};
use tslock_store::url::HostPort;

use super::discovery::{Cluster, threads};
use super::quorum::failover_of;
use crate::redis::connection::{BRIEF_WAIT, RedisConnection};

/// A request on its way to the node that has its key.
pub struct Routed {
    pub request: Request,
    pub deadline: Instant,
    /// Whether it follows a key that has moved ahead of its slot.
    pub is_asking: bool,
    pub redirects: u8,
}

pub struct Node {
    pub address: HostPort,
    pub requests: BTreeMap<Ticket, Routed>,
    /// When it last answered, or was given a request while it had none.
    pub silent_since: Instant,
    state: State,
}

enum State {
    Closed,
    Opening(mpsc::Receiver<Result<RedisConnection, Failure>>),
    Open(Box<RedisConnection>),
}

impl Node {
    pub fn new(address: HostPort) -> Self {
        let silent_since = tslock_runtime::now();
        Self { address, requests: BTreeMap::new(), silent_since, state: State::Closed }
    }

    pub fn send(&mut self, ticket: Ticket, routed: Routed) {
        if self.requests.is_empty() {
            self.silent_since = tslock_runtime::now();
        }
        if let State::Open(connection) = &mut self.state {
            connection.send_as(routed.is_asking, ticket, routed.request.clone(), routed.deadline);
        }
        self.requests.insert(ticket, routed);
    }

    pub fn is_open(&self) -> bool {
        matches!(self.state, State::Open(_))
    }

    pub fn is_alive(&mut self) -> bool {
        if let State::Open(connection) = &mut self.state { connection.is_alive() } else { false }
    }

    /// Whether `receive` would find a reply that has already been read in.
    pub fn has_unread(&self) -> bool {
        matches!(&self.state, State::Open(connection) if connection.has_unread())
    }

    /// Sends what is queued, or starts to connect. It waits for nothing.
    pub fn flush(&mut self, cluster: &Arc<Cluster>, deadline: Instant) -> Result<(), Failure> {
        match &mut self.state {
            State::Open(connection) => connection.flush(deadline),
            State::Opening(_) => self.finish_opening(Duration::ZERO),
            State::Closed => {
                let ((tell, told), settings) = (mpsc::channel(), cluster.settings.clone());
                let endpoint = settings.endpoint(&self.address);
                let failover = failover_of(&self.address, cluster);
                let open = move || {
                    let opened = RedisConnection::open(&endpoint, &settings, deadline);
                    drop(tell.send(opened.map(|connection| connection.with_failover(failover))));
                };
                self.state = State::Opening(told);
                threads().run(open).map_err(|error| {
                    Failure::new(format!("can't be reached with no thread: {error}"))
                })
            }
        }
    }

    /// Waits briefly for an answer.
    pub fn receive(&mut self, by: Instant) -> Result<Option<(Ticket, Routed, Answer)>, Failure> {
        let State::Open(connection) = &mut self.state else {
            return self.finish_opening(BRIEF_WAIT).map(|()| None);
        };
        let Some((ticket, answer)) = connection.receive(by)? else { return Ok(None) };
        self.silent_since = tslock_runtime::now();
        Ok(self.requests.remove(&ticket).map(|routed| (ticket, routed, answer)))
    }

    fn finish_opening(&mut self, patience: Duration) -> Result<(), Failure> {
        let State::Opening(told) = &self.state else { return Ok(()) };
        let Ok(opened) = told.recv_timeout(patience) else { return Ok(()) };
        let mut connection = Box::new(opened?);
        for (&ticket, routed) in &self.requests {
            connection.send_as(routed.is_asking, ticket, routed.request.clone(), routed.deadline);
        }
        self.state = State::Open(connection);
        Ok(())
    }
}
