//! A network connection that carries one write at a time, in as many round trips as it takes, or
//! else several reads together.

use std::collections::VecDeque;
use std::mem;

use tslock_rules::Instant;

use crate::api::{Answer, Connection, Failure, Op, Reply, Request, Taken, Ticket};

/// Well within etcd's limit of 128 steps in a transaction.
const MOST_READS: usize = 64;

/// Each call returns by its deadline. An outer failure ends the connection; an answer's does not.
pub trait Exchange: Send {
    /// Whether a refused take costs so much more than a read that a waiter should look first.
    const HAS_COSTLY_REFUSALS: bool = false;

    /// The requests are all `Op::Inspect` or all `Op::Read`. It answers each, in order.
    fn read(&mut self, requests: &[Request], deadline: Instant) -> Result<Vec<Answer>, Failure>;

    /// Any other request.
    fn carry_out(&mut self, request: &Request, deadline: Instant) -> Result<Answer, Failure>;

    /// As `Connection::is_alive`.
    fn is_alive(&mut self) -> bool;
}

pub fn sequential(exchange: impl Exchange + 'static) -> Box<dyn Connection> {
    Box::new(Sequential { exchange, queued: Vec::new(), answers: VecDeque::new(), last_held: None })
}

struct Sequential<E> {
    exchange: E,
    queued: Vec<(Ticket, Request)>,
    answers: VecDeque<(Ticket, Answer)>,
    /// The key of the last lock that was found held.
    last_held: Option<String>,
}

impl<E: Exchange> Sequential<E> {
    fn take(&mut self, take: &Request, deadline: Instant) -> Result<Answer, Failure> {
        if self.last_held.as_ref() == Some(&take.key.text) {
            let look = self.exchange.read(&[Request::new(&take.key, Op::Inspect)], deadline)?.pop();
            match look.ok_or_else(Failure::misfit)?.and_then(Reply::inspected) {
                Ok(Some(rival)) if rival.token != take.op.owner() => {
                    return Ok(Ok(Reply::Take(Taken::Held(rival))));
                }
                Ok(_) => self.last_held = None,
                Err(failure) => return Ok(Err(failure)),
            }
        }
        let answer = self.exchange.carry_out(take, deadline)?;
        if let Ok(Reply::Take(Taken::Held(_))) = answer {
            self.last_held = Some(take.key.text.clone());
        }
        Ok(answer)
    }
}

fn can_go_together(first: &Op, next: &Op) -> bool {
    matches!((first, next), (Op::Inspect, Op::Inspect) | (Op::Read, Op::Read))
}

impl<E: Exchange> Connection for Sequential<E> {
    fn has_room(&self, op: &Op, _in_flight: usize) -> bool {
        self.queued.len() < MOST_READS
            && self.queued.first().is_none_or(|(_, first)| can_go_together(&first.op, op))
    }

    fn send(&mut self, ticket: Ticket, request: Request, _deadline: Instant) {
        self.queued.push((ticket, request));
    }

    fn receive(&mut self, deadline: Instant) -> Result<Option<(Ticket, Answer)>, Failure> {
        if self.answers.is_empty() {
            let (tickets, requests): (Vec<_>, Vec<_>) =
                mem::take(&mut self.queued).into_iter().unzip();
            let answers = match requests.first() {
                None => Vec::new(),
                Some(Request { op: Op::Inspect | Op::Read, .. }) => {
                    self.exchange.read(&requests, deadline)?
                }
                Some(take @ Request { op: Op::Take { .. }, .. }) if E::HAS_COSTLY_REFUSALS => {
                    vec![self.take(take, deadline)?]
                }
                Some(request) => vec![self.exchange.carry_out(request, deadline)?],
            };
            if answers.len() != tickets.len() {
                return Err(Failure::new("did not answer each read once"));
            }
            self.answers.extend(tickets.into_iter().zip(answers));
        }
        Ok(self.answers.pop_front())
    }

    fn is_alive(&mut self) -> bool {
        self.exchange.is_alive()
    }
}
