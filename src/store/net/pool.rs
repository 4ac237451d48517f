//! A bounded set of connections to one server.

use std::collections::VecDeque;
use std::sync::Mutex;
use std::sync::mpsc::{self, SyncSender};
use std::time::Duration;

use crate::rules::Instant;
use crate::runtime::{PerProcess, lock};
use crate::store::{Failure, FailureKind};

const MOST_CONNECTIONS: usize = 8;
/// After this long, a connection is checked before use. No server restarts faster.
const CHECK_AFTER: Duration = Duration::from_millis(2);
/// After this long, a firewall may have forgotten it without a word.
pub const SUSPECT_AFTER: Duration = Duration::from_secs(1);
/// After this long, connecting again is cheaper than finding out.
pub const DROP_AFTER: Duration = Duration::from_secs(60);

/// Dropping one must send nothing, since a forked child drops those that it inherits.
pub trait Connection: Send {
    /// False if the server has hung up or sent something unasked. It must not block.
    fn is_quiet(&mut self) -> bool;
}

pub struct Pool<C>(PerProcess<Mutex<State<C>>>);

struct State<C> {
    /// The most recently used is last.
    idle: Vec<Idle<C>>,
    in_use: usize,
    /// Served in order, so that no thread starves.
    waiting: VecDeque<SyncSender<Option<Idle<C>>>>,
}

struct Idle<C> {
    connection: C,
    since: Instant,
}

impl<C: Connection> Pool<C> {
    pub fn new() -> Self {
        Self(PerProcess::new())
    }

    /// Runs `work` on a kept connection, or on one from `connect`. `work` must keep to the
    /// deadline that it is given, and fail only if the connection is no longer fit for use.
    pub fn with<T>(
        &self,
        deadline: Instant,
        connect: impl FnOnce() -> Result<C, Failure>,
        work: impl FnOnce(&mut C, Instant) -> Result<T, Failure>,
    ) -> Result<T, Failure> {
        let mut slot = self.reserve(deadline)?;
        let now = Instant::now();
        let kept = slot.idle.take().and_then(|Idle { mut connection, since }| {
            let age = since.until(now);
            let is_fit = age < CHECK_AFTER || (age < DROP_AFTER && connection.is_quiet());
            is_fit.then_some((connection, age >= SUSPECT_AFTER))
        });
        let (mut connection, is_suspect) = match kept {
            Some(kept) => kept,
            // Nothing was asked yet, whatever happened to the login.
            None => (connect().map_err(|f| Failure { may_have_landed: false, ..f })?, false),
        };
        // Silence on a suspect connection must leave time to try a new one.
        let deadline = if is_suspect { now + now.until(deadline) / 2 } else { deadline };
        match work(&mut connection, deadline) {
            Ok(value) => {
                slot.idle = Some(Idle { connection, since: Instant::now() });
                Ok(value)
            }
            Err(mut failure) => {
                // Its fellows have probably met the same fate.
                self.disconnect();
                if is_suspect && failure.kind == FailureKind::TimedOut {
                    failure.kind = FailureKind::Dropped;
                }
                Err(failure)
            }
        }
    }

    pub fn disconnect(&self) {
        lock(self.state()).idle.clear();
    }

    fn reserve(&self, deadline: Instant) -> Result<Slot<'_, C>, Failure> {
        let pool = self.state();
        let mut state = lock(pool);
        if state.in_use < MOST_CONNECTIONS {
            state.in_use += 1;
            return Ok(Slot { pool, idle: state.idle.pop() });
        }
        let (sender, turn) = mpsc::sync_channel(1);
        state.waiting.push_back(sender);
        drop(state);
        let handed = turn.recv_timeout(Instant::now().until(deadline)).or_else(|_| {
            // Under the mutex, nobody can hand over a slot between the last look and leaving.
            let _state = lock(pool);
            let handed = turn.try_recv();
            drop(turn);
            handed
        });
        handed.map(|idle| Slot { pool, idle }).map_err(|_| Failure::timed_out())
    }

    fn state(&self) -> &Mutex<State<C>> {
        self.0.get(|inherited| {
            // Closes the child's copies of the parent's sockets, unless the fork caught them locked.
            if let Some(Ok(mut inherited)) = inherited.map(Mutex::try_lock) {
                inherited.idle.clear();
            }
            Mutex::new(State { idle: Vec::new(), in_use: 0, waiting: VecDeque::new() })
        })
    }
}

/// The right to one connection. Dropping it passes that on.
struct Slot<'a, C> {
    pool: &'a Mutex<State<C>>,
    idle: Option<Idle<C>>,
}

impl<C> Drop for Slot<'_, C> {
    fn drop(&mut self) {
        let mut state = lock(self.pool);
        let mut idle = self.idle.take();
        while let Some(waiter) = state.waiting.pop_front() {
            match waiter.send(idle) {
                Ok(()) => return,
                Err(mpsc::SendError(returned)) => idle = returned,
            }
        }
        state.in_use -= 1;
        state.idle.extend(idle);
    }
}
