//! Values as they cross to Python and Node. A duration is in milliseconds, and a record is as serde
//! writes it, so neither binding has code for any one field.

use std::time::Duration;

use serde_json::{Value, json};
use tslock_engine::LockHandle;
use tslock_rules::event::Event;
use tslock_rules::history::Health;
use tslock_rules::reason::Reason;
use tslock_rules::time::unix_millis;

/// A binding has refused NaN and negative numbers, and each call refuses what is too long.
pub fn from_millis(millis: f64) -> Duration {
    Duration::from_nanos((millis * 1e6).round() as u64)
}

/// The reverse of [`from_millis`].
pub fn to_millis(duration: Duration) -> f64 {
    duration.as_nanos() as f64 / 1e6
}

/// The fields that it has, but for `error`, which each binding makes an exception of.
pub fn event_json(event: &Event) -> String {
    let mut fields = json!({
        "kind": event.kind.as_str(),
        "name": event.name,
        "holder": event.holder,
        "reason": event.reason.map(Reason::as_str),
        "elapsed": event.elapsed.map(to_millis),
        "occurrence": event.occurrence,
        "attempt": event.attempt,
        "result": event.result,
    });
    fields.as_object_mut().into_iter().for_each(|all| all.retain(|_, value| !value.is_null()));
    fields.to_string()
}

/// What a lock tells of its run. A fence counts microseconds, so it fits a JavaScript number until
/// the year 2255.
pub fn lock_json(lock: &LockHandle) -> String {
    let due = lock.due().map(|due| {
        json!({
            "at": unix_millis(due.time()),
            "date": due.date(),
            "timezone": due.timezone(),
            "offset": due.offset_seconds(),
        })
    });
    let fields = json!({
        "occurrence": lock.occurrence(),
        "due": due,
        "attempt": lock.attempt(),
        "fence": lock.fence(),
        "slot": lock.slot(),
    });
    fields.to_string()
}

/// In Rust this is a method of the state, which is only a word in the other languages.
pub fn with_is_healthy(jobs: Vec<Health>) -> Vec<Value> {
    let fields = |job: Health| {
        let mut fields = json!(job);
        fields["is_healthy"] = job.state.is_healthy().into();
        fields
    };
    jobs.into_iter().map(fields).collect()
}
