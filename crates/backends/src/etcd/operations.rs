//! Each operation, as transactions on one key.
//!
//! A key runs out with its lease. A lease's length can't be changed, so every write has a new one,
//! and revokes the one that it replaces.

use std::time::Duration;

use serde_json::json;
use tslock_store::api::{Answer, Entry, Failure, Kind, Op, Receipt, Record, Reply, Request};
use tslock_store::damage::side_record;
use uuid::Uuid;

use super::gateway::{Empty, Gateway};
use super::messages::{self, Expected, KeyValue, NO_LEASE, Range, Transaction, encode};

const PAGE: usize = 500;
/// etcd's limit, of 285 years. A record that is wanted for longer is kept for ever.
const LONGEST_LEASE: Duration = Duration::from_secs(9_000_000_000);

pub fn prefix(kind: Kind, namespace: &str) -> String {
    format!("{}:{namespace}:", if kind.is_lock() { "shedlock" } else { "tslock" })
}

pub fn carry_out(gateway: &mut Gateway, request: &Request) -> Answer {
    let (key, kind) = (request.key.text.as_str(), request.key.kind);
    let lease = request.receipt.map(|receipt| receipt.version);
    match &request.op {
        Op::Take { record, ttl } => take(gateway, key, &record.to_value(), *ttl),
        Op::Extend { token, record, ttl } => {
            rewrite(gateway, key, *token, lease, record, Some((&record.to_value(), *ttl)))
        }
        Op::Release { record, keep } if keep.is_zero() => match lease {
            Some(lease) => release(gateway, key, record, lease),
            None => rewrite(gateway, key, record.token, lease, record, None),
        },
        Op::Release { record, keep } => {
            if gateway.moment.is_none() {
                get(gateway, key)?;
            }
            let (value, now) = (record.to_value(), tslock_runtime::now());
            let value =
                gateway.moment.and_then(|it| it.annotate(&value, *keep, now)).unwrap_or(value);
            rewrite(gateway, key, record.token, lease, record, Some((&value, *keep)))
        }
        Op::Clear => {
            let delete = messages::swap(key, Expected::Anything, None, NO_LEASE);
            let Some(old) = gateway.call::<Transaction>("kv/txn", &delete)?.found() else {
                return Ok(Reply::Missing);
            };
            // Another program's lease may have other keys, and ShedLock's unlock fails without its own.
            if !kind.is_lock() || Entry::from_value(&old.value).token.is_some() {
                revoke(gateway, old.lease)?;
            }
            Ok(Reply::Done(None))
        }
        Op::Replace { expected, value, ttl } => {
            let expected = expected.as_ref().map(|it| Expected::Value(it.as_bytes()));
            let new = value.as_deref().map(|value| (value, ttl.unwrap_or(Duration::MAX)));
            Ok(match swap(gateway, key, expected.unwrap_or(Expected::Nothing), new)? {
                Swap::Done { .. } => Reply::Done(None),
                Swap::Refused(_) => Reply::Missing,
            })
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
    let answer = |found: Option<KeyValue>| match (found, &requests[0].op) {
        (None, _) => Ok(Reply::Missing),
        (Some(found), Op::Inspect) if is_overdue(gateway, &found) => Ok(Reply::Missing),
        (Some(found), Op::Inspect) => Ok(held(found)),
        (Some(found), _) => Ok(Reply::Value(side_record(&found.value)?, None)),
    };
    Ok(transaction.each_found().map(answer).collect())
}

pub fn inspect(gateway: &mut Gateway, key: &str) -> Answer {
    Ok(get(gateway, key)?.filter(|it| !is_overdue(gateway, it)).map_or(Reply::Missing, held))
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
        Swap::Done { lease } => Ok(done(lease)),
        Swap::Refused(found) => found.map(held).ok_or_else(Failure::contended),
    }
}

fn get(gateway: &mut Gateway, key: &str) -> Result<Option<KeyValue>, Failure> {
    Ok(gateway.call::<Range>("kv/range", &json!({"key": encode(key)}))?.kvs.pop())
}

fn held(found: KeyValue) -> Reply {
    Reply::Held(Entry::from_value(&found.value))
}

/// The receipt names the lease, for the next write.
fn done(lease: u64) -> Reply {
    Reply::Done(Some(Receipt { version: lease, connection: 0, at: tslock_runtime::now() }))
}

/// etcd compares only whole values, so this starts from the likely one.
///
/// It compares the lease too. A lease runs from its grant, so a write that was held up after that
/// would move the key to one that ends sooner than the holder has since been told.
fn rewrite(
    gateway: &mut Gateway,
    key: &str,
    token: Uuid,
    lease: Option<u64>,
    record: &Record,
    new: Option<(&str, Duration)>,
) -> Answer {
    let mut stored = match lease.filter(|_| token == record.token) {
        Some(lease) => {
            Some(KeyValue { value: record.to_value().into(), lease, ..KeyValue::default() })
        }
        None => get(gateway, key)?,
    };
    for _ in 0..2 {
        let Some(ours) = stored.filter(|it| Entry::from_value(&it.value).token == Some(token))
        else {
            return Ok(Reply::Missing);
        };
        match swap(gateway, key, Expected::Leased(&ours.value, ours.lease), new)? {
            Swap::Done { lease } => return Ok(done(lease)),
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
    Ok(if deleted.succeeded { Reply::Done(None) } else { Reply::Missing })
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
    Ok(Reply::Names { names: kvs.iter().filter_map(name).collect(), next })
}
