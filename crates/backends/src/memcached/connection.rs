//! One connection to memcached, in either protocol.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use tslock_rules::Instant;
use tslock_store::api::{Answer, Connection, Entry, Failure, FailureKind, Op, Request, Ticket};
use tslock_store::cas::{Context, Response, Verb};
use tslock_store::net::{Buffered, MOST_IN_FLIGHT, Stream};
use tslock_store::url::Login;

use super::exchange::Exchange;
use super::protocol::{Command, Stats};
use super::{binary, text};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Protocol {
    Binary,
    Text,
}

impl Protocol {
    pub fn hint_at_the_other(self) -> &'static str {
        match self {
            Self::Binary => binary::WRONG_PROTOCOL,
            Self::Text => text::WRONG_PROTOCOL,
        }
    }

    fn write(self, stream: &mut Buffered, command: Command) {
        match self {
            Self::Binary => binary::write(&mut stream.outgoing, command),
            Self::Text => text::write(&mut stream.outgoing, command),
        }
    }

    fn read(self, stream: &mut Buffered, command: Command) -> Result<Response, Failure> {
        match self {
            Self::Binary => binary::read(stream, command),
            Self::Text => text::read(stream, command),
        }
    }
}

pub struct MemcachedConnection {
    stream: Buffered,
    protocol: Protocol,
    context: Context,
    /// In the order in which their replies will come.
    in_flight: VecDeque<(Ticket, Exchange)>,
    /// Whether the server has ever answered this client. Its connections share it.
    has_answered: Arc<AtomicBool>,
}

impl MemcachedConnection {
    pub fn new(stream: Stream, protocol: Protocol, has_answered: Arc<AtomicBool>) -> Self {
        let (stream, context) = (Buffered::new(stream), Context::new(Entry::from_value));
        Self { stream, protocol, context, in_flight: VecDeque::new(), has_answered }
    }

    pub fn log_in(&mut self, login: &Login) -> Result<(), Failure> {
        let password = login.password.read()?;
        match self.protocol {
            Protocol::Binary => {
                binary::write_login(&mut self.stream.outgoing, &login.user, &password);
                binary::read_login(&mut self.stream)
            }
            Protocol::Text => {
                text::write_login(&mut self.stream.outgoing, &login.user, &password);
                text::read_login(&mut self.stream)
            }
        }
    }

    /// `group` is empty for the general figures.
    pub fn stats(&mut self, group: &str) -> Result<Stats, Failure> {
        match self.protocol {
            Protocol::Binary => {
                binary::write_stats(&mut self.stream.outgoing, group);
                binary::read_stats(&mut self.stream)
            }
            Protocol::Text => {
                text::write_stats(&mut self.stream.outgoing, group);
                text::read_stats(&mut self.stream)
            }
        }
    }

    /// One command, while nothing else is in flight.
    pub fn ask(&mut self, command: Command) -> Result<Response, Failure> {
        self.protocol.write(&mut self.stream, command);
        self.protocol.read(&mut self.stream, command)
    }

    /// A server that is full accepts a connection, and says so only then.
    pub fn check_admission(&mut self) -> Result<(), Failure> {
        self.ask(Command::new(Verb::Get, "tslock:ping")).map(drop)
    }

    /// A server that speaks only the other protocol tends to hang up.
    pub fn explain(&self, failure: Failure) -> Failure {
        if failure.kind == FailureKind::Dropped && !self.has_answered.load(Ordering::Relaxed) {
            return failure.hint(self.protocol.hint_at_the_other());
        }
        failure
    }

    fn next_answer(&mut self) -> Result<Option<(Ticket, Answer)>, Failure> {
        while self.stream.has_reply()?
            && let Some((ticket, exchange)) = self.in_flight.front_mut()
        {
            let read = |command: Command| self.protocol.read(&mut self.stream, command);
            match exchange.advance(&mut self.context, read) {
                Ok(Some(answer)) => {
                    let ticket = *ticket;
                    self.in_flight.pop_front();
                    self.has_answered.store(true, Ordering::Relaxed);
                    return Ok(Some((ticket, answer)));
                }
                Ok(None) => {
                    self.in_flight.rotate_left(1);
                    self.write_last();
                }
                Err(_) if self.stream.rewind() => break,
                Err(failure) => return Err(failure),
            }
        }
        Ok(None)
    }

    /// Writes the next round of the last request in flight.
    fn write_last(&mut self) {
        let Some((_, exchange)) = self.in_flight.back() else { return };
        let Ok(()) = exchange.try_for_each(|command| {
            self.protocol.write(&mut self.stream, command);
            Ok::<_, Infallible>(())
        });
    }
}

impl Connection for MemcachedConnection {
    fn has_room(&self, _op: &Op, in_flight: usize) -> bool {
        in_flight < MOST_IN_FLIGHT
    }

    fn send(&mut self, ticket: Ticket, request: Request, _deadline: Instant) {
        self.in_flight.push_back((ticket, Exchange::new(request, &self.context)));
        self.write_last();
    }

    fn receive(&mut self, deadline: Instant) -> Result<Option<(Ticket, Answer)>, Failure> {
        self.stream.set_deadline(deadline);
        self.next_answer().map_err(|failure| self.explain(failure))
    }

    fn is_alive(&mut self) -> bool {
        self.stream.is_quiet()
    }

    fn set_nonblocking(&mut self, is_nonblocking: bool) -> bool {
        self.stream.set_nonblocking(is_nonblocking);
        true
    }
}
