//! Each operation, as transactions on one key.
//!
//! A key runs out with its lease. A lease's length can't be changed, so every write has a new one,
//! and revokes the one that it replaces.

use std::time::Duration;

use serde_json::json;
use tslock_store::api::{Answer, Entry, Failure, Kind, Op, Receipt, Record, Reply, Request, Taken};
use tslock_store::ruling::{Item, Ruling, judge, show};

use super::gateway::{Empty, Gateway};
use super::messages::{self, Expected, KeyValue, NO_LEASE, Range, Transaction, encode};

const PAGE: usize = 500;
/// etcd's limit, of 285 years. A record that is wanted for longer is kept for ever.
const LONGEST_LEASE: Duration = Duration::from_secs(9_000_000_000);

pub fn prefix(kind: Kind, namespace: &str) -> String {
    format!("{}:{namespace}:", if kind.is_lock() { "shedlock" } else { "tslock" })
}

pub fn carry_out(gateway: &mut Gateway, request: &Request) -> Answer {
    let (key, kind, op) = (request.key.text.as_str(), request.key.kind, &request.op);
    let lease = if let Some(Receipt::Lease(lease)) = request.receipt { Some(lease) } else { None };
    match op {
        Op::Take { record, ttl } => take(gateway, key, &record.to_value(), *ttl),
        Op::Extend { record, ttl, .. } => {
            rewrite(gateway, key, op, lease, record, Some((&record.to_value(), *ttl)))
        }
        Op::Release { record, keep } if keep.is_zero() => match lease {
            Some(lease) => release(gateway, key, record, lease),
            None => rewrite(gateway, key, op, lease, record, None),
        },
        Op::Release { record, keep } => {
            if gateway.moment.is_none() {
                get(gateway, key)?;
            }
            let (value, now) = (record.to_value(), tslock_runtime::now());
            let value = gateway.moment.map(|it| it.annotate(&value, *keep, now)).unwrap_or(value);
            rewrite(gateway, key, op, lease, record, Some((&value, *keep)))
        }
        Op::Clear => {
            let delete = messages::swap(key, Expected::Anything, None, NO_LEASE);
            let Some(old) = gateway.call::<Transaction>("kv/txn", &delete)?.found() else {
                return op.unmatched();
            };
            // Another program's lease may have other keys, and ShedLock's unlock fails without its own.
            if !kind.is_lock() || old.token().is_some() {
                revoke(gateway, old.lease)?;
            }
            op.done(None)
        }
        Op::Replace { expected, value, ttl } => {
            let expected = expected.as_ref().map(|it| Expected::Value(it.as_bytes()));
            let new = value.as_deref().map(|value| (value, ttl.unwrap_or(Duration::MAX)));
            let swapped = swap(gateway, key, expected.unwrap_or(Expected::Nothing), new)?;
            op.done_if(matches!(swapped, Swap::Done { .. }))
        }
        Op::List { namespace, prefix: start, cursor } => {
            list(gateway, &prefix(kind, namespace), start, cursor.as_deref())
        }
        _ => Err(Failure::new("has no such operation")),
    }
}

pub fn read(gateway: &mut Gateway, requests: &[Request]) -> Result<Vec<Answer>, Failure> {
    let step = |request: &Request| json!({"request_range": {"key": encode(&request.key.text)}});
    let steps = json!({"success": Vec::from_iter(requests.iter().map(step))});
    let transaction = gateway.call::<Transaction>("kv/txn", &steps)?;
    let op = &requests[0].op;
    let is_live = |found: &KeyValue| !(matches!(op, Op::Inspect) && is_overdue(gateway, found));
    let answer = |found: Option<KeyValue>| show(op, found.filter(is_live).as_ref());
    Ok(transaction.each_found().map(answer).collect())
}

impl Item for KeyValue {
    fn entry(&self) -> Entry {
        Entry::from_value(&self.value)
    }

    fn value(&self) -> Option<&[u8]> {
        Some(&self.value)
    }
}

fn is_overdue(gateway: &Gateway, lock: &KeyValue) -> bool {
    gateway.moment.is_some_and(|now| now.is_past_the_end_of(&lock.value))
}

fn take(gateway: &mut Gateway, key: &str, value: &str, ttl: Duration) -> Answer {
    let swapped = match swap(gateway, key, Expected::Nothing, Some((value, ttl)))? {
        Swap::Refused(Some(old)) if is_overdue(gateway, &old) => {
            swap(gateway, key, Expected::Leased(&old.value, old.lease), Some((value, ttl)))?
        }
        swapped => swapped,
    };
    match swapped {
        Swap::Done { lease } => Ok(Reply::Take(Taken::Granted(Some(Receipt::Lease(lease))))),
        Swap::Refused(Some(found)) => Ok(Reply::Take(Taken::Held(found.entry()))),
        Swap::Refused(None) => Err(Failure::contended()),
    }
}

fn get(gateway: &mut Gateway, key: &str) -> Result<Option<KeyValue>, Failure> {
    Ok(gateway.call::<Range>("kv/range", &json!({"key": encode(key)}))?.kvs.pop())
}

/// etcd compares only whole values, so this starts from the likely one.
///
/// It compares the lease too. A lease runs from its grant, so a write that was held up after that
/// would move the key to one that ends sooner than the holder has since been told.
fn rewrite(
    gateway: &mut Gateway,
    key: &str,
    op: &Op,
    lease: Option<u64>,
    record: &Record,
    new: Option<(&str, Duration)>,
) -> Answer {
    let mut stored = match lease.filter(|_| op.owner() == Some(record.token)) {
        Some(lease) => {
            Some(KeyValue { value: record.to_value().into(), lease, ..KeyValue::default() })
        }
        None => get(gateway, key)?,
    };
    for _ in 0..2 {
        let (Ruling::Write, Some(ours)) = (judge(op, stored.as_ref()), stored) else {
            return op.unmatched();
        };
        match swap(gateway, key, Expected::Leased(&ours.value, ours.lease), new)? {
            Swap::Done { lease } => return op.done(Some(Receipt::Lease(lease))),
            Swap::Refused(found) => stored = found,
        }
    }
    Err(Failure::contended())
}

/// In one round trip. No key but this record's was ever put on `lease`.
fn release(gateway: &mut Gateway, key: &str, record: &Record, lease: u64) -> Answer {
    let value = record.to_value();
    gateway.send("kv/txn", &messages::swap(key, Expected::Value(value.as_bytes()), None, NO_LEASE));
    start_revoking(gateway, lease);
    let deleted = gateway.receive::<Transaction>().map_err(Failure::in_doubt)?;
    finish_revoking(gateway)?;
    Ok(Reply::Release { was_ours: deleted.succeeded })
}

enum Swap {
    Done { lease: u64 },
    Refused(Option<KeyValue>),
}

/// Stores a value for so long, or with `None` deletes the key.
fn swap(
    gateway: &mut Gateway,
    key: &str,
    expected: Expected,
    new: Option<(&str, Duration)>,
) -> Result<Swap, Failure> {
    let ttl = new.map(|(_, ttl)| ttl).filter(|&ttl| ttl < LONGEST_LEASE);
    // Choosing the id here lets the write follow the grant without waiting for it.
    let lease = if ttl.is_some() { new_lease_id()? } else { NO_LEASE };
    if let Some(ttl) = ttl {
        let seconds = ttl.as_nanos().div_ceil(1_000_000_000).to_string();
        gateway.send("lease/grant", &json!({"ID": lease.to_string(), "TTL": seconds}));
    }
    gateway.send("kv/txn", &messages::swap(key, expected, new.map(|(value, _)| value), lease));
    if ttl.is_some() {
        // The write may yet succeed, if the grant did in spite of the error.
        gateway
            .receive::<Empty>()
            .map_err(|it| if it.is_permanent() { it } else { it.in_doubt() })?;
    }
    let transaction = match gateway.receive::<Transaction>() {
        Err(failure) if failure.is_permanent() => return revoke(gateway, lease).and(Err(failure)),
        transaction => transaction?,
    };
    if !transaction.succeeded {
        revoke(gateway, lease)?;
        return Ok(Swap::Refused(transaction.found()));
    }
    revoke(gateway, transaction.found().map_or(NO_LEASE, |old| old.lease))?;
    Ok(Swap::Done { lease })
}

/// Positive as a signed number, and never `NO_LEASE`.
fn new_lease_id() -> Result<u64, Failure> {
    let random = rand::TryRng::try_next_u64(&mut rand::rngs::SysRng);
    let random = random.map_err(|_| Failure::new("can't be used without random numbers"))?;
    Ok(random >> 1 | 1)
}

/// A lease with no key would only take up memory until it ran out.
fn revoke(gateway: &mut Gateway, lease: u64) -> Result<(), Failure> {
    if lease == NO_LEASE {
        return Ok(());
    }
    start_revoking(gateway, lease);
    finish_revoking(gateway)
}

fn start_revoking(gateway: &mut Gateway, lease: u64) {
    gateway.send("lease/revoke", &json!({"ID": lease.cast_signed().to_string()}));
}

/// Only a broken connection matters.
fn finish_revoking(gateway: &mut Gateway) -> Result<(), Failure> {
    match gateway.receive::<Empty>() {
        Err(failure) if gateway.unanswered > 0 => Err(failure),
        _ => Ok(()),
    }
}

fn list(gateway: &mut Gateway, prefix: &str, start: &str, cursor: Option<&str>) -> Answer {
    let first = format!("{prefix}{start}");
    // No UTF-8 has the byte that ends the range.
    let end = encode([first.as_bytes(), &[0xff]].concat());
    let from = cursor.map_or_else(|| encode(&first), String::from);
    let page = json!({"key": from, "range_end": end, "limit": PAGE, "keys_only": true});
    let Range { kvs, more } = gateway.call("kv/range", &page)?;
    let name =
        |found: &KeyValue| Some(str::from_utf8(&found.key).ok()?.strip_prefix(prefix)?.into());
    let next = kvs.last().filter(|_| more).map(|last| encode([&last.key[..], &[0]].concat()));
    Ok(Reply::List { names: kvs.iter().filter_map(name).collect(), next })
}
