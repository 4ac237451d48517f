//! How locks and side records are stored.

use jiff::Timestamp;
use serde_json::{Value, json};
use tslock_rules::names::check_env;
use tslock_store::api::{Entry, Key, Kind, Record, env_prefix, shorten};

/// DynamoDB's limit on a sort key, in bytes.
const LONGEST_KEY: usize = 1024;
/// So much of a key's start is left when it is shortened.
pub const LONGEST_PREFIX: usize = 960;

pub fn primary_key(key: &Key) -> Value {
    if key.kind.is_lock() {
        return json!({"_id": {"S": key.text}});
    }
    let namespace = &key.text[..key.text.len() - key.name.len() - 1];
    let short = shorten(key.name.clone(), LONGEST_KEY, char::len_utf8);
    json!({"recordKind": {"S": namespace}, "recordKey": {"S": short}})
}

pub fn key_of(kind: Kind, item: &Value) -> Value {
    let names = if kind.is_lock() { &["_id"][..] } else { &["recordKind", "recordKey"] };
    Value::from_iter(names.iter().map(|&name| (name, item[name].clone())))
}

pub fn lock(key: &Key, record: &Record, end: Timestamp) -> Value {
    let mut item = primary_key(key);
    item["lockUntil"] = time(Kind::Lock, end);
    item["lockedAt"] = time(Kind::Lock, record.acquired_at.try_into().unwrap_or_default());
    item["lockedBy"] = json!({"S": record.signature()});
    item
}

pub fn record(key: &Key, value: &str, end: Option<Timestamp>) -> Value {
    let mut item = primary_key(key);
    item["recordValue"] = json!({"S": value});
    if key.name.len() > LONGEST_KEY {
        item["recordName"] = json!({"S": key.name});
    }
    if let Some(end) = end {
        item["expiresAt"] = time(key.kind, end);
    }
    item
}

/// ShedLock compares times as text, so they all have one length. DynamoDB's TTL wants seconds.
pub fn time(kind: Kind, time: Timestamp) -> Value {
    match kind.is_lock() {
        true => json!({"S": format!("{time:.3}")}),
        false => json!({"N": time.as_second().to_string()}),
    }
}

/// It agrees with the conditions on writes: an end of the wrong type never comes.
pub fn is_live(kind: Kind, item: &Value, now: Timestamp) -> bool {
    if !kind.is_lock() {
        let end = item["expiresAt"]["N"].as_str().and_then(|it| it.parse::<f64>().ok());
        return end.is_none_or(|end| end > now.as_second() as f64);
    }
    let is_over = |end: &Value| end["S"].as_str().is_some_and(|end| *end <= *format!("{now:.3}"));
    !item.get("lockUntil").is_none_or(is_over)
}

/// `None` if the item is of another namespace.
pub fn name<'a>(kind: Kind, namespace: &str, item: &'a Value) -> Option<&'a str> {
    if !kind.is_lock() {
        return item["recordName"]["S"].as_str().or(item["recordKey"]["S"].as_str());
    }
    let id = item["_id"]["S"].as_str()?;
    let is_other_kind = id.split_once('+').is_some_and(|(env, rest)| {
        (rest.starts_with("tick:") || rest.starts_with("slot:")) && check_env(env).is_ok()
    });
    id.strip_prefix(&env_prefix(namespace)).filter(|_| kind != Kind::Lock || !is_other_kind)
}

pub fn entry(lock: &Value) -> Entry {
    let time = |name: &str| lock[name]["S"].as_str()?.parse::<Timestamp>().ok()?.try_into().ok();
    let holder = Entry::from_signature(lock["lockedBy"]["S"].as_str().unwrap_or_default());
    Entry { acquired_at: time("lockedAt"), expires_at: time("lockUntil"), ..holder }
}
