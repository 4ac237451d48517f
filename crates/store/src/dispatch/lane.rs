//! One client's way to one server: who gets a connection, and when another is opened.

use std::mem;
use std::sync::{Arc, Mutex, MutexGuard, Weak};
use std::task::{Wake, Waker};
use std::time::Duration;

use tslock_rules::Instant;
use tslock_runtime::{Host, ThreadPool, Timer, lock};

use super::pipeline::Pipeline;
use super::queue::{Priority, Queue};
use crate::api::{Capabilities, Failure, FailureKind, Store};

/// Longer than the default lease's renewal interval.
const LONGEST_IDLE: Duration = Duration::from_secs(20);
/// How long a server that has refused one connection of several is asked for no further one.
const REFUSAL_PAUSE: Duration = Duration::from_secs(1);
/// For each server, among all of a process's clients.
const MOST_THREADS: usize = 32;

pub struct Lane {
    pub label: String,
    pub host: Arc<dyn Host>,
    pub threads: Arc<ThreadPool>,
    pub has_slow_writes: bool,
    store: Arc<dyn Store>,
    server: usize,
    state: Mutex<State>,
}

#[derive(Default)]
pub struct State {
    pub queue: Queue,
    /// Workers that have yet to take their first request.
    pub starting: usize,
    /// Workers that will come back for more.
    pub responsive: usize,
    /// A running average of the time from sending to the answer.
    pub latency: Duration,
    pub last_answer: Option<Instant>,
    /// Connections that are lent to a caller or a worker, or that one is opening.
    in_use: usize,
    opening: usize,
    /// How many of them have requests of each priority as their least urgent.
    serving: [usize; 4],
    /// The most recently used is last.
    #[expect(clippy::vec_box, reason = "each call moves one out and back")]
    idle: Vec<Box<Pipeline>>,
    idle_timer: Option<Timer>,
    most_connections: usize,
    /// How many connections such a server left us, and until when that is the limit.
    allowance: (usize, Instant),
}

impl State {
    fn limit(&self, now: Instant) -> usize {
        let (allowed, until) = self.allowance;
        if now < until { allowed } else { self.most_connections }
    }

    pub fn can_lend(&self, now: Instant) -> bool {
        self.in_use < self.limit(now)
    }

    pub fn is_connecting(&self) -> bool {
        self.opening > 0 && self.opening == self.in_use
    }

    /// Whether one more connection may be given to requests of this priority. One is kept for
    /// renewals and releases, and slow keys get at most half.
    pub fn may_serve(&self, priority: Priority, now: Instant) -> bool {
        let (limit, slow) = (self.limit(now), self.serving[Priority::SlowKey as usize]);
        let has_spare = slow + self.serving[Priority::Ordinary as usize] < (limit - 1).max(1);
        match priority {
            Priority::Renewal | Priority::Release => true,
            Priority::SlowKey => has_spare && slow < (limit / 2).max(1),
            Priority::Ordinary => has_spare,
        }
    }

    /// Notes what a connection is now serving. `role` is its own note of that.
    pub fn assign(&mut self, role: &mut Option<Priority>, new: Option<Priority>) {
        if let Some(old) = mem::replace(role, new) {
            self.serving[old as usize] -= 1;
        }
        if let Some(new) = new {
            self.serving[new as usize] += 1;
        }
    }

    /// Takes the right to a connection, with an idle one if there is one.
    pub fn lend(&mut self) -> Option<Box<Pipeline>> {
        self.in_use += 1;
        self.idle.pop()
    }

    pub fn note_answer(&mut self, latency: Duration, now: Instant) {
        (self.latency, self.last_answer) = ((self.latency * 7 + latency) / 8, Some(now));
    }
}

impl Lane {
    pub fn new(store: Arc<dyn Store>, server: usize, label: String, host: Arc<dyn Host>) -> Self {
        let Capabilities { connections, has_slow_writes, .. } = store.capabilities();
        let state = Mutex::new(State { most_connections: connections.max(1), ..State::default() });
        let threads = ThreadPool::named(&label, MOST_THREADS);
        Self { label, host, threads, has_slow_writes, store, server, state }
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }

    /// What `lend` gave if it still works, or else a new connection. It gives `None` if that
    /// can't be had, and the request should wait for another of this client's connections.
    pub fn open(
        &self,
        idle: Option<Box<Pipeline>>,
        now: Instant,
        by: Instant,
    ) -> Result<Option<Box<Pipeline>>, Failure> {
        if let Some(mut idle) = idle
            && idle.is_alive(now)
        {
            return Ok(Some(idle));
        }
        self.state().opening += 1;
        let connected = self.store.connect(self.server, by);
        let (mut state, now) = (self.state(), self.host.now());
        state.opening -= 1;
        let others = state.in_use - 1 + state.idle.len();
        // One that is still being opened is likely to meet the same silence, or the same denial.
        let is_hopeful = |failure: &Failure| match failure.kind {
            FailureKind::TimedOut | FailureKind::Denied => others > state.opening,
            _ => others > 0,
        };
        match connected {
            Ok(connection) => Ok(Some(Pipeline::new(connection, self.has_slow_writes, now).into())),
            Err(failure) if is_hopeful(&failure) => {
                state.allowance = (others, now + REFUSAL_PAUSE);
                Ok(None)
            }
            // Nothing was asked yet, whatever happened to the login.
            Err(failure) => Err(Failure { may_have_landed: false, ..failure }),
        }
    }

    /// Ends what `lend` began.
    pub fn give_back(self: &Arc<Self>, state: &mut State, pipeline: Option<Box<Pipeline>>) {
        state.in_use -= 1;
        match pipeline {
            Some(mut pipeline) if pipeline.is_empty() && !pipeline.is_retiring => {
                pipeline.rest();
                state.idle.push(pipeline);
                self.watch_idle(state);
            }
            // The idle ones have probably met the same fate.
            Some(_) => state.idle.clear(),
            None => {}
        }
    }

    pub fn close_idle(&self) {
        self.state().idle.clear();
    }

    fn watch_idle(self: &Arc<Self>, state: &mut State) {
        if let (None, Some(oldest)) = (state.idle_timer, state.idle.first()) {
            let waker = Waker::from(Arc::new(IdleTimeout(Arc::downgrade(self))));
            let due = oldest.last_heard + LONGEST_IDLE;
            state.idle_timer = Some(self.host.scheduler().wake_at(due, waker));
        }
    }
}

impl Drop for Lane {
    fn drop(&mut self) {
        let timer = self.state().idle_timer;
        timer.into_iter().for_each(|timer| self.host.scheduler().cancel(timer));
    }
}

struct IdleTimeout(Weak<Lane>);

impl Wake for IdleTimeout {
    fn wake(self: Arc<Self>) {
        let Some(lane) = self.0.upgrade() else { return };
        let (mut state, now) = (lane.state(), lane.host.now());
        state.idle.retain(|idle| now < idle.last_heard + LONGEST_IDLE);
        state.idle_timer = None;
        lane.watch_idle(&mut state);
    }
}
