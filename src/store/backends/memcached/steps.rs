//! Carries out lock requests as memcached commands, a batch at a time.

use uuid::Uuid;

use super::clock::server_time;
use super::session::{Command, LONGEST_RELATIVE_EXPIRY, Response, Session};
use crate::rules::Instant;
use crate::store::api::{Answer, Entry, Failure, FailureKind, Op, Receipt, Reply, Request};
use crate::store::backends::cas::{owner, seconds_to_keep};

/// Enough for a stale CAS, a read and a write, twice over.
const MOST_ROUNDS: usize = 6;

/// What a request does next.
enum Step {
    /// With a read, which shows the holder if the add fails, and the CAS if it doesn't.
    Add,
    /// Spares a connection that keeps winning that read, at the price of a round trip if it loses.
    AddAlone,
    Read,
    Write(Receipt),
    Delete,
    /// Removes what was just added to a server that has no CAS.
    Undo,
    Answered(Answer),
}

pub struct Batch<'a> {
    requests: &'a [Request],
    steps: Vec<Step>,
    server_time: Option<u64>,
}

impl<'a> Batch<'a> {
    pub fn new(requests: &'a [Request]) -> Self {
        let first_step = |request: &Request| match request.op {
            Op::Take { .. } => Step::Add,
            Op::Extend { .. } | Op::Release { .. } => {
                request.receipt.map_or(Step::Read, Step::Write)
            }
            Op::Inspect => Step::Read,
            Op::Clear => Step::Delete,
            _ => Step::Answered(Err(Failure::new("keeps no side records"))),
        };
        Self { requests, steps: requests.iter().map(first_step).collect(), server_time: None }
    }

    /// Each round is one round trip, for all of the requests that still need one.
    pub fn run(&mut self, session: &mut impl Session) -> Result<(), Failure> {
        let is_long = |request: &&Request| expiry(&request.op, None).is_none();
        if let Some(token) = self.requests.iter().find(is_long).and_then(|long| owner(&long.op)) {
            let time = server_time(session, token);
            self.server_time = Some(time.map_err(|f| Failure { may_have_landed: false, ..f })?);
        }
        if session.is_winning() {
            let adds = self.steps.iter_mut().filter(|step| matches!(step, Step::Add));
            adds.for_each(|step| *step = Step::AddAlone);
        }
        for _ in 0..MOST_ROUNDS {
            if self.steps.iter().all(|step| matches!(step, Step::Answered(_))) {
                break;
            }
            let commands = self.next_commands(session.connection());
            let mut responses = session.exchange(&commands)?.into_iter();
            let (connection, at) = (session.connection(), Instant::now());
            let receipt = |version| Receipt { version, connection, at };
            for (request, step) in self.requests.iter().zip(&mut self.steps) {
                if !matches!(step, Step::Answered(_)) {
                    *step = advance(&request.op, step, &mut responses, receipt);
                }
            }
        }
        Ok(())
    }

    /// `result` is how the session went.
    pub fn answers(self, mut result: Result<(), Failure>) -> Vec<Answer> {
        // Damage is one lock's alone, and here there is no telling whose.
        if let Err(failure) = &mut result
            && failure.kind == FailureKind::Damaged
            && self.requests.len() > 1
        {
            failure.kind = FailureKind::Dropped;
        }
        let answer = |step| match (step, &result) {
            (Step::Answered(answer), _) => answer,
            (Step::Read, Err(failure)) => {
                Err(Failure { may_have_landed: false, ..failure.clone() })
            }
            (_, Err(failure)) => Err(failure.clone()),
            (_, Ok(())) => Err(Failure::contended()),
        };
        self.steps.into_iter().map(answer).collect()
    }

    fn next_commands(&mut self, connection: u64) -> Vec<Command<'a>> {
        let now = Instant::now();
        let mut commands = Vec::new();
        for (request, step) in self.requests.iter().zip(&mut self.steps) {
            if let Step::Write(receipt) = step
                && !receipt.is_fresh(connection, now)
            {
                *step = Step::Read;
            }
            let key = request.key.text.as_str();
            let Some(expiry) = expiry(&request.op, self.server_time) else {
                *step = Step::Answered(Err(Failure::new("can't keep a lock past the year 2038")));
                continue;
            };
            match (&*step, &request.op) {
                (Step::Answered(_), _) => {}
                (Step::Add | Step::AddAlone, Op::Take { record, .. }) => {
                    commands.push(Command::Add { key, value: record.to_value(), expiry });
                    commands.extend(matches!(step, Step::Add).then_some(Command::Get { key }));
                }
                (Step::Write(read), Op::Release { keep, .. }) if keep.is_zero() => {
                    commands.push(Command::Remove { key, cas: read.version });
                }
                (Step::Write(read), Op::Extend { record, .. } | Op::Release { record, .. }) => {
                    let (value, cas) = (record.to_value(), read.version);
                    commands.push(Command::Swap { key, value, expiry, cas });
                }
                (Step::Delete | Step::Undo, _) => commands.push(Command::Delete { key }),
                _ => commands.push(Command::Get { key }),
            }
        }
        commands
    }
}

fn advance(
    op: &Op,
    step: &Step,
    responses: &mut impl Iterator<Item = Response>,
    receipt: impl Fn(u64) -> Receipt,
) -> Step {
    let mut next = || responses.next().unwrap_or(Response::Declined);
    let reply = match (step, next()) {
        (Step::Add, added) => return after_add(op, added, next(), receipt),
        (Step::AddAlone, Response::Done { cas: Some(cas @ 1..) }) => {
            Reply::Done(Some(receipt(cas)))
        }
        (Step::AddAlone, Response::Failed(failure)) if failure.may_have_landed => {
            return Step::Answered(Err(failure));
        }
        (Step::AddAlone, _) => return Step::Add,
        (Step::Undo, _) => return Step::Answered(Err(no_cas())),
        (_, Response::Failed(failure)) => return Step::Answered(Err(failure)),
        (Step::Write(_), Response::Declined) => return Step::Read,
        (_, Response::Declined) => Reply::Missing,
        (_, Response::Done { cas }) => Reply::Done(cas.filter(|&cas| cas != 0).map(receipt)),
        (_, Response::Item { value, cas }) => {
            let entry = Entry::from_value(&value);
            match owner(op) {
                None => Reply::Held(entry),
                Some(token) if entry.token != Some(token) => Reply::Missing,
                Some(_) if cas == 0 => return Step::Answered(Err(no_cas())),
                Some(_) => return Step::Write(receipt(cas)),
            }
        }
    };
    Step::Answered(Ok(reply))
}

/// The item that is there decides, not the add's own response, which some clients misreport.
fn after_add(op: &Op, added: Response, read: Response, receipt: impl Fn(u64) -> Receipt) -> Step {
    let is_ours = |value: &[u8]| {
        let mut token = Uuid::encode_buffer();
        owner(op).is_some_and(|ours| {
            value.ends_with(ours.hyphenated().encode_lower(&mut token).as_bytes())
        })
    };
    Step::Answered(match (added, read) {
        (_, Response::Item { value, cas: 0 }) if is_ours(&value) => return Step::Undo,
        (_, Response::Item { value, cas }) if is_ours(&value) => {
            Ok(Reply::Done(Some(receipt(cas))))
        }
        (Response::Failed(failure), _) if failure.may_have_landed => Err(failure),
        (_, Response::Item { value, .. }) => Ok(Reply::Held(Entry::from_value(&value))),
        (Response::Failed(failure), _) => Err(failure),
        (_, Response::Failed(failure)) => Err(failure.in_doubt()),
        // The holder left between the two commands, or a proxy turned an outage into a refusal.
        _ => Err(Failure::contended()),
    })
}

/// The expiry that memcached needs to keep an item for as long as `op` asks. Past 30 days that is
/// a Unix time by the server's own clock, and from 2³¹ up the server misreads it.
fn expiry(op: &Op, server_time: Option<u64>) -> Option<u32> {
    let mut seconds = seconds_to_keep(op);
    if seconds > LONGEST_RELATIVE_EXPIRY.into() {
        seconds = seconds.checked_add(server_time?)?;
    }
    i32::try_from(seconds).ok().map(i32::cast_unsigned)
}

/// With `-C` every CAS is 0, and a binary write with CAS 0 is unconditional.
fn no_cas() -> Failure {
    Failure::new("has CAS turned off, so it can't tell one holder from the next")
        .hint("start it without -C")
}

#[cfg(test)]
mod tests {
    use std::time::{Duration, SystemTime};

    use super::*;
    use crate::store::api::{Key, Kind, Record};
    use crate::store::backends::memcached::session::oversized;

    fn record() -> Record {
        Record { holder: "a".into(), token: Uuid::nil(), acquired_at: SystemTime::UNIX_EPOCH }
    }

    #[test]
    fn one_locks_damage_is_not_put_down_to_the_rest_of_its_batch() {
        let request = Request::new(&Key::new(Kind::Lock, "job", "job".into()).into(), Op::Inspect);
        for (count, kind) in [(1, FailureKind::Damaged), (2, FailureKind::Dropped)] {
            for answer in Batch::new(&vec![request.clone(); count]).answers(Err(oversized())) {
                assert!(answer.is_err_and(|failure| failure.kind == kind));
            }
        }
    }

    #[test]
    fn expiry_rounds_up_and_adds_slack() {
        let take = |millis| Op::Take { record: record(), ttl: Duration::from_millis(millis) };
        for (millis, seconds) in [(1, 3), (1000, 3), (1900, 4), (2_591_998_000, 2_592_000)] {
            assert_eq!(expiry(&take(millis), None), Some(seconds));
        }
        let release = Op::Release { record: record(), keep: Duration::from_millis(4999) };
        assert_eq!(expiry(&release, None), Some(6));

        let thirty_days = take(2_592_000_000);
        assert_eq!(expiry(&thirty_days, None), None);
        assert_eq!(expiry(&thirty_days, Some(1_800_000_000)), Some(1_802_592_002));
        assert_eq!(expiry(&thirty_days, Some(2_147_000_000)), None);
    }
}
