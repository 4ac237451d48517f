//! Locks and side records for a store that can read a key, write it if its version is unchanged, and
//! list its keys, and whose items stay after they have run out.

use tslock_rules::Instant;

use crate::api::{Answer, Change, Failure, Key, Op, Receipt, Reply, Request, Written};
use crate::ruling::{Item, Ruling, judge, show};
use crate::sequential::Exchange;

/// Of a read and a write. The engine pauses before it tries more.
const MOST_ROUNDS: usize = 2;

/// Why an operation ended early.
pub enum Stop {
    /// It ends the connection.
    Broken(Failure),
    /// The connection is still in step.
    Failed(Failure),
}

impl From<Failure> for Stop {
    fn from(failure: Failure) -> Self {
        Self::Failed(failure)
    }
}

pub trait VersionedItem: Item {
    fn version(&self) -> &str;

    /// Whether it had yet to run out when it was read. A failure is that there is no telling.
    fn is_live(&self) -> Result<bool, Failure>;
}

/// What a read found under one key.
pub type Found<T> = Result<Option<T>, Failure>;

/// Each call returns by its deadline.
pub trait Versioned: Send {
    type Item: VersionedItem;

    /// It answers for each key, in order. The outer failure ends the connection.
    fn read(&mut self, keys: &[&Key], deadline: Instant)
    -> Result<Vec<Found<Self::Item>>, Failure>;

    /// Makes `change` if the key has `version`, or with `None`, if it has no item.
    fn write(
        &mut self,
        key: &Key,
        change: Change,
        version: Option<&str>,
        deadline: Instant,
    ) -> Result<Written, Stop>;

    /// As `Op::List`.
    fn list(
        &mut self,
        namespace: &str,
        prefix: &str,
        cursor: Option<&str>,
        deadline: Instant,
    ) -> Result<Reply, Stop>;

    /// As `Op::Prune`.
    fn prune(
        &mut self,
        namespace: &str,
        cursor: Option<&str>,
        deadline: Instant,
    ) -> Result<Reply, Stop>;

    /// As `Connection::is_alive`.
    fn is_alive(&mut self) -> bool;
}

pub fn versioned(store: impl Versioned) -> impl Exchange {
    Operations { store, is_losing: false }
}

struct Operations<S> {
    store: S,
    /// Whether the last take found its lock held. The next then looks before it writes.
    is_losing: bool,
}

impl<S: Versioned> Exchange for Operations<S> {
    fn read(&mut self, requests: &[Request], deadline: Instant) -> Result<Vec<Answer>, Failure> {
        let keys = Vec::from_iter(requests.iter().map(|request| &*request.key));
        let answer = |(request, found): (&Request, Found<S::Item>)| {
            show(&request.op, live(found?.as_ref())?)
        };
        Ok(requests.iter().zip(self.store.read(&keys, deadline)?).map(answer).collect())
    }

    fn carry_out(&mut self, request: &Request, deadline: Instant) -> Result<Answer, Failure> {
        let outcome = match &request.op {
            Op::List { namespace, prefix, cursor } => {
                self.store.list(namespace, prefix, cursor.as_deref(), deadline)
            }
            Op::Prune { namespace, cursor } => {
                self.store.prune(namespace, cursor.as_deref(), deadline)
            }
            _ => self.change(request, deadline),
        };
        match outcome {
            Ok(reply) => Ok(Ok(reply)),
            Err(Stop::Failed(failure)) => Ok(Err(failure)),
            Err(Stop::Broken(failure)) => Err(failure),
        }
    }

    fn is_alive(&mut self) -> bool {
        self.store.is_alive()
    }
}

impl<S: Versioned> Operations<S> {
    fn change(&mut self, request: &Request, deadline: Instant) -> Result<Reply, Stop> {
        let (key, op) = (&*request.key, &request.op);
        if let Some(version) = self.likely_version(request)
            && let Written::Done(receipt) =
                self.store.write(key, op.change(), version.as_deref(), deadline)?
        {
            return Ok(op.done(receipt)?);
        }
        for _ in 0..MOST_ROUNDS {
            let found = self.store.read(&[key], deadline).map_err(Stop::Broken)?.pop();
            let found = found.ok_or_else(Failure::misfit)??;
            let current = match live(found.as_ref()) {
                Err(_) if matches!(op, Op::Clear) => found.as_ref(),
                current => current?,
            };
            if let Op::Take { .. } = op {
                self.is_losing = current.is_some();
            }
            if let Ruling::Answer(answer) = judge(op, current) {
                return Ok(answer?);
            }
            let version = found.as_ref().map(VersionedItem::version);
            if let Written::Done(receipt) = self.store.write(key, op.change(), version, deadline)? {
                return Ok(op.done(receipt)?);
            }
        }
        Err(Failure::contended().into())
    }

    /// A guess that may spare a read, where `Some(None)` is that there is no item.
    fn likely_version(&self, request: &Request) -> Option<Option<String>> {
        match (&request.op, request.receipt) {
            (Op::Take { .. }, _) => (!self.is_losing).then_some(None),
            (Op::Replace { expected: None, value, .. }, _) => value.is_some().then_some(None),
            (_, Some(Receipt::Version { number, good_until }))
                if tslock_runtime::now() < good_until =>
            {
                Some(Some(number.to_string()))
            }
            _ => None,
        }
    }
}

fn live<T: VersionedItem>(found: Option<&T>) -> Found<&T> {
    found.map_or(Ok(None), |item| Ok(item.is_live()?.then_some(item)))
}
