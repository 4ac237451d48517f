//! A lock's calls, and a task's.

use std::cell::RefCell;

use napi::bindgen_prelude::External;
use napi_derive::napi;
use tslock::binding::{Handle, Scope, Task, Via};

use crate::client::Client;
use crate::contain;
use crate::convert::{Failure, Reply, duration};

/// A lock that JavaScript has. It is dropped when it is collected.
pub struct Lock(Handle);

impl Drop for Lock {
    fn drop(&mut self) {
        contain(|| self.0.collected());
    }
}

/// A task that JavaScript has. Its scope outlives it, in the callbacks that it scheduled.
pub struct Running {
    task: RefCell<Option<Task>>,
    pub scope: Scope,
}

/// A win on its way to its caller. If the call is cancelled first, `discard` gives it back.
struct Unclaimed<T> {
    win: Option<T>,
    discard: fn(T),
}

impl<T> Drop for Unclaimed<T> {
    fn drop(&mut self) {
        self.win.take().into_iter().for_each(self.discard);
    }
}

impl<T> Unclaimed<T> {
    fn claim(mut self) -> Option<T> {
        self.win.take()
    }
}

pub fn won(handle: Handle) -> Reply {
    let unclaimed = Unclaimed { win: Some(handle), discard: |lock| lock.discard_in_background() };
    Reply::with(|| unclaimed.claim().map(|handle| External::new(Lock(handle))))
}

pub fn begun(task: Task) -> Reply {
    let unclaimed = Unclaimed { win: Some(task), discard: Task::discard_in_background };
    Reply::with(|| {
        unclaimed.claim().map(|task| {
            let (lock, scope) = (Lock(task.lock().clone()), task.scope().clone());
            (External::new(Running { task: RefCell::new(Some(task)), scope }), External::new(lock))
        })
    })
}

#[napi(catch_unwind)]
pub fn check_start(running: &External<Running>) -> Option<Failure> {
    running.task.borrow().as_ref()?.check_start().err().map(Failure::from)
}

/// Gives true if the lock was lost.
#[napi(catch_unwind)]
pub fn finish_task(id: u32, client: &External<Client>, running: &External<Running>) {
    let task = running.task.take().expect("a task is finished once");
    client.start(id, async move { Ok(Reply::new(task.finish(Via::Background).await)) });
}

#[napi(catch_unwind)]
pub fn is_held(lock: &External<Lock>) -> bool {
    lock.0.is_held()
}

#[napi(catch_unwind)]
pub fn is_lost(lock: &External<Lock>) -> bool {
    lock.0.is_lost()
}

#[napi(catch_unwind)]
pub fn on_lost(subscriber: u32, client: &External<Client>, lock: &External<Lock>) {
    let subscriber = client.driver.subscriber(subscriber);
    lock.0.on_lost(move || subscriber.notify(Reply::null()));
}

#[napi(catch_unwind)]
pub fn unlock(id: u32, client: &External<Client>, lock: &External<Lock>) {
    let lock = lock.0.clone();
    client.start(id, async move { Ok(Reply::new(lock.unlock(Via::Background).await?)) });
}

#[napi(catch_unwind)]
pub fn leave(id: u32, client: &External<Client>, lock: &External<Lock>) {
    let lock = lock.0.clone();
    client.start(id, async move {
        lock.leave(Via::Background).await;
        Ok(Reply::new(()))
    });
}

#[napi(catch_unwind)]
pub fn extend(id: u32, client: &External<Client>, lock: &External<Lock>, millis: f64) {
    write(id, client, lock, async move |lock| lock.extend(Via::Background, duration(millis)).await);
}

#[napi(catch_unwind)]
pub fn renew(id: u32, client: &External<Client>, lock: &External<Lock>, millis: f64) {
    write(id, client, lock, async move |lock| lock.renew(Via::Background, duration(millis)).await);
}

#[napi(catch_unwind)]
pub fn auto_renew(
    id: u32,
    client: &External<Client>,
    lock: &External<Lock>,
    interval: f64,
    max_lifetime: f64,
) {
    write(id, client, lock, async move |lock| {
        lock.auto_renew(Via::Background, duration(interval), duration(max_lifetime)).await
    });
}

#[napi(catch_unwind)]
pub fn restart(
    id: u32,
    client: &External<Client>,
    lock: &External<Lock>,
    limit: f64,
    minimum: f64,
) {
    write(id, client, lock, async move |lock| {
        lock.restart(Via::Background, duration(limit), duration(minimum)).await
    });
}

fn write(
    id: u32,
    client: &Client,
    lock: &Lock,
    change: impl AsyncFnOnce(Handle) -> tslock::Result<()> + 'static,
) {
    let lock = lock.0.clone();
    client.start(id, async move { change(lock).await.map(Reply::new).map_err(Failure::respelt) });
}
