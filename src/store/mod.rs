//! Where locks live. A store speaks its protocol and decides no policy: retries, lost replies and
//! deadlines are the engine's.

mod address;
#[cfg(any(feature = "memcached", feature = "couchbase"))]
mod cas;
#[cfg(feature = "couchbase")]
mod couchbase;
mod failure;
mod file;
#[cfg(feature = "memcached")]
mod memcached;
mod memory;
#[cfg(feature = "_net")]
mod net;
mod open;
#[cfg(feature = "postgres")]
mod postgres;
mod record;
#[cfg(feature = "redis")]
mod redis;

use std::sync::Arc;
use std::time::Duration;

use uuid::Uuid;

pub use failure::{Failure, FailureKind};
#[cfg(feature = "memcache-client")]
pub use memcached::borrow_memcache;
#[cfg(all(any(test, fuzzing), feature = "memcached"))]
pub use memcached::read_replies as read_memcached_replies;
pub use open::{DEFAULT_STORE_LOG_TARGET, Opened, open, open_local_with_warning};
pub use record::{Entry, Key, Record};
#[cfg(all(test, feature = "memcached"))]
pub use {cas::seconds_to_keep, memory::Table, record::shorten};

use crate::Result;
use crate::rules::Instant;
use crate::runtime::Queued;

/// A store is made with no I/O, is called from many threads at once, and goes on being used in a
/// forked child.
pub trait Store: Send + Sync {
    /// What messages call each server, such as `memcached at cache:11211`. Never a password.
    fn servers(&self) -> Vec<String>;

    /// Where a lock is kept. An error is a name that this store can't take.
    fn key(&self, env: &str, name: &str) -> Result<Key>;

    /// Carries out a request atomically, trying once, and returns by `deadline`.
    fn call(&self, request: &Request, deadline: Instant) -> Answer;

    /// The same for requests to one server, with an answer for each. A store that can pipeline
    /// them should.
    fn call_all(&self, requests: &[Request], deadline: Instant) -> Vec<Answer> {
        requests.iter().map(|request| self.call(request, deadline)).collect()
    }

    /// Answers a lane's batch, whose next waits until this returns.
    fn answer_all(&self, batch: Vec<Queued>) {
        let Some(deadline) = batch.iter().map(|call| call.deadline).max() else { return };
        let (requests, callers): (Vec<_>, Vec<_>) =
            batch.into_iter().map(|call| (call.request, call.answer)).unzip();
        for (caller, answer) in callers.into_iter().zip(self.call_all(&requests, deadline)) {
            // A caller that has left cleans up after itself.
            let _ = caller.send(answer);
        }
    }

    /// What could make this server forget a lock, as far as it will say.
    fn risks(&self, server: usize, deadline: Instant) -> Vec<Risk>;

    /// The likely cause of a timeout.
    fn silence_hint(&self, _server: usize) -> Option<&'static str> {
        None
    }

    /// Closes idle connections. A later call opens one again.
    fn disconnect(&self) {}
}

/// The five things that a store does. A `ttl` is the least time that it must keep the lock, so it
/// rounds up.
#[derive(Clone, Debug)]
pub enum Op {
    /// Stores `record` if the lock is free: `Done`, or `Held` by whatever is there.
    Take { record: Record, ttl: Duration },
    /// Stores `record` in place of the one with `token`, if that has not run out: `Done` or
    /// `Missing`.
    Extend { token: Uuid, record: Record, ttl: Duration },
    /// If `record` is there and has not run out, removes it, or with a `keep` above zero leaves it
    /// for that long: `Done` or `Missing`.
    Release { record: Record, keep: Duration },
    /// `Held` or `Missing`.
    Inspect,
    /// Frees the lock, whatever is there: `Done` if it was held, or `Missing`.
    ForceRelease,
}

#[derive(Clone, Debug)]
pub struct Request {
    pub key: Arc<Key>,
    pub op: Op,
    /// From the last write to this lock.
    pub receipt: Option<Receipt>,
}

impl Request {
    pub fn new(key: &Arc<Key>, op: Op) -> Self {
        Self { key: key.clone(), op, receipt: None }
    }
}

#[derive(Clone, Debug)]
pub enum Reply {
    Done(Option<Receipt>),
    Held(Entry),
    Missing,
}

pub type Answer = Result<Reply, Failure>;

/// What a store with compare-and-swap learnt from a write. It may spare the next one a read.
#[derive(Clone, Copy, Debug)]
pub struct Receipt {
    pub version: u64,
    pub connection: u64,
    pub at: Instant,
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
    pub(crate) fn new(
        code: &'static str,
        problem: impl Into<String>,
        remedy: &'static str,
    ) -> Self {
        Self { code, problem: problem.into(), remedy }
    }
}
