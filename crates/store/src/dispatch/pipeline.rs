//! One connection and the requests in flight on it.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use tslock_rules::Instant;
use tslock_runtime::Host;

use super::call::{Call, Outcome};
use super::spin::Spin;
use crate::api::{Answer, Connection, Failure, FailureKind, Key, Op, Request, Ticket};

/// After this long unused, a connection is checked before use. No server restarts faster.
const CHECK_AFTER: Duration = Duration::from_millis(2);
/// After this long, a firewall may have forgotten it without a word.
const SUSPECT_AFTER: Duration = Duration::from_secs(1);
const RESTING_CAPACITY: usize = 64;

pub struct Pipeline {
    connection: Box<dyn Connection>,
    has_slow_writes: bool,
    /// In the order of their tickets.
    in_flight: VecDeque<InFlight>,
    tickets: Ticket,
    writes: usize,
    /// When the last of the callers gives up.
    deadline: Instant,
    /// When it last answered, or was opened.
    pub last_heard: Instant,
    /// After a long silence, when it must have answered, to leave time to try a new one.
    proof_due: Option<Instant>,
    /// Whether an answer has called for a new connection.
    pub is_retiring: bool,
    pub spin: Spin,
    /// The answer that `exchange` is waiting for.
    own_answer: Option<Answer>,
}

struct InFlight {
    ticket: Ticket,
    key: Arc<Key>,
    is_write: bool,
    sent_at: Instant,
    deadline: Instant,
    /// `None` if its caller is the one who receives.
    outcome: Option<Arc<Outcome>>,
}

pub enum Received {
    /// An answer, which took this long.
    Answer(Duration),
    Nothing,
    /// The connection is of no more use, and its callers have been told.
    Broken,
}

impl Pipeline {
    pub fn new(connection: Box<dyn Connection>, has_slow_writes: bool, now: Instant) -> Self {
        Self {
            connection,
            has_slow_writes,
            in_flight: VecDeque::new(),
            tickets: 0,
            writes: 0,
            deadline: now,
            last_heard: now,
            proof_due: None,
            is_retiring: false,
            spin: Spin::default(),
            own_answer: None,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.in_flight.is_empty()
    }

    pub fn has_writes(&self) -> bool {
        self.writes > 0
    }

    pub fn has_room(&self, op: &Op) -> bool {
        !self.is_retiring && (self.is_empty() || self.connection.has_room(op, self.in_flight.len()))
    }

    /// Whether the oldest request's caller has given up on it.
    pub fn is_stalled(&self, now: Instant) -> bool {
        self.in_flight.front().is_some_and(|oldest| oldest.deadline <= now)
    }

    /// Whether an idle connection is worth trying.
    pub fn is_alive(&mut self, now: Instant) -> bool {
        self.last_heard.until(now) < CHECK_AFTER || self.connection.is_alive()
    }

    /// Since when it has owed an answer and given none.
    pub fn silent_since(&self) -> Instant {
        self.in_flight.front().map_or(self.last_heard, |it| it.sent_at.max(self.last_heard))
    }

    /// False if the connection can't do that.
    pub fn set_nonblocking(&mut self, is_nonblocking: bool) -> bool {
        self.connection.set_nonblocking(is_nonblocking)
    }

    /// Readies it to be idle, and then for any user.
    pub fn rest(&mut self) {
        self.set_nonblocking(false);
        self.in_flight.shrink_to(RESTING_CAPACITY);
    }

    pub fn send(&mut self, Call { request, deadline, outcome, .. }: Call, now: Instant) {
        if outcome.mark_sent(now) {
            self.push(request, deadline, Some(outcome), now);
        }
    }

    /// Sends a request on an idle connection, and waits for its answer.
    pub fn exchange(
        &mut self,
        request: Request,
        deadline: Instant,
        now: Instant,
        host: &dyn Host,
    ) -> (Answer, Received) {
        self.push(request, deadline, None, now);
        loop {
            let received = self.receive(host);
            if let Some(answer) = self.own_answer.take() {
                return (answer, received);
            }
        }
    }

    fn push(
        &mut self,
        request: Request,
        deadline: Instant,
        outcome: Option<Arc<Outcome>>,
        now: Instant,
    ) {
        if self.is_empty() {
            self.deadline = deadline;
            let is_suspect = self.last_heard.until(now) >= SUSPECT_AFTER;
            self.proof_due = is_suspect.then(|| now + now.until(deadline) / 2);
        }
        self.deadline = self.deadline.max(deadline);
        self.tickets += 1;
        let (ticket, key, is_write) = (self.tickets, request.key.clone(), !request.op.is_read());
        self.writes += usize::from(is_write);
        self.in_flight.push_back(InFlight {
            ticket,
            key,
            is_write,
            sent_at: now,
            deadline,
            outcome,
        });
        self.connection.send(ticket, request, deadline);
    }

    /// Waits briefly for an answer, and passes it to its caller.
    pub fn receive(&mut self, host: &dyn Host) -> Received {
        let received = self.connection.receive(self.patience());
        let now = host.now();
        match received {
            Ok(Some((ticket, answer))) => self.deliver(ticket, answer, now),
            Ok(None) if now < self.patience() => Received::Nothing,
            Ok(None) => self.fail(Failure::timed_out().in_doubt()),
            Err(failure) => self.fail(failure),
        }
    }

    /// Until when silence is borne. Behind a slow write, the others do better on a new connection.
    fn patience(&self) -> Instant {
        let oldest = self.in_flight.front().filter(|_| self.has_slow_writes);
        self.proof_due.or(oldest.map(|oldest| oldest.deadline)).unwrap_or(self.deadline)
    }

    fn deliver(&mut self, ticket: Ticket, answer: Answer, now: Instant) -> Received {
        let place = self.in_flight.binary_search_by_key(&ticket, |call| call.ticket);
        let Some(call) = place.ok().and_then(|place| self.in_flight.remove(place)) else {
            return self.fail(Failure::new("answered a request that was not made").in_doubt());
        };
        self.writes -= usize::from(call.is_write);
        (self.last_heard, self.proof_due) = (now, None);
        let kind = answer.as_ref().err().map(|failure| failure.kind);
        self.is_retiring |= kind == Some(FailureKind::Dropped);
        self.note_speed(&call, matches!(kind, Some(FailureKind::Busy | FailureKind::TimedOut)));
        let latency = call.sent_at.until(now);
        self.settle(call, answer);
        self.spin.note_answer(latency);
        Received::Answer(latency)
    }

    fn settle(&mut self, call: InFlight, answer: Answer) {
        match call.outcome {
            Some(outcome) => outcome.settle(answer),
            None => self.own_answer = Some(answer),
        }
    }

    fn note_speed(&self, call: &InFlight, is_slow: bool) {
        if self.has_slow_writes && call.is_write {
            call.key.is_slow.store(is_slow, Ordering::Relaxed);
        }
    }

    fn fail(&mut self, failure: Failure) -> Received {
        let timed_out = failure.kind == FailureKind::TimedOut;
        let patience = self.patience();
        if let Some(oldest) = self.in_flight.front().filter(|_| timed_out) {
            self.note_speed(oldest, true);
        }
        // Damage is one key's alone, and among several there is no telling whose.
        let is_anyones = failure.kind == FailureKind::Damaged && self.in_flight.len() > 1;
        while let Some(call) = self.in_flight.pop_front() {
            let may_retry = is_anyones || (timed_out && call.deadline > patience);
            let kind = if may_retry { FailureKind::Dropped } else { failure.kind };
            self.settle(call, Err(failure.clone().kind(kind)));
        }
        (self.writes, self.is_retiring) = (0, true);
        Received::Broken
    }
}
