//! A network connection that carries one request at a time, in as many round trips as it takes.

use crate::rules::Instant;
use crate::store::api::{Answer, Connection, Failure, Op, Request, Ticket};

pub trait Exchange: Send {
    /// Returns by `deadline`. The outer failure ends the connection; the inner one does not.
    fn carry_out(&mut self, request: &Request, deadline: Instant) -> Result<Answer, Failure>;

    /// As `Connection::is_alive`.
    fn is_alive(&mut self) -> bool;
}

pub fn sequential(exchange: impl Exchange + 'static) -> Box<dyn Connection> {
    Box::new(Sequential { exchange, queued: None })
}

struct Sequential<E> {
    exchange: E,
    queued: Option<(Ticket, Request)>,
}

impl<E: Exchange> Connection for Sequential<E> {
    fn has_room(&self, _op: &Op, _in_flight: usize) -> bool {
        false
    }

    fn send(&mut self, ticket: Ticket, request: Request, _deadline: Instant) {
        self.queued = Some((ticket, request));
    }

    fn receive(&mut self, deadline: Instant) -> Result<Option<(Ticket, Answer)>, Failure> {
        let Some((ticket, request)) = self.queued.take() else { return Ok(None) };
        Ok(Some((ticket, self.exchange.carry_out(&request, deadline)?)))
    }

    fn is_alive(&mut self) -> bool {
        self.exchange.is_alive()
    }
}
