//! What a simulated client has for a store: connections whose requests the world carries.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, Weak};

use tslock_backends::memory::Table;
use tslock_rules::Instant;
use tslock_rules::Result;
use tslock_runtime::lock;
use tslock_store::api::{Answer, Capabilities, Connection, Failure, Key, Kind, Op, Request};
use tslock_store::api::{Risk, Store, Ticket};

/// The requests that have been sent, until the world picks them up.
pub type Outbox = Arc<Mutex<Vec<(Request, ReplyTo)>>>;

/// The server's end of a connection.
#[derive(Default)]
pub struct Socket {
    answers: VecDeque<(Ticket, Answer)>,
    /// The server handles one connection's requests in turn, and is on an earlier one until then.
    pub busy_until: Instant,
    pub link: Link,
}

/// Until when a machine's requests, and the replies to them, vanish without a word.
pub type Link = Arc<Mutex<[Instant; 2]>>;

pub struct ReplyTo {
    pub socket: Arc<Mutex<Socket>>,
    ticket: Ticket,
}

impl ReplyTo {
    pub fn send(self, answer: Answer) {
        lock(&self.socket).answers.push_back((self.ticket, answer));
    }
}

pub struct Network {
    pub outbox: Outbox,
    pub link: Link,
    /// Each connection holds a clone of it.
    pub connections: Weak<()>,
    pub capabilities: Capabilities,
    /// How many requests a connection takes.
    pub depth: usize,
}

impl Store for Network {
    fn servers(&self) -> Vec<String> {
        vec!["the simulated store".to_owned()]
    }

    fn capabilities(&self) -> Capabilities {
        self.capabilities
    }

    fn key(&self, kind: Kind, namespace: &str, name: &str) -> Result<Key> {
        Ok(Table::key(kind, namespace, name))
    }

    fn connect(&self, _: usize, _: Instant) -> Result<Box<dyn Connection>, Failure> {
        let socket = Socket { link: self.link.clone(), ..Socket::default() };
        let (outbox, socket) = (self.outbox.clone(), Arc::new(Mutex::new(socket)));
        Ok(Box::new(Client {
            outbox,
            socket,
            depth: self.depth,
            _counted: self.connections.upgrade(),
        }))
    }

    fn risks(&self, _: usize, _: Instant) -> Result<Vec<Risk>, Failure> {
        Ok(Vec::new())
    }
}

struct Client {
    outbox: Outbox,
    socket: Arc<Mutex<Socket>>,
    depth: usize,
    _counted: Option<Arc<()>>,
}

impl Connection for Client {
    fn has_room(&self, _: &Op, in_flight: usize) -> bool {
        in_flight < self.depth
    }

    fn send(&mut self, ticket: Ticket, request: Request, _: Instant) {
        lock(&self.outbox).push((request, ReplyTo { socket: self.socket.clone(), ticket }));
    }

    fn receive(&mut self, _: Instant) -> Result<Option<(Ticket, Answer)>, Failure> {
        Ok(lock(&self.socket).answers.pop_front())
    }

    fn is_alive(&mut self) -> bool {
        true
    }
}
