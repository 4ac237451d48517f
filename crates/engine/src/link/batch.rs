//! Requests that share their round trips.

use std::collections::VecDeque;

use tslock_rules::Instant;
use tslock_store::api::{Answer, Failure, FailureKind, Op, Request};
use tslock_store::dispatch::Io;

use super::calls::Link;
use super::retries::{Retries, more_telling};

/// How many requests of a long list are in flight at once. Each such batch has the whole timeout.
const LARGEST_BATCH: usize = 1000;
/// Few enough for a slow store or link, until the pace is known.
const FIRST_BATCH: usize = 64;

/// Many calls like `Link::ask`. They go on for as long as the store answers, in batches that suit its
/// pace. One that fails a batch for a reason that is no single key's gets no more.
pub async fn ask_all(link: &Link, requests: &[Request]) -> Vec<Answer> {
    let mut answers = vec![Err(Failure::timed_out()); requests.len()];
    let mut open = VecDeque::from_iter(0..requests.len());
    // A lock's value is small, and a search for a free slot should be one round trip.
    let are_light = requests.first().is_some_and(|it| matches!(it.op, Op::Inspect));
    let (mut size, mut least) = (if are_light { LARGEST_BATCH } else { FIRST_BATCH }, FIRST_BATCH);
    while !open.is_empty() {
        let (batch, started) =
            (Vec::from_iter(open.drain(..size.min(open.len()))), link.host.now());
        ask_batch(link, requests, batch.clone(), &mut answers).await;
        let failure = |at: usize| answers[at].as_ref().err().filter(|it| !it.is_permanent());
        let failed = Vec::from_iter(batch.iter().filter_map(|&at| Some((at, failure(at)?))));
        let answered = batch.len() - failed.len();
        let is_final = |&&(at, failure): &&(usize, &Failure)| {
            answered == 0 || !was_only_late(link, &requests[at], failure, started)
        };
        if let Some(failure) = failed.iter().find(is_final).map(|it| it.1.clone()) {
            for at in open {
                answers[at] = Err(more_telling(failure.clone(), answers[at].clone().err()));
            }
            break;
        }
        if !failed.is_empty() {
            least = least.min(answered.div_ceil(2));
        }
        failed.iter().rev().for_each(|&(at, _)| open.push_front(at));
        // As many as take half the timeout.
        let took = started.until(link.host.now()).as_micros().max(1);
        let fitting = answered as u128 * (link.timeout / 2).as_micros() / took;
        size = fitting.clamp(least as u128, LARGEST_BATCH as u128) as usize;
    }
    answers
}

/// Whether a request ran out of time behind others, on a server that was answering those.
fn was_only_late(link: &Link, request: &Request, failure: &Failure, since: Instant) -> bool {
    use FailureKind::{Dropped, Overloaded, TimedOut};
    let frees_a_lock = matches!(request.op, Op::Clear) && request.key.kind.is_lock();
    matches!(failure.kind, TimedOut | Overloaded | Dropped)
        && !(frees_a_lock && failure.may_have_landed)
        && since.until(link.host.now()) > link.timeout / 2
        && link.dispatcher.last_answer(request.key.server) > Some(since)
}

/// `open` says which of the requests to make, and so which of the answers to replace.
async fn ask_batch(
    link: &Link,
    requests: &[Request],
    mut open: Vec<usize>,
    answers: &mut [Answer],
) {
    let (deadline, mut retries) = (link.deadline(), Retries::new());
    loop {
        let io = Io::of_caller().await;
        let batch = open.iter().map(|&at| requests[at].clone()).collect();
        for (&at, pending) in open.iter().zip(link.dispatcher.submit_all(io, batch, deadline)) {
            let (answer, last) = (pending.answer().await, answers[at].as_ref().err().cloned());
            answers[at] = answer.map_err(|failure| more_telling(failure, last));
        }
        let retry_kind = |at: usize| {
            let failure = answers[at].as_ref().err()?;
            let may_repeat = !(failure.may_have_landed && matches!(requests[at].op, Op::Clear));
            let is_worth_it = failure.kind == FailureKind::Dropped || failure.is_passing();
            (may_repeat && is_worth_it).then_some(failure.kind)
        };
        open.retain(|&at| retry_kind(at).is_some());
        match open.first().and_then(|&at| retry_kind(at)) {
            Some(kind) if retries.allow(&link.host, kind, deadline).await => {}
            _ => return,
        }
    }
}
