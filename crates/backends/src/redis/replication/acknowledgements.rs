//! Holds back the answers to one connection's writes until they count.
//!
//! A check follows each batch of writes in the same round trip: a `WAIT` for the replicas, and a
//! census of them. A server that has none gets only the census, and only once a second.

use std::collections::VecDeque;
use std::mem;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::sync::mpsc::RecvTimeoutError;
use std::time::Duration;

use tslock_rules::Instant;
use tslock_store::api::{Answer, Failure, FailureKind, Key, Op, Reply, Request, Taken, Ticket};

use super::census::{self, Census};
use super::quorum::{Failover, Shortfall, Verdict};
use crate::redis::refusal::{self, Redirect};
use crate::redis::resp::Value;
use crate::redis::settings::Settings;

const CENSUS_INTERVAL: Duration = Duration::from_secs(1);
/// How long a replica gets, unless the URL says that it is needed.
const REPLICA_TIME: Duration = Duration::from_millis(500);
/// The longest that writes go on without one that has missed that.
const RESPITE: Duration = Duration::from_secs(4);

pub struct Acknowledgements {
    settings: Arc<Settings>,
    /// With none, nobody can be asked, and writes go on with the replicas that answer.
    pub failover: Option<Failover>,
    census: Census,
    /// `None` once the server has refused one.
    next_census: Option<Instant>,
    owed: Option<Owed>,
    is_checking: bool,
    fell_silent_at: Option<Instant>,
    respite: Respite,
    /// An answer goes through these in turn, and may skip those that need the quorum.
    unchecked: Vec<Held>,
    doubtful: (Vec<Held>, Shortfall),
    confirming: Option<(Vec<Held>, Verdict)>,
    settled: VecDeque<(Ticket, Answer)>,
}

/// After a replica has missed a write, no more than `most` are waited for until it catches up.
#[derive(Default)]
struct Respite {
    most: u32,
    missed_offset: u64,
    until: Instant,
}

/// The writes that no check follows yet.
#[derive(Clone)]
struct Owed {
    /// One of theirs, by which a proxy can route the census.
    key: Arc<Key>,
    deadline: Instant,
    /// What `replicas=` demands of them.
    minimum: u32,
}

/// A check that is in flight.
pub struct Check {
    writes: Owed,
    /// With 0 there is no `WAIT`.
    pub awaited: u32,
    pub has_census: bool,
}

struct Held {
    ticket: Ticket,
    answer: Answer,
    may_have_landed: bool,
    minimum: u32,
}

impl Acknowledgements {
    pub fn new(settings: &Arc<Settings>) -> Self {
        Self {
            settings: settings.clone(),
            failover: None,
            census: Census::default(),
            next_census: Some(Instant::default()),
            owed: None,
            is_checking: false,
            fell_silent_at: None,
            respite: Default::default(),
            unchecked: Vec::new(),
            doubtful: Default::default(),
            confirming: None,
            settled: VecDeque::new(),
        }
    }

    /// Whether there is a replica that writes must reckon with.
    pub fn is_replicated(&self) -> bool {
        self.settings.replicas.map_or(self.candidates() > 0, |minimum| minimum > 0)
    }

    fn candidates(&self) -> u32 {
        self.failover.as_ref().map_or(0, |it| it.candidates).max(self.census.connected)
    }

    fn covers(&self, op: &Op) -> bool {
        let is_off = self.settings.replicas == Some(0) || self.is_giving_up();
        match op {
            Op::Take { .. } | Op::Extend { .. } | Op::Replace { .. } | Op::Release { .. } => {
                !is_off
            }
            // It is never sent twice, so it must not be what finds out that a proxy takes no `WAIT`.
            Op::Clear => !is_off && self.failover.is_some(),
            _ => false,
        }
    }

    fn is_giving_up(&self) -> bool {
        self.may_do_without() && self.settings.refuses_wait.load(Ordering::Relaxed)
    }

    fn may_do_without(&self) -> bool {
        self.failover.is_none() && self.settings.replicas.is_none()
    }

    /// A lock can be given back while too few replicas are up for another to be taken.
    fn minimum(&self, op: &Op) -> u32 {
        let gives_back = matches!(op, Op::Release { .. } | Op::Clear);
        self.settings.replicas.filter(|_| !gives_back).unwrap_or(0)
    }

    fn worth_awaiting(&self, minimum: u32, now: Instant) -> u32 {
        let Respite { most, until, .. } = self.respite;
        self.census.responsive.min(if now < until { most } else { u32::MAX }).max(minimum)
    }

    pub fn note_sent(&mut self, request: &Request, deadline: Instant) {
        let is_due = |due| due <= tslock_runtime::now();
        if self.covers(&request.op)
            && (self.is_replicated() || self.is_checking || self.next_census.is_some_and(is_due))
        {
            self.owe(Owed {
                key: request.key.clone(),
                deadline,
                minimum: self.minimum(&request.op),
            });
        }
    }

    fn owe(&mut self, writes: Owed) {
        let (deadline, minimum) = (writes.deadline, writes.minimum);
        let owed = self.owed.get_or_insert(writes);
        (owed.deadline, owed.minimum) = (owed.deadline.min(deadline), owed.minimum.max(minimum));
    }

    /// Passes the check that is owed to `send`. Only one is in flight at a time, since each `WAIT`
    /// holds up all that comes after it.
    pub fn start_check(&mut self, mut send: impl FnMut(&[&str])) -> Option<Check> {
        let writes = self.owed.take_if(|_| !self.is_checking)?;
        let now = tslock_runtime::now();
        let awaited = self.worth_awaiting(writes.minimum, now);
        if awaited > 0 {
            // Half, which leaves time to hear of a shortfall.
            let time =
                if writes.minimum > 0 { now.until(writes.deadline) / 2 } else { REPLICA_TIME };
            send(&["WAIT", &awaited.to_string(), &time.as_millis().max(1).to_string()]);
        }
        let has_census = self.next_census.is_some() || awaited == 0;
        match &self.failover {
            _ if !has_census => {}
            Some(_) => send(&["EVAL", census::SCRIPT, "0"]),
            None => send(&["EVAL", census::SCRIPT, "1", &writes.key.text]),
        }
        self.is_checking = true;
        Some(Check { writes, awaited, has_census })
    }

    /// Gives the answer back if it needs no check.
    pub fn hold(&mut self, ticket: Ticket, op: &Op, answer: Answer) -> Option<(Ticket, Answer)> {
        let may_have_landed = match (op, &answer) {
            _ if !self.covers(op) || !(self.is_checking || self.owed.is_some()) => None,
            (_, Err(_)) => None,
            // In these two, an earlier try may have landed, and the engine will take it for its own.
            (_, Ok(Reply::Take(Taken::Held(it)))) => Some(it.token == op.owner()),
            (Op::Replace { .. }, _) => Some(true),
            (_, Ok(reply)) => Some(reply.has_written()),
        };
        let Some(may_have_landed) = may_have_landed else { return Some((ticket, answer)) };
        let minimum = if may_have_landed { self.minimum(op) } else { 0 };
        self.unchecked.push(Held { ticket, answer, may_have_landed, minimum });
        None
    }

    pub fn end_check(&mut self, check: &Check, wait: Option<Value>, census: Option<Value>) {
        let now = tslock_runtime::now();
        self.is_checking = false;
        census.inspect(|reply| self.note_census(reply, now));
        if self.has_found_a_cluster() {
            return self.settle_unchecked(Some(&Redirect::to_any_node()));
        }
        let acknowledged = match wait {
            None => 0,
            Some(Value::Integer(count)) => {
                self.settings.has_answered_wait.store(true, Ordering::Relaxed);
                count.try_into().unwrap_or(0)
            }
            Some(_) if self.note_refused_wait() => return self.settle_unchecked(None),
            Some(other) => return self.settle_unchecked(Some(&refusal::of_wait(&other))),
        };
        if !self.is_replicated() {
            self.owed = None;
            return self.settle_unchecked(None);
        }
        let expected = self.worth_awaiting(0, now);
        if acknowledged < expected && check.awaited < expected {
            return self.owe(check.writes.clone());
        }
        let lacking = self.unchecked.extract_if(.., |held| held.minimum > acknowledged);
        self.settled.extend(lacking.map(|held| {
            let failure = refusal::too_few_replicas(held.minimum);
            held.settle(Some(&failure))
        }));
        self.judge(acknowledged, acknowledged < expected, now);
    }

    fn note_census(&mut self, reply: &Value, now: Instant) {
        let is_refusal = |words: &str| refusal::of_command(words, "").kind == FailureKind::Denied;
        match (Census::parse(reply), reply) {
            (Some(census), _) => {
                (self.census, self.next_census) = (census, Some(now + CENSUS_INTERVAL));
                if census.slowest >= Some(self.respite.missed_offset) {
                    self.respite = Respite::default();
                }
                let candidates = self.candidates();
                self.failover.iter_mut().for_each(|failover| failover.candidates = candidates);
                return;
            }
            (None, Value::Error(words)) if !is_refusal(words) => {}
            (None, _) => self.next_census = None,
        }
        self.census = Census::assuming(self.candidates());
    }

    /// A plain URL can lead to a cluster's node, and meet no redirect there.
    fn has_found_a_cluster(&self) -> bool {
        let Census { is_cluster, connected, .. } = self.census;
        let has =
            is_cluster && connected > 0 && self.failover.is_none() && !self.settings.is_proxy();
        if has {
            self.settings.is_cluster.store(true, Ordering::Relaxed);
        }
        has
    }

    /// For a `WAIT` that got an error, or ended its connection. True if writes go on without it.
    pub fn note_refused_wait(&self) -> bool {
        let is_first = !self.settings.has_answered_wait.load(Ordering::Relaxed);
        self.settings.refuses_wait.store(is_first, Ordering::Relaxed);
        self.is_giving_up()
    }

    fn judge(&mut self, acknowledged: u32, has_just_missed: bool, now: Instant) {
        self.fell_silent_at = has_just_missed.then(|| self.fell_silent_at.unwrap_or(now));
        if acknowledged >= self.candidates() {
            return self.settle_unchecked(None);
        }
        if has_just_missed {
            // Where there is a quorum, it begins with their word.
            let until = if self.failover.is_none() { now + RESPITE } else { now };
            self.respite =
                Respite { most: acknowledged, missed_offset: self.census.written, until };
        }
        if self.failover.is_none() {
            return self.settle_unchecked(None);
        }
        let (doubtful, shortfall) = &mut self.doubtful;
        doubtful.append(&mut self.unchecked);
        shortfall.has_silent_replica |= acknowledged < self.census.synced;
        shortfall.fell_silent_at = shortfall.fell_silent_at.max(self.fell_silent_at);
    }

    fn settle_unchecked(&mut self, failure: Option<&Failure>) {
        self.settled.extend(self.unchecked.drain(..).map(|held| held.settle(failure)));
    }

    /// Waits this long for the quorum's word. False if none is awaited.
    pub fn await_quorum(&mut self, patience: Duration) -> bool {
        let Some(failover) = &mut self.failover else { return false };
        if self.confirming.is_none() && !self.doubtful.0.is_empty() {
            let (doubtful, shortfall) = mem::take(&mut self.doubtful);
            self.confirming = Some((doubtful, failover.ask(shortfall)));
        }
        let Some((_, verdict)) = &self.confirming else { return false };
        let verdict = match verdict.recv_timeout(patience) {
            Err(RecvTimeoutError::Timeout) => return true,
            Err(_) => Err(Failure::new("can't be confirmed as the primary with no thread")),
            Ok(verdict) => verdict,
        };
        if let Ok(candidates) = verdict {
            failover.candidates = candidates;
            if self.fell_silent_at.take().is_some() {
                self.respite.until = tslock_runtime::now() + RESPITE;
            }
        }
        let confirmed = self.confirming.take().into_iter().flat_map(|(held, _)| held);
        self.settled.extend(confirmed.map(|held| held.settle(verdict.as_ref().err())));
        true
    }

    pub fn has_answers(&self) -> bool {
        !self.settled.is_empty()
    }

    pub fn next_answer(&mut self) -> Option<(Ticket, Answer)> {
        self.settled.pop_front()
    }
}

impl Held {
    /// A deposed primary's refusals are as worthless as its grants.
    fn settle(self, failure: Option<&Failure>) -> (Ticket, Answer) {
        let Self { ticket, answer, may_have_landed, .. } = self;
        (ticket, failure.map_or(answer, |it| Err(Failure { may_have_landed, ..it.clone() })))
    }
}
