//! The connection of a backend that doesn't pipeline.

use tslock_rules::Instant;

use super::backend::{Connection, Ticket};
use super::failure::Failure;
use super::reply::Answer;
use super::request::{Op, Request};

/// `call` carries out one request, and returns by its deadline.
pub fn one_at_a_time(
    call: impl FnMut(&Request, Instant) -> Answer + Send + 'static,
) -> Box<dyn Connection> {
    Box::new(OneAtATime { call, queued: None })
}

struct OneAtATime<F> {
    call: F,
    queued: Option<(Ticket, Request)>,
}

impl<F: FnMut(&Request, Instant) -> Answer + Send> Connection for OneAtATime<F> {
    fn has_room(&self, _op: &Op, _in_flight: usize) -> bool {
        false
    }

    fn send(&mut self, ticket: Ticket, request: Request, _deadline: Instant) {
        self.queued = Some((ticket, request));
    }

    fn receive(&mut self, deadline: Instant) -> Result<Option<(Ticket, Answer)>, Failure> {
        Ok(self.queued.take().map(|(ticket, request)| (ticket, (self.call)(&request, deadline))))
    }

    fn is_alive(&mut self) -> bool {
        true
    }
}
