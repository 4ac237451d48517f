//! Taking a lock, and a lock's calls.

use napi_derive::napi;
use tslock::binding::{self, LockHandle, from_millis, lock_json};

use crate::client::RawClient;
use crate::convert::{LazyValue, RawError};
use crate::kept::Kept;
use crate::options::unpack;

/// A lock that JavaScript has. It is dropped when it is collected.
pub struct RawLock(pub LockHandle);

impl Drop for RawLock {
    fn drop(&mut self) {
        self.0.collected();
    }
}

/// Gives a lock, or null.
#[napi(catch_unwind)]
pub fn try_lock(
    client: Kept<RawClient>,
    name: String,
    numbers: &[f64],
    texts: Option<Vec<String>>,
) -> u32 {
    let (core, options) = (client.core.clone(), unpack(numbers, texts));
    client.start(async move {
        Ok(core.try_lock(&name, &options?).await?.map_or_else(LazyValue::null, won))
    })
}

#[napi(catch_unwind)]
pub fn acquire(
    client: Kept<RawClient>,
    name: String,
    numbers: &[f64],
    texts: Option<Vec<String>>,
) -> u32 {
    let (core, options) = (client.core.clone(), unpack(numbers, texts));
    client.start(async move { Ok(won(core.acquire(&name, &options?).await?)) })
}

/// A lock on its way to its caller. It is given back if the call is cancelled first.
struct Unclaimed(Option<LockHandle>);

impl Drop for Unclaimed {
    fn drop(&mut self) {
        self.0.iter().for_each(LockHandle::discard_in_background);
    }
}

fn won(handle: LockHandle) -> LazyValue {
    let claim = |mut lock: Unclaimed| lock.0.take().map(RawLock).map(Kept::new);
    let lock = Unclaimed(Some(handle));
    LazyValue::with(move || claim(lock))
}

#[napi(catch_unwind)]
pub fn is_held(lock: Kept<RawLock>) -> bool {
    lock.0.is_held()
}

/// The *lost* error, once the signal has fired. Asking tells the task nothing.
#[napi(catch_unwind)]
pub fn loss(lock: Kept<RawLock>) -> Option<RawError> {
    lock.0.loss().map(RawError::from)
}

#[napi(catch_unwind)]
pub fn mark_told(lock: Kept<RawLock>) {
    lock.0.mark_told();
}

#[napi(catch_unwind)]
pub fn on_fired(subscriber: u32, client: Kept<RawClient>, lock: Kept<RawLock>) {
    let subscriber = client.driver.subscriber(subscriber);
    lock.0.on_fired(move || subscriber.notify(LazyValue::null()));
}

#[napi(catch_unwind)]
pub fn facts(lock: Kept<RawLock>) -> String {
    lock_json(&lock.0)
}

#[napi(catch_unwind)]
pub fn unlock(client: Kept<RawClient>, lock: Kept<RawLock>) -> u32 {
    let lock = lock.0.clone();
    client.start(async move { Ok(LazyValue::new(lock.unlock().await?)) })
}

#[napi(catch_unwind)]
pub fn leave(client: Kept<RawClient>, lock: Kept<RawLock>) -> u32 {
    let lock = lock.0.clone();
    client.start(async move {
        lock.leave().await;
        Ok(LazyValue::new(()))
    })
}

#[napi(catch_unwind)]
pub fn ask_lock(client: Kept<RawClient>, lock: Kept<RawLock>, request: String) -> u32 {
    let lock = lock.0.clone();
    client.start(async move { Ok(LazyValue::new(binding::ask_lock(&lock, &request).await?)) })
}

#[napi(catch_unwind)]
pub fn restart(client: Kept<RawClient>, lock: Kept<RawLock>, limit: f64, minimum: f64) -> u32 {
    let (lock, limit, minimum) = (lock.0.clone(), from_millis(limit), from_millis(minimum));
    client.start(async move { Ok(LazyValue::new(lock.restart(limit, minimum).await?)) })
}
