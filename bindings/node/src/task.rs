//! The steps of a task, whose code JavaScript runs between them.

use std::cell::RefCell;

use napi::bindgen_prelude::External;
use napi_derive::napi;
use tslock::binding::{Attempt, Io, Scope, Task};

use crate::client::RawClient;
use crate::convert::{LazyValue, RawError, options};
use crate::lock::RawLock;

/// A task that JavaScript has. Its scope outlives it, in the callbacks that it scheduled.
pub struct RawTask {
    task: RefCell<Option<Task>>,
    pub scope: Scope,
}

/// Gives a task and its lock, or the name of the holder.
#[napi(catch_unwind)]
pub fn begin_task(
    id: u32,
    client: &External<RawClient>,
    name: String,
    packed: &[f64],
    outer: Option<&External<RawTask>>,
) {
    let (core, options) = (client.core.clone(), options(packed));
    let scope = outer.map(|outer| outer.scope.clone()).unwrap_or_default();
    client.start(id, async move {
        Ok(match core.begin_task(Io::Background, &name, &options?, &scope).await? {
            Attempt::Won(task) => begun(task),
            Attempt::Skipped(tslock::binding::Skip { holder, .. }) => LazyValue::new(holder),
        })
    });
}

fn begun(task: Task) -> LazyValue {
    LazyValue::unless_cancelled(task, Task::discard_in_background, |task| {
        let (lock, scope) = (RawLock(task.lock().clone()), task.scope().clone());
        (External::new(RawTask { task: RefCell::new(Some(task)), scope }), External::new(lock))
    })
}

#[napi(catch_unwind)]
pub fn check_start(task: &External<RawTask>) -> Option<RawError> {
    task.task.borrow().as_ref()?.start().err().map(RawError::from)
}

/// Gives true if the lock was lost.
#[napi(catch_unwind)]
pub fn finish_task(id: u32, client: &External<RawClient>, task: &External<RawTask>) {
    let task = task.task.take().expect("a task is finished once");
    client.start(id, async move {
        Ok(LazyValue::new(
            task.finish(Io::Background, tslock::binding::Ending::Succeeded(None)).await,
        ))
    });
}
