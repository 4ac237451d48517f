//! Read, compare and write, for memcached and Couchbase. Neither can compare a value, so "if it is
//! mine" and "if it is unchanged" are a read, a comparison here, and a write guarded by the CAS
//! that was read. Nothing here does I/O.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use uuid::Uuid;

use crate::api::{Answer, Entry, Failure, FailureKind, Op, Receipt, Record, Reply};
use crate::damage::side_record;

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

    fn receipt(&self, version: u64) -> Option<Receipt> {
        (version != 0).then(|| Receipt {
            version,
            connection: self.connection,
            at: tslock_runtime::now(),
        })
    }

    fn trusts(&self, receipt: &Receipt) -> bool {
        receipt.connection == self.connection
            && receipt.at.until(tslock_runtime::now()) <= CAS_LIFETIME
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
    Reply(Reply),
}

impl Operation {
    pub fn new(op: &Op, receipt: Option<Receipt>, context: &Context) -> Self {
        let step = match (op, receipt.filter(|receipt| context.trusts(receipt))) {
            (Op::Take { .. }, _) if !context.is_winning => Step::AddAndGet,
            (Op::Take { .. } | Op::Replace { expected: None, value: Some(_), .. }, _) => {
                Step::Only(Verb::Add)
            }
            (
                Op::Extend { .. } | Op::Release { .. } | Op::Replace { expected: Some(_), .. },
                Some(receipt),
            ) => guarded_write(op, receipt.version),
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
                after_write(first, Next::Step(Step::Only(Verb::Get)), context)
            }
            _ => after_write(first, Next::Reply(Reply::Missing), context),
        };
        self.rounds += 1;
        match next {
            Ok(Next::Step(_)) if self.rounds == MOST_ROUNDS => Some(Err(Failure::contended())),
            Ok(Next::Step(step)) => {
                self.step = step;
                None
            }
            Ok(Next::Reply(reply)) => Some(Ok(reply)),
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
    let done = |cas| Ok(Next::Reply(Reply::Done(context.receipt(cas))));
    match (added, read) {
        (Response::Done { cas: cas @ 1.. }, _) => done(cas),
        (added, Some(Response::Item { value, cas })) => {
            let entry = (context.read_lock)(&value);
            match added {
                _ if entry.token == owner(op) && cas == 0 => Ok(Next::Step(Step::Undo)),
                _ if entry.token == owner(op) => done(cas),
                // Whoever holds it, a waiter would find the server no better.
                Response::Failed(failure) => Err(failure),
                _ => Ok(Next::Reply(Reply::Held(entry))),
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
        Response::Item { value, cas } => Some((value, cas)),
        // Whatever is there, it is not our lock.
        Response::Failed(Failure { kind: FailureKind::Damaged, .. }) if owner(op).is_some() => None,
        Response::Failed(failure) => return Err(Failure { may_have_landed: false, ..failure }),
        Response::Done { .. } | Response::Declined => None,
    };
    let write = |cas| if cas == 0 { Err(no_cas()) } else { Ok(Next::Step(guarded_write(op, cas))) };
    Ok(Next::Reply(match (op, found) {
        (Op::Inspect, Some((value, _))) => Reply::Held((context.read_lock)(&value)),
        (Op::Read, Some((value, cas))) => Reply::Value(side_record(&value)?, context.receipt(cas)),
        (Op::Extend { .. } | Op::Release { .. }, Some((value, cas)))
            if (context.read_lock)(&value).token == owner(op) =>
        {
            return write(cas);
        }
        (Op::Replace { expected: Some(expected), .. }, Some((value, cas)))
            if value == expected.as_bytes() =>
        {
            return write(cas);
        }
        (Op::Replace { expected: None, .. }, None) => Reply::Done(None),
        _ => Reply::Missing,
    }))
}

fn after_write(response: Response, if_declined: Next, context: &Context) -> Result<Next, Failure> {
    match response {
        Response::Done { cas } => Ok(Next::Reply(Reply::Done(context.receipt(cas)))),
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

/// The token that makes a lock this request's own.
pub fn owner(op: &Op) -> Option<Uuid> {
    match op {
        Op::Take { record, .. } | Op::Release { record, .. } => Some(record.token),
        Op::Extend { token, .. } => Some(*token),
        _ => None,
    }
}

/// What `op` stores, which is empty if it stores nothing.
pub fn value(op: &Op, write_lock: impl FnOnce(&Record) -> String) -> String {
    match op {
        Op::Release { keep, .. } if keep.is_zero() => String::new(),
        Op::Take { record, .. } | Op::Extend { record, .. } | Op::Release { record, .. } => {
            write_lock(record)
        }
        Op::Replace { value: Some(value), .. } => value.to_string(),
        _ => String::new(),
    }
}

/// The seconds to ask for, so that what `op` stores is kept for long enough; 0 is for ever. Only
/// a lock's can reach `THIRTY_DAYS`.
pub fn lifetime(op: &Op) -> Option<u64> {
    let seconds = |time: &Duration| time.as_secs() + u64::from(time.subsec_nanos() > 0);
    match op {
        Op::Take { ttl, .. } | Op::Extend { ttl, .. } => Some(seconds(ttl) + HOLD_SLACK_SECS),
        Op::Release { keep, .. } if !keep.is_zero() => Some(seconds(keep) + KEEP_SLACK_SECS),
        Op::Replace { value: Some(_), ttl, .. } => {
            let ttl = ttl.filter(|&ttl| ttl <= Duration::from_secs(THIRTY_DAYS));
            Some(ttl.map_or(0, |ttl| (seconds(&ttl) + KEEP_SLACK_SECS).min(THIRTY_DAYS - 1)))
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use std::time::SystemTime;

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
