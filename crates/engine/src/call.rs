//! Calls to the store: their retries and their errors.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use tslock_rules::duration::format_duration;
use tslock_rules::error::Error;
use tslock_rules::{Backoff, Instant};
use tslock_store::api::{Answer, Entry, Failure, FailureKind, Key, Op, Reply, Request};
use tslock_store::dispatch::{Io, Pending};

use super::state::Engine;

/// One for a connection that had died while idle, and one for bad luck.
const RECONNECTS: u32 = 2;
/// How many requests of a long list are in flight at once. Each such batch has the whole timeout.
const LARGEST_BATCH: usize = 1000;
/// Few enough for a slow store or link, until the pace is known.
const FIRST_BATCH: usize = 64;

/// Which failures are worth another try, and when.
pub struct Retries {
    backoff: Backoff,
    reconnects: u32,
}

impl Retries {
    pub fn new() -> Self {
        let backoff = Backoff::new(Duration::from_micros(200), Duration::from_millis(20));
        Self { backoff, reconnects: 0 }
    }

    /// Pauses as `kind` calls for. False if the failure is final, or the time is up.
    pub async fn allow(&mut self, engine: &Engine, kind: FailureKind, deadline: Instant) -> bool {
        let pause = match kind {
            FailureKind::Dropped if self.reconnects < RECONNECTS => {
                self.reconnects += 1;
                Duration::ZERO
            }
            FailureKind::Busy => self.backoff.pause(engine.host.random()),
            // A login costs the server far more than a request does.
            FailureKind::Full => self.backoff.pause(engine.host.random()) * 10,
            _ => return false,
        };
        engine.host.sleep_until((engine.host.now() + pause).min(deadline)).await;
        engine.host.now() < deadline
    }
}

/// Notes, if a call is cancelled, whether its request had been sent.
struct InFlight<'a> {
    pending: Pending<'a>,
    unanswered: Option<&'a mut bool>,
}

impl Drop for InFlight<'_> {
    fn drop(&mut self) {
        if let Some(unanswered) = &mut self.unanswered {
            **unanswered |= !self.pending.withdraw();
        }
    }
}

impl Engine {
    /// Sends `request` until it is answered, or can't be by `deadline`.
    ///
    /// `unanswered` becomes true if a copy of it may have landed, or may yet, with no reply seen.
    /// It is right even if this future is dropped.
    pub async fn call(&self, request: Request, deadline: Instant, unanswered: &mut bool) -> Answer {
        let (mut retries, mut last) = (Retries::new(), None);
        loop {
            let pending = self.dispatcher.submit(Io::of_caller().await, request.clone(), deadline);
            let mut in_flight = InFlight { pending, unanswered: Some(unanswered) };
            let answer = in_flight.pending.answer().await;
            in_flight.unanswered = None;
            drop(in_flight);
            let Err(failure) = answer else { return answer };
            *unanswered |= failure.may_have_landed;
            // Every other write names what it replaces. A second of these could hit the next holder.
            let may_repeat = !(*unanswered && matches!(request.op, Op::Clear));
            if !(may_repeat && Box::pin(retries.allow(self, failure.kind, deadline)).await) {
                return Err(more_telling(failure, last));
            }
            last = Some(failure);
        }
    }

    /// A call that leaves nothing to clean up if it goes unanswered.
    pub async fn ask(&self, key: &Arc<Key>, op: Op) -> Answer {
        self.call(Request::new(key, op), self.deadline(), &mut false).await
    }

    /// Many such calls, which share their round trips. They go on for as long as the store answers,
    /// in batches that suit its pace. One that fails a batch for a reason that is no single key's
    /// gets no more.
    pub async fn ask_all(&self, requests: &[Request]) -> Vec<Answer> {
        let mut answers = vec![Err(Failure::timed_out()); requests.len()];
        let mut open = VecDeque::from_iter(0..requests.len());
        // A lock's value is small, and a search for a free slot should be one round trip.
        let are_light = requests.first().is_some_and(|it| matches!(it.op, Op::Inspect));
        let (mut size, mut least) =
            (if are_light { LARGEST_BATCH } else { FIRST_BATCH }, FIRST_BATCH);
        while !open.is_empty() {
            let (batch, started) =
                (Vec::from_iter(open.drain(..size.min(open.len()))), self.host.now());
            self.ask_batch(requests, batch.clone(), &mut answers).await;
            let failure = |at: usize| answers[at].as_ref().err().filter(|it| !it.is_permanent());
            let failed = Vec::from_iter(batch.iter().filter_map(|&at| Some((at, failure(at)?))));
            let answered = batch.len() - failed.len();
            let is_final = |&&(at, failure): &&(usize, &Failure)| {
                answered == 0 || !self.was_only_late(&requests[at], failure, started)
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
            let took = started.until(self.host.now()).as_micros().max(1);
            let fitting = answered as u128 * (self.settings.timeout / 2).as_micros() / took;
            size = fitting.clamp(least as u128, LARGEST_BATCH as u128) as usize;
        }
        answers
    }

    /// Whether a request ran out of time behind others, on a server that was answering those.
    fn was_only_late(&self, request: &Request, failure: &Failure, since: Instant) -> bool {
        use FailureKind::{Dropped, Overloaded, TimedOut};
        let frees_a_lock = matches!(request.op, Op::Clear) && request.key.kind.is_lock();
        matches!(failure.kind, TimedOut | Overloaded | Dropped)
            && !(frees_a_lock && failure.may_have_landed)
            && since.until(self.host.now()) > self.settings.timeout / 2
            && self.dispatcher.last_answer(request.key.server) > Some(since)
    }

    /// `open` says which of the requests to make, and so which of the answers to replace.
    async fn ask_batch(&self, requests: &[Request], mut open: Vec<usize>, answers: &mut [Answer]) {
        let (deadline, mut retries) = (self.deadline(), Retries::new());
        loop {
            let io = Io::of_caller().await;
            let batch = open.iter().map(|&at| requests[at].clone()).collect();
            for (&at, pending) in open.iter().zip(self.dispatcher.submit_all(io, batch, deadline)) {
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
                Some(kind) if retries.allow(self, kind, deadline).await => {}
                _ => return,
            }
        }
    }

    pub async fn inspect(&self, key: &Arc<Key>) -> Result<Option<Entry>, Failure> {
        self.ask(key, Op::Inspect).await.map(Reply::into_entry)
    }

    /// A store's failure as the user sees it.
    pub fn explain(&self, key: &Key, failure: Failure) -> Error {
        let (label, is_permanent) = (self.dispatcher.label(key.server), failure.is_permanent());
        let (message, hint) = match failure.kind {
            FailureKind::TimedOut => (
                format!("{label} did not answer within {}", format_duration(self.settings.timeout)),
                failure
                    .hint
                    .or_else(|| self.settings.store.silence_hint(key.server).map(Into::into)),
            ),
            _ => (format!("{label} {}", failure.message), failure.hint),
        };
        let error = Error::store(message).with_cause(failure.cause).permanent(is_permanent);
        hint.into_iter().fold(error, Error::with_hint)
    }

    /// The same, and the event callback hears of it.
    pub fn report(&self, key: &Key, failure: Failure) -> Error {
        let error = self.explain(key, failure);
        self.notifier.failure(key.lock_name(), &error);
        error
    }
}

/// The last of several tries often runs out of time, which says less than what the server had said.
/// Any of them may have landed.
fn more_telling(failure: Failure, earlier: Option<Failure>) -> Failure {
    let ran_out = matches!(failure.kind, FailureKind::TimedOut | FailureKind::Overloaded);
    let may_have_landed =
        failure.may_have_landed || earlier.as_ref().is_some_and(|it| it.may_have_landed);
    Failure {
        may_have_landed,
        ..earlier.filter(|it| ran_out && it.is_passing()).unwrap_or(failure)
    }
}
