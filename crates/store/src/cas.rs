//! Read, compare and write, for memcached and Couchbase. Neither can compare a value, so "if it is
//! mine" and "if it is unchanged" are a read, a comparison here, and a write guarded by the CAS
//! that was read. Nothing here does I/O.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use crate::api::{Answer, Change, Entry, Failure, FailureKind, Op, Receipt, Record, Reply, Taken};
use crate::ruling::{Item, Ruling, judge};

/// An expiry above this many seconds has to be given as a date.
pub const THIRTY_DAYS: u64 = 30 * 24 * 60 * 60;
/// A side record's value while it is being made, which counts as no record.
pub const PLACEHOLDER: &str = "\0";

/// The server's clock ticks in whole seconds and sometimes skips one, so an item can go up to two
/// seconds early.
const HOLD_SLACK_SECS: u64 = 2;
/// For the rest of a minimum, and for side records, a rare fraction of a second early does no harm.
const KEEP_SLACK_SECS: u64 = 1;

/// memcached's CAS numbers start again when it restarts, which a proxy hides. So a CAS is trusted
/// only on the connection that read it, and only for this long.
const CAS_LIFETIME: Duration = Duration::from_millis(100);
/// Enough for a stale CAS, a read and a write, twice over.
const MOST_ROUNDS: u8 = 6;

/// What to do to an item. There is no plain `set`: when memcached's memory is full under `-M`, a
/// failed one deletes the item that was there, which would be the holder's lock.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verb {
    Get,
    Add,
    /// Replaces it if this is still its CAS.
    Swap(u64),
    /// Removes it if this is still its CAS.
    Remove(u64),
    Delete,
}

#[derive(Debug)]
pub enum Response {
    /// With the item's new CAS, or 0 where the protocol doesn't tell it.
    Done {
        cas: u64,
    },
    Item {
        value: Vec<u8>,
        cas: u64,
    },
    /// The item is absent, present or changed, whichever stops this verb.
    Declined,
    /// It failed, but the connection is still in step.
    Failed(Failure),
}

/// What the operations on one connection share.
#[derive(Clone, Copy)]
pub struct Context {
    connection: u64,
    read_lock: fn(&[u8]) -> Entry,
    /// Whether the last add was stored and told its CAS. The next then goes with no read, at the
    /// price of a round trip if it loses.
    pub is_winning: bool,
}

impl Context {
    pub fn new(read_lock: fn(&[u8]) -> Entry) -> Self {
        static CONNECTIONS: AtomicU64 = AtomicU64::new(0);
        let connection = CONNECTIONS.fetch_add(1, Ordering::Relaxed);
        Self { connection, read_lock, is_winning: false }
    }

    fn receipt(&self, value: u64) -> Option<Receipt> {
        let good_until = || tslock_runtime::now() + CAS_LIFETIME;
        (value != 0).then(|| Receipt::Cas {
            value,
            connection: self.connection,
            good_until: good_until(),
        })
    }

    fn trusted(&self, receipt: Receipt) -> Option<u64> {
        let Receipt::Cas { value, connection, good_until } = receipt else { return None };
        (connection == self.connection && tslock_runtime::now() <= good_until).then_some(value)
    }
}

struct Found<'a> {
    value: Vec<u8>,
    cas: u64,
    context: &'a Context,
}

impl Item for Found<'_> {
    fn entry(&self) -> Entry {
        (self.context.read_lock)(&self.value)
    }

    fn value(&self) -> Option<&[u8]> {
        Some(&self.value)
    }

    fn receipt(&self) -> Option<Receipt> {
        self.context.receipt(self.cas)
    }
}

/// How far one request has got. Send its `verbs` together, and `advance` it with their responses.
pub struct Operation {
    step: Step,
    rounds: u8,
}

#[derive(Clone, Copy)]
enum Step {
    Only(Verb),
    /// The read shows the holder if the add fails, and the CAS if it doesn't.
    AddAndGet,
    /// Removes a lock that was just added to a server that has no CAS.
    Undo,
}

enum Next {
    Step(Step),
    Answer(Answer),
}

impl Operation {
    pub fn new(op: &Op, receipt: Option<Receipt>, context: &Context) -> Self {
        let step = match (op, receipt.and_then(|receipt| context.trusted(receipt))) {
            (Op::Take { .. }, _) if !context.is_winning => Step::AddAndGet,
            (Op::Take { .. } | Op::Replace { expected: None, value: Some(_), .. }, _) => {
                Step::Only(Verb::Add)
            }
            (
                Op::Extend { .. } | Op::Release { .. } | Op::Replace { expected: Some(_), .. },
                Some(cas),
            ) => guarded_write(op, cas),
            (Op::Clear, _) => Step::Only(Verb::Delete),
            _ => Step::Only(Verb::Get),
        };
        Self { step, rounds: 0 }
    }

    pub fn verbs(&self) -> (Verb, Option<Verb>) {
        match self.step {
            Step::Only(verb) => (verb, None),
            Step::AddAndGet => (Verb::Add, Some(Verb::Get)),
            Step::Undo => (Verb::Delete, None),
        }
    }

    /// Gives the answer, unless it takes another round trip.
    pub fn advance(
        &mut self,
        op: &Op,
        (first, second): (Response, Option<Response>),
        context: &mut Context,
    ) -> Option<Answer> {
        if let (Op::Take { .. }, (Verb::Add, _)) = (op, self.verbs()) {
            context.is_winning = matches!(first, Response::Done { cas: 1.. });
        }
        let next = match (self.step, op, second) {
            (Step::Undo, ..) => Err(no_cas()),
            (_, Op::Take { .. }, read) => after_add(op, first, read, context),
            (Step::Only(Verb::Get), ..) => after_get(op, first, context),
            (Step::Only(Verb::Swap(_) | Verb::Remove(_)), ..) => {
                after_write(op, first, Next::Step(Step::Only(Verb::Get)), context)
            }
            _ => after_write(op, first, Next::Answer(op.unmatched()), context),
        };
        self.rounds += 1;
        match next {
            Ok(Next::Step(_)) if self.rounds == MOST_ROUNDS => Some(Err(Failure::contended())),
            Ok(Next::Step(step)) => {
                self.step = step;
                None
            }
            Ok(Next::Answer(answer)) => Some(answer),
            Err(failure) => Some(Err(failure)),
        }
    }
}

/// An add that tells no CAS is not believed, since some clients misreport it. The item decides.
fn after_add(
    op: &Op,
    added: Response,
    read: Option<Response>,
    context: &Context,
) -> Result<Next, Failure> {
    let done = |cas| Ok(Next::Answer(op.done(context.receipt(cas))));
    match (added, read) {
        (Response::Done { cas: cas @ 1.. }, _) => done(cas),
        (added, Some(Response::Item { value, cas })) => {
            let entry = (context.read_lock)(&value);
            match added {
                _ if entry.token == op.owner() && cas == 0 => Ok(Next::Step(Step::Undo)),
                _ if entry.token == op.owner() => done(cas),
                // Whoever holds it, a waiter would find the server no better.
                Response::Failed(failure) => Err(failure),
                _ => Ok(Next::Answer(Ok(Reply::Take(Taken::Held(entry))))),
            }
        }
        (Response::Failed(failure), _) => Err(failure),
        (_, None) => Ok(Next::Step(Step::AddAndGet)),
        (_, Some(Response::Failed(failure))) => {
            Err(Failure { may_have_landed: failure.kind != FailureKind::Damaged, ..failure })
        }
        // The holder left between the two, or a proxy turned an outage into a refusal.
        _ => Err(Failure::contended()),
    }
}

fn after_get(op: &Op, read: Response, context: &Context) -> Result<Next, Failure> {
    let is_side_record = matches!(op, Op::Read | Op::Replace { .. });
    let found = match read {
        Response::Item { value, .. } if is_side_record && value == PLACEHOLDER.as_bytes() => None,
        Response::Item { value, cas } => Some(Found { value, cas, context }),
        // Whatever is there, it is not our lock.
        Response::Failed(Failure { kind: FailureKind::Damaged, .. }) if op.owner().is_some() => {
            None
        }
        Response::Failed(failure) => return Err(Failure { may_have_landed: false, ..failure }),
        Response::Done { .. } | Response::Declined => None,
    };
    Ok(match (judge(op, found.as_ref()), found) {
        (Ruling::Answer(answer), _) => Next::Answer(answer),
        (Ruling::Write, Some(Found { cas: 0, .. })) => return Err(no_cas()),
        (Ruling::Write, Some(Found { cas, .. })) => Next::Step(guarded_write(op, cas)),
        (Ruling::Write, None) => Next::Step(Step::Only(Verb::Add)),
    })
}

fn after_write(
    op: &Op,
    response: Response,
    if_declined: Next,
    context: &Context,
) -> Result<Next, Failure> {
    match response {
        Response::Done { cas } => Ok(Next::Answer(op.done(context.receipt(cas)))),
        Response::Failed(failure) => Err(failure),
        Response::Item { .. } | Response::Declined => Ok(if_declined),
    }
}

fn guarded_write(op: &Op, cas: u64) -> Step {
    Step::Only(if lifetime(op).is_some() { Verb::Swap(cas) } else { Verb::Remove(cas) })
}

/// A write with a CAS of 0 would be unconditional.
fn no_cas() -> Failure {
    Failure::new("has CAS turned off, so it can't tell one holder from the next")
        .hint("start memcached without -C")
}

/// What `op` stores, which is empty if it stores nothing.
pub fn value(op: &Op, write_lock: impl FnOnce(&Record) -> String) -> String {
    match op.change() {
        Change::Hold(record, _) | Change::Keep(record, _) => write_lock(record),
        Change::Record(value, _) => value.to_string(),
        Change::Remove => String::new(),
    }
}

/// The seconds to ask for, so that what `op` stores is kept for long enough; 0 is for ever. Only
/// a lock's can reach `THIRTY_DAYS`.
pub fn lifetime(op: &Op) -> Option<u64> {
    let seconds = |time: Duration| time.as_secs() + u64::from(time.subsec_nanos() > 0);
    match op.change() {
        Change::Hold(_, ttl) => Some(seconds(ttl) + HOLD_SLACK_SECS),
        Change::Keep(_, keep) => Some(seconds(keep) + KEEP_SLACK_SECS),
        Change::Record(_, ttl) => {
            let ttl = ttl.filter(|&ttl| ttl <= Duration::from_secs(THIRTY_DAYS));
            Some(ttl.map_or(0, |ttl| (seconds(ttl) + KEEP_SLACK_SECS).min(THIRTY_DAYS - 1)))
        }
        Change::Remove => None,
    }
}

#[cfg(test)]
mod tests {
    use std::time::SystemTime;

    use uuid::Uuid;

    use super::*;

    #[test]
    fn a_lifetime_rounds_up_and_a_side_records_never_needs_a_date() {
        let record =
            Record { holder: "a".into(), token: Uuid::nil(), acquired_at: SystemTime::UNIX_EPOCH };
        let ms = Duration::from_millis;
        for (millis, seconds) in [(1, 3), (1000, 3), (1900, 4)] {
            assert_eq!(
                lifetime(&Op::Take { record: record.clone(), ttl: ms(millis) }),
                Some(seconds)
            );
        }
        assert_eq!(lifetime(&Op::Release { record, keep: ms(4999) }), Some(6));
        for (millis, seconds) in [(0, 1), (1500, 3), (2_592_000_000, 2_591_999), (u64::MAX, 0)] {
            let replace =
                Op::Replace { expected: None, value: Some("".into()), ttl: Some(ms(millis)) };
            assert_eq!(lifetime(&replace), Some(seconds));
        }
    }
}
