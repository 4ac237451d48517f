//! `replicas=N`: a write counts only once that many replicas have it. One `WAIT` follows each batch
//! of writes in the same round trip, and their answers are held until its reply.

use std::collections::VecDeque;

use tslock_rules::Instant;
use tslock_store::api::{Answer, Failure, Op, Reply, Ticket};

use super::refusal;
use super::resp::Value;

#[derive(Default)]
pub struct Acknowledgements {
    replicas: u32,
    /// The first deadline among the writes that no `WAIT` follows yet.
    due: Option<Instant>,
    /// Each with whether it rests on a write.
    held: Vec<(Ticket, Answer, bool)>,
    settled: VecDeque<(Ticket, Answer)>,
}

impl Acknowledgements {
    pub fn new(replicas: u32) -> Self {
        Self { replicas, ..Self::default() }
    }

    /// A release that a failover undoes only keeps the lock for longer.
    pub fn covers(&self, op: &Op) -> bool {
        self.replicas > 0 && matches!(op, Op::Take { .. } | Op::Extend { .. } | Op::Replace { .. })
    }

    pub fn note_sent(&mut self, op: &Op, deadline: Instant) {
        if self.covers(op) {
            self.due = Some(self.due.map_or(deadline, |due| due.min(deadline)));
        }
    }

    /// The arguments of the `WAIT` that is owed. It leaves time to hear of a shortfall.
    pub fn next_wait(&mut self) -> Option<[String; 2]> {
        let due = self.due.take()?;
        let millis = (tslock_runtime::now().until(due) / 2).as_millis().max(1);
        Some([self.replicas.to_string(), millis.to_string()])
    }

    pub fn hold(&mut self, ticket: Ticket, op: &Op, answer: Answer) {
        let was_written = match (op, &answer) {
            // An earlier try landed, and the engine will take this for a grant.
            (Op::Take { record, .. }, Ok(Reply::Held(entry))) => entry.token == Some(record.token),
            (_, answer) => answer.as_ref().is_ok_and(Reply::is_done),
        };
        self.held.push((ticket, answer, was_written));
    }

    /// `reply` is that of a `WAIT`.
    pub fn settle(&mut self, reply: &Value) {
        let failure = match reply {
            Value::Integer(count) if *count >= self.replicas.into() => None,
            Value::Error(words) => Some(refusal::of_command(words, "replicas= needs +wait")),
            _ => Some(
                Failure::new(format!(
                    "did not get the write to {} of its replicas in time",
                    self.replicas
                ))
                .hint("check that they are up and in step, or lower replicas= in the URL"),
            ),
        };
        self.settled.extend(self.held.drain(..).map(
            |(ticket, answer, was_written)| match &failure {
                Some(failure) if was_written => (ticket, Err(failure.clone().in_doubt())),
                _ => (ticket, answer),
            },
        ));
    }

    pub fn has_answers(&self) -> bool {
        !self.settled.is_empty()
    }

    pub fn next_answer(&mut self) -> Option<(Ticket, Answer)> {
        self.settled.pop_front()
    }
}
