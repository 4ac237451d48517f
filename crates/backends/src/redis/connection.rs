//! One connection to one Redis server.

use std::collections::VecDeque;
use std::io::{self, BufRead};
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use tslock_rules::Instant;
use tslock_store::api::{Answer, Connection, Failure, FailureKind, LARGEST_SIDE_RECORD};
use tslock_store::api::{Op, Reply, Request, Subscription, Taken, Ticket};
use tslock_store::net::{Buffered, Endpoint, MOST_IN_FLIGHT};
use tslock_store::url::Login;

use super::commands;
use super::refusal::{self, Redirect};
use super::replication::{Acknowledgements, Check, Failover};
use super::resp::{self, Value};
use super::settings::Settings;

const WRONG_PORT: &str = "check that Redis is on this port; if it serves TLS, use rediss://";
const NO_SCAN: &str = "a proxy such as twemproxy hangs up on SCAN, so list through Redis itself";
/// How long a message that has begun to arrive may take.
const MESSAGE_TIME: Duration = Duration::from_secs(2);
pub const BRIEF_WAIT: Duration = Duration::from_millis(2);

pub struct RedisConnection {
    stream: Buffered,
    /// In the order in which their replies will come.
    in_flight: VecDeque<InFlight>,
    acknowledgements: Acknowledgements,
    has_answered: bool,
    /// Whether the server has shown that it will let a lock be extended and released.
    has_rehearsed: bool,
    settings: Arc<Settings>,
    _count: Arc<()>,
}

enum InFlight {
    Request { ticket: Ticket, request: Request, commands: usize, is_asking: bool },
    Check(Check),
}

impl RedisConnection {
    pub fn open(
        endpoint: &Endpoint,
        settings: &Arc<Settings>,
        deadline: Instant,
    ) -> Result<Self, Failure> {
        let mut connection = Self {
            stream: Buffered::new(endpoint.connect(deadline)?),
            in_flight: VecDeque::new(),
            acknowledgements: Acknowledgements::new(settings),
            has_answered: false,
            has_rehearsed: false,
            settings: settings.clone(),
            _count: settings.connections.clone(),
        };
        connection.start(settings.login.as_ref(), settings.database)?;
        Ok(connection)
    }

    pub fn with_failover(mut self, failover: Failover) -> Self {
        self.acknowledgements.failover = Some(failover);
        self
    }

    /// Waits for the login and the choice of database, so that no lock lands in the wrong one.
    fn start(&mut self, login: Option<&Login>, database: u32) -> Result<(), Failure> {
        let reply = match login {
            Some(Login { user, password }) if user.is_empty() => {
                self.ask(&["AUTH", &password.read()?])?
            }
            Some(Login { user, password }) => self.ask(&["AUTH", user, &password.read()?])?,
            None => Value::Status,
        };
        if let Value::Error(words) = reply {
            return Err(refusal::of_login(&words));
        }
        if database != 0
            && let Value::Error(words) = self.ask(&["SELECT", &database.to_string()])?
        {
            return Err(refusal::of_database(&words, database));
        }
        // A server that is full accepts a connection, and says so only then. A client with other
        // connections can make do with those.
        if !self.has_answered && Arc::strong_count(&self.settings.connections) > 2 {
            self.ask(&["PTTL", "job-lock:"])?;
        }
        Ok(())
    }

    /// One command, while no request is in flight. The reply may be the server's refusal.
    pub fn ask(&mut self, words: &[&str]) -> Result<Value, Failure> {
        self.queue(words);
        self.reply()
    }

    pub fn queue(&mut self, words: &[&str]) {
        resp::write(&mut self.stream.outgoing, words);
    }

    pub fn reply(&mut self) -> Result<Value, Failure> {
        self.read(LARGEST_SIDE_RECORD)
    }

    pub fn subscribe(mut self, channel: &str) -> Result<impl Subscription + use<>, Failure> {
        match self.ask(&["SUBSCRIBE", channel])? {
            Value::Error(words) => Err(refusal::of_command(&words, refusal::WAKING_RIGHTS)),
            _ => Ok(Subscriber(self)),
        }
    }

    /// `is_asking` is for a key that a cluster has moved here ahead of its slot.
    pub fn send_as(&mut self, is_asking: bool, ticket: Ticket, request: Request, by: Instant) {
        let takes_by_script = !self.has_rehearsed || self.acknowledgements.is_replicated();
        let mut commands = 0;
        commands::write(&request, &self.settings, takes_by_script, |words| {
            if is_asking {
                resp::write(&mut self.stream.outgoing, &["ASKING"]);
            }
            resp::write(&mut self.stream.outgoing, words);
            commands += 1;
        });
        self.acknowledgements.note_sent(&request, by);
        self.in_flight.push_back(InFlight::Request { ticket, request, commands, is_asking });
    }

    pub fn has_unread(&self) -> bool {
        self.stream.has_unread() || self.acknowledgements.has_answers()
    }

    /// Sends what is queued, unless there are replies to read first.
    pub fn flush(&mut self, deadline: Instant) -> Result<(), Failure> {
        self.stream.set_deadline(deadline);
        if !self.stream.has_unread() {
            let queue = |words: &[&str]| resp::write(&mut self.stream.outgoing, words);
            self.in_flight.extend(self.acknowledgements.start_check(queue).map(InFlight::Check));
        }
        self.stream.send().map_err(|error| self.explain(error.into()))
    }

    /// Gives no answer for a check, or for a write that must wait for one.
    fn read_replies(&mut self, sent: &InFlight) -> Result<Option<(Ticket, Answer)>, Failure> {
        match *sent {
            InFlight::Request { ticket, ref request, commands, is_asking } => {
                let answer = self.read_answer(request, commands, is_asking)?;
                Ok(self.acknowledgements.hold(ticket, &request.op, answer))
            }
            InFlight::Check(ref check) => {
                let wait = (check.awaited > 0).then(|| self.reply()).transpose()?;
                let census = check.has_census.then(|| self.reply()).transpose()?;
                self.acknowledgements.end_check(check, wait, census);
                Ok(None)
            }
        }
    }

    fn read_answer(
        &mut self,
        request: &Request,
        commands: usize,
        is_asking: bool,
    ) -> Result<Answer, Failure> {
        let mut next = || {
            let asked = is_asking.then(|| self.reply()).transpose()?;
            let reply = self.read(commands::largest_value(request.key.kind))?;
            match asked {
                Some(Value::Error(words)) => {
                    Err(refusal::of_command(&words, refusal::CLUSTER_RIGHTS))
                }
                _ => Ok(reply),
            }
        };
        let (first, second) = (next()?, (commands > 1).then(next).transpose()?);
        let answer =
            commands::answer(request, &self.settings, first, second).ok_or_else(Failure::misfit)?;
        match (&request.op, &answer) {
            (_, Ok(Reply::Take(Taken::Granted(_)))) => self.has_rehearsed = true,
            (_, Err(Failure { kind: FailureKind::Denied, .. })) if request.key.kind.is_lock() => {
                self.has_rehearsed = false;
            }
            (_, Err(failure)) if Redirect::of(failure).is_some() => {
                self.settings.is_cluster.store(true, Ordering::Relaxed);
            }
            _ => {}
        }
        Ok(answer)
    }

    fn read(&mut self, largest: usize) -> Result<Value, Failure> {
        let value = resp::read(&mut self.stream, largest).map_err(|it| self.explain(it))?;
        if let Value::Error(words) = &value
            && let Some(failure) = refusal::of_connection(words)
        {
            return Err(failure);
        }
        self.has_answered = true;
        Ok(value)
    }

    fn explain(&self, failure: Failure) -> Failure {
        let is_listing = |it: &InFlight| {
            matches!(it, InFlight::Request { request: Request { op: Op::List { .. }, .. }, .. })
        };
        let waits = |it: &InFlight| matches!(it, InFlight::Check(check) if check.awaited > 0);
        if failure.kind == FailureKind::Dropped && self.in_flight.iter().any(waits) {
            self.acknowledgements.note_refused_wait();
        }
        match failure.kind {
            FailureKind::Dropped if self.in_flight.iter().any(is_listing) => failure.hint(NO_SCAN),
            FailureKind::Dropped | FailureKind::Other if !self.has_answered => {
                failure.hint(WRONG_PORT)
            }
            _ => failure,
        }
    }
}

impl Connection for RedisConnection {
    fn has_room(&self, _op: &Op, in_flight: usize) -> bool {
        in_flight < MOST_IN_FLIGHT
    }

    fn send(&mut self, ticket: Ticket, request: Request, deadline: Instant) {
        self.send_as(false, ticket, request, deadline);
    }

    fn receive(&mut self, deadline: Instant) -> Result<Option<(Ticket, Answer)>, Failure> {
        loop {
            if let Some(answer) = self.acknowledgements.next_answer() {
                return Ok(Some(answer));
            }
            self.flush(deadline)?;
            let is_idle = self.in_flight.is_empty();
            let patience = if is_idle { BRIEF_WAIT } else { Duration::ZERO };
            if self.acknowledgements.await_quorum(patience)
                && (is_idle || self.acknowledgements.has_answers())
            {
                return Ok(self.acknowledgements.next_answer());
            }
            if !self.stream.has_reply().map_err(|error| self.explain(error.into()))? {
                return Ok(None);
            }
            let Some(oldest) = self.in_flight.pop_front() else {
                return Err(Failure::new("sent a reply that was not asked for").in_doubt());
            };
            match self.read_replies(&oldest) {
                Ok(None) => {}
                Err(_) if self.stream.rewind() => {
                    self.in_flight.push_front(oldest);
                    return Ok(None);
                }
                answered => return answered,
            }
        }
    }

    fn is_alive(&mut self) -> bool {
        self.stream.is_quiet()
    }

    fn set_nonblocking(&mut self, is_nonblocking: bool) -> bool {
        self.stream.set_nonblocking(is_nonblocking);
        true
    }
}

struct Subscriber(RedisConnection);

impl Subscription for Subscriber {
    fn next(&mut self, deadline: Instant) -> Result<Option<String>, Failure> {
        self.0.stream.set_deadline(deadline);
        match self.0.stream.fill_buf() {
            Err(error) if error.kind() == io::ErrorKind::TimedOut => return Ok(None),
            arrived => arrived?,
        };
        self.0.stream.set_deadline(tslock_runtime::now() + MESSAGE_TIME);
        let message = self.0.reply()?;
        Ok(Some(message.items().last().and_then(Value::text).unwrap_or_default().to_owned()))
    }
}
