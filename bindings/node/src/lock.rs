//! Taking a lock, and a lock's calls.

use napi::bindgen_prelude::External;
use napi_derive::napi;
use serde::Deserialize;
use serde_json::json;
use tslock::binding::LockHandle;

use crate::client::RawClient;
use crate::convert::{LazyValue, RawError, duration, from_json};
use crate::options::unpack;
use crate::panics::contain;

/// A lock that JavaScript has. It is dropped when it is collected.
pub struct RawLock(pub LockHandle);

impl Drop for RawLock {
    fn drop(&mut self) {
        contain(|| self.0.collected());
    }
}

/// Gives a lock, or null.
#[napi(catch_unwind)]
pub fn try_lock(
    id: u32,
    client: &External<RawClient>,
    name: String,
    numbers: &[f64],
    texts: Option<Vec<String>>,
) {
    let (core, options) = (client.core.clone(), unpack(numbers, texts));
    client.start(id, async move {
        Ok(core.try_lock(&name, &options?).await?.map_or_else(LazyValue::null, won))
    });
}

#[napi(catch_unwind)]
pub fn acquire(
    id: u32,
    client: &External<RawClient>,
    name: String,
    numbers: &[f64],
    texts: Option<Vec<String>>,
) {
    let (core, options) = (client.core.clone(), unpack(numbers, texts));
    client.start(id, async move { Ok(won(core.acquire(&name, &options?).await?)) });
}

fn won(handle: LockHandle) -> LazyValue {
    LazyValue::unless_cancelled(
        handle,
        |lock| lock.discard_in_background(),
        |lock| External::new(RawLock(lock)),
    )
}

#[napi(catch_unwind)]
pub fn is_held(lock: &External<RawLock>) -> bool {
    lock.0.is_held()
}

/// The *lost* error, once the signal has fired. Asking tells the task nothing.
#[napi(catch_unwind)]
pub fn loss(lock: &External<RawLock>) -> Option<RawError> {
    lock.0.loss().map(RawError::from)
}

#[napi(catch_unwind)]
pub fn mark_told(lock: &External<RawLock>) {
    lock.0.mark_told();
}

#[napi(catch_unwind)]
pub fn on_fired(subscriber: u32, client: &External<RawClient>, lock: &External<RawLock>) {
    let subscriber = client.driver.subscriber(subscriber);
    lock.0.on_fired(move || subscriber.notify(LazyValue::null()));
}

/// As JSON. A fence counts microseconds, so it fits a JavaScript number until the year 2255.
#[napi(catch_unwind)]
pub fn facts(lock: &External<RawLock>) -> String {
    let lock = &lock.0;
    let due = lock.due().map(
        |due| json!({ "at": due.to_string(), "date": due.date(), "timezone": due.timezone() }),
    );
    let facts = json!({
        "occurrence": lock.occurrence(),
        "due": due,
        "attempt": lock.attempt(),
        "fence": lock.fence(),
        "slot": lock.slot(),
    });
    facts.to_string()
}

#[napi(catch_unwind)]
pub fn unlock(id: u32, client: &External<RawClient>, lock: &External<RawLock>) {
    let lock = lock.0.clone();
    client.start(id, async move { Ok(LazyValue::new(lock.unlock().await?)) });
}

#[napi(catch_unwind)]
pub fn leave(id: u32, client: &External<RawClient>, lock: &External<RawLock>) {
    let lock = lock.0.clone();
    client.start(id, async move {
        lock.leave().await;
        Ok(LazyValue::new(()))
    });
}

#[derive(Deserialize)]
#[serde(tag = "call", rename_all = "camelCase")]
enum Change {
    Extend { length: f64 },
    Renew { length: f64 },
    AutoRenew { interval: f64, lifetime: f64 },
    Restart { limit: f64, minimum: f64 },
}

#[napi(catch_unwind)]
pub fn change(id: u32, client: &External<RawClient>, lock: &External<RawLock>, change: String) {
    let lock = lock.0.clone();
    client.start(id, async move {
        match from_json(&change) {
            Change::Extend { length } => lock.extend(duration(length)).await?,
            Change::Renew { length } => lock.renew(duration(length)).await?,
            Change::AutoRenew { interval, lifetime } => {
                lock.auto_renew(duration(interval), duration(lifetime)).await?;
            }
            Change::Restart { limit, minimum } => {
                lock.restart(duration(limit), duration(minimum)).await?;
            }
        }
        Ok(LazyValue::new(()))
    });
}
