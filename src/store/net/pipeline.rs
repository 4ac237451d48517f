//! Requests that travel together, and whose connection may break part-way through the replies.

use crate::store::{Answer, Failure, FailureKind, Request};

/// The answers so far, in the order of the requests.
pub struct Answers(Vec<Answer>);

impl Answers {
    pub fn push(&mut self, answer: Answer) {
        self.0.push(answer);
    }

    /// Fails if an answer calls for a new connection, so that the pool drops this one.
    pub fn check_connection(&self) -> Result<(), Failure> {
        let mut failures = self.0.iter().filter_map(|answer| answer.as_ref().err());
        failures.find(|failure| failure.kind == FailureKind::Dropped).cloned().map_or(Ok(()), Err)
    }
}

/// An answer for each request. Those that `exchange` leaves out get its failure.
pub fn pipeline(
    requests: &[Request],
    exchange: impl FnOnce(&mut Answers) -> Result<(), Failure>,
) -> Vec<Answer> {
    let mut answers = Answers(Vec::with_capacity(requests.len()));
    if let Err(mut failure) = exchange(&mut answers) {
        // Damage is one lock's alone, though it cost the rest their replies.
        if failure.kind == FailureKind::Damaged {
            answers.push(Err(failure.clone()));
            failure.kind = FailureKind::Dropped;
        }
        answers.0.resize(requests.len(), Err(failure));
    }
    answers.0
}
