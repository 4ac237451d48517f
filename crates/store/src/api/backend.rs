//! What a backend implements. It speaks its protocol and decides nothing: queueing, pooling,
//! deadlines and retries are done for it.

use tslock_rules::Instant;
use tslock_rules::Result;

use super::failure::Failure;
use super::key::{Key, Kind};
use super::reply::Answer;
use super::request::{Op, Request};

/// A store is made with no I/O, is called from many threads at once, and goes on being used in a
/// forked child.
pub trait Store: Send + Sync {
    /// What messages call each server, such as `memcached at cache:11211`. Never a password.
    fn servers(&self) -> Vec<String>;

    fn capabilities(&self) -> Capabilities;

    /// Where something is kept. `namespace` is the env, with a suffix for each kind but `Lock`. An
    /// error is a name that this store can't take.
    fn key(&self, kind: Kind, namespace: &str, name: &str) -> Result<Key>;

    /// Connects and logs in, by `deadline`.
    fn connect(&self, server: usize, deadline: Instant) -> Result<Box<dyn Connection>, Failure>;

    /// Listens, on a connection of its own, for what `Op::Notify` sends to `key`.
    fn subscribe(&self, _key: &Key, _deadline: Instant) -> Result<Box<dyn Subscription>, Failure> {
        Err(Failure::new("has no notifications"))
    }

    /// What could make this server forget a lock, as far as it will say. A failure is that no
    /// check could be made.
    fn risks(&self, server: usize, deadline: Instant) -> Result<Vec<Risk>, Failure>;

    /// Facts for `doctor` to show that are no risk, such as the table that is in use.
    fn details(&self, _server: usize, _deadline: Instant) -> Vec<String> {
        Vec::new()
    }

    /// Creates what the store needs, where that is missing, and says in a line each what it found
    /// or made.
    fn init(&self, _deadline: Instant) -> Result<Vec<String>, Failure> {
        Ok(Vec::new())
    }

    /// The statements and grants with which an administrator does what `init` does.
    fn init_script(&self) -> Option<String> {
        None
    }

    /// The likely cause of a timeout.
    fn silence_hint(&self, _server: usize) -> Option<&'static str> {
        None
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Capabilities {
    /// The most connections that one client keeps to each server.
    pub connections: usize,
    /// Whether a write can hold its connection up, as behind a row lock or a slow disk. Writes are
    /// then spread over the connections, where otherwise they share one.
    pub has_slow_writes: bool,
    /// Whether it does `Op::List`.
    pub lists: bool,
    /// Whether what has run out stays until `Op::Prune`.
    pub needs_pruning: bool,
    /// Whether it does `Op::Notify` and `subscribe`.
    pub notifies: bool,
}

impl Default for Capabilities {
    fn default() -> Self {
        Self {
            connections: 8,
            has_slow_writes: false,
            lists: false,
            needs_pruning: false,
            notifies: false,
        }
    }
}

/// Tells the requests on one connection apart.
pub type Ticket = u64;

/// A connection that may have several requests in flight. Dropping it must not block.
pub trait Connection: Send {
    /// Whether `op` can join the `in_flight` requests, of which there is at least one.
    fn has_room(&self, op: &Op, in_flight: usize) -> bool;

    /// Queues a request, whose caller gives up at `deadline`. It does no I/O.
    fn send(&mut self, ticket: Ticket, request: Request, deadline: Instant);

    /// Gives the next answer, in any order, having sent what is queued if it has to wait for one.
    /// It gives `None` if no answer begins to arrive within a few milliseconds, so that more
    /// requests can join, and it never blocks past `deadline`.
    ///
    /// An error ends the connection, and fails every request in flight. An answer that is a
    /// `Dropped` failure ends it too, once the others are in.
    fn receive(&mut self, deadline: Instant) -> Result<Option<(Ticket, Answer)>, Failure>;

    /// Asked after a pause: false if the server has hung up or sent something unasked. It must not
    /// block.
    fn is_alive(&mut self) -> bool;

    /// While this is set, `receive` never waits: it gives `None` until a whole answer has arrived.
    /// False if the connection can't do that, which only makes an event loop's calls slower.
    fn set_nonblocking(&mut self, _is_nonblocking: bool) -> bool {
        false
    }
}

pub trait Subscription: Send {
    /// The next message, or `None` at `deadline`. An error ends the subscription.
    fn next(&mut self, deadline: Instant) -> Result<Option<String>, Failure>;
}

/// Something about a server that could cost a lock.
#[derive(Clone, Debug)]
pub struct Risk {
    /// A stable name for scripts, such as `evictions`.
    pub code: &'static str,
    /// What is wrong, and what it could do to a lock.
    pub problem: String,
    /// What to do about it.
    pub remedy: &'static str,
}

impl Risk {
    pub fn new(code: &'static str, problem: impl Into<String>, remedy: &'static str) -> Self {
        Self { code, problem: problem.into(), remedy }
    }

    /// A check that could not be made, which must never pass for one that found nothing.
    pub fn unchecked(what: &str, failure: &Failure) -> Self {
        let problem = format!("could not check {what}: the server {}", failure.message);
        Self::new("unchecked", problem, "check it by hand, or run doctor as a user who may")
    }

    /// What one check of `what` comes to.
    pub fn checked(what: &str, found: Result<Option<Self>, Failure>) -> Option<Self> {
        found.unwrap_or_else(|failure| Some(Self::unchecked(what, &failure)))
    }

    pub fn is_unchecked(&self) -> bool {
        self.code == "unchecked"
    }
}
