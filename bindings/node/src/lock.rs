//! Taking a lock, and a lock's calls.

use napi::bindgen_prelude::External;
use napi_derive::napi;
use tslock::binding::{Io, LockHandle};

use crate::client::RawClient;
use crate::convert::{LazyValue, RawError, duration};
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
        Ok(core.try_lock(Io::Background, &name, &options?).await?.map_or_else(LazyValue::null, won))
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
    client.start(id, async move { Ok(won(core.acquire(Io::Background, &name, &options?).await?)) });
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

#[napi(catch_unwind)]
pub fn is_lost(lock: &External<RawLock>) -> bool {
    lock.0.is_lost()
}

#[napi(catch_unwind)]
pub fn occurrence(lock: &External<RawLock>) -> Option<String> {
    lock.0.occurrence().map(str::to_owned)
}

#[napi(catch_unwind)]
pub fn attempt(lock: &External<RawLock>) -> Option<u32> {
    lock.0.attempt()
}

/// A fence counts microseconds, so it fits a JavaScript number until the year 2255.
#[napi(catch_unwind)]
pub fn fence(lock: &External<RawLock>) -> Option<f64> {
    lock.0.fence().map(|fence| fence as f64)
}

#[napi(catch_unwind)]
pub fn slot(lock: &External<RawLock>) -> u32 {
    lock.0.slot()
}

#[napi(catch_unwind)]
pub fn on_lost(subscriber: u32, client: &External<RawClient>, lock: &External<RawLock>) {
    let subscriber = client.driver.subscriber(subscriber);
    lock.0.on_lost(move || subscriber.notify(LazyValue::null()));
}

#[napi(catch_unwind)]
pub fn unlock(id: u32, client: &External<RawClient>, lock: &External<RawLock>) {
    let lock = lock.0.clone();
    client.start(id, async move { Ok(LazyValue::new(lock.unlock(Io::Background).await?)) });
}

#[napi(catch_unwind)]
pub fn leave(id: u32, client: &External<RawClient>, lock: &External<RawLock>) {
    let lock = lock.0.clone();
    client.start(id, async move {
        lock.leave(Io::Background).await;
        Ok(LazyValue::new(()))
    });
}

#[napi(catch_unwind)]
pub fn extend(id: u32, client: &External<RawClient>, lock: &External<RawLock>, millis: f64) {
    write(id, client, lock, async move |lock| lock.extend(Io::Background, duration(millis)).await);
}

#[napi(catch_unwind)]
pub fn renew(id: u32, client: &External<RawClient>, lock: &External<RawLock>, millis: f64) {
    write(id, client, lock, async move |lock| lock.renew(Io::Background, duration(millis)).await);
}

#[napi(catch_unwind)]
pub fn auto_renew(
    id: u32,
    client: &External<RawClient>,
    lock: &External<RawLock>,
    interval: f64,
    max_lifetime: f64,
) {
    write(id, client, lock, async move |lock| {
        lock.auto_renew(Io::Background, duration(interval), duration(max_lifetime)).await
    });
}

#[napi(catch_unwind)]
pub fn restart(
    id: u32,
    client: &External<RawClient>,
    lock: &External<RawLock>,
    limit: f64,
    minimum: f64,
) {
    write(id, client, lock, async move |lock| {
        lock.restart(Io::Background, duration(limit), duration(minimum)).await
    });
}

fn write(
    id: u32,
    client: &RawClient,
    lock: &RawLock,
    change: impl AsyncFnOnce(LockHandle) -> tslock::Result<()> + 'static,
) {
    let lock = lock.0.clone();
    client.start(id, async move { change(lock).await.map(LazyValue::new).map_err(RawError::from) });
}
