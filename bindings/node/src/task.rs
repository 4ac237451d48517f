//! The steps of a task, whose code JavaScript runs between them.

use std::cell::{Cell, RefCell};

use napi::bindgen_prelude::{Either, External};
use napi_derive::napi;
use tslock::Options;
use tslock::binding::{Attempt, Ending, Finished, Scope, Task};

use crate::client::RawClient;
use crate::convert::{LazyValue, RawError, duration, or_error};
use crate::lock::RawLock;
use crate::options::unpack;

/// A task that JavaScript has. Its scope outlives it, in the callbacks that it scheduled.
pub struct RawTask {
    task: RefCell<Option<Task>>,
    has_started: Cell<bool>,
    scope: Scope,
}

#[napi(object, object_from_js = false)]
pub struct RawSkip {
    pub error: RawError,
    pub is_failure: bool,
}

#[napi(object, object_from_js = false)]
pub struct RawFinished {
    pub lock_lost: bool,
    pub is_failure: bool,
}

/// Gives the options of one task for each due time that a `catchUp` owes.
#[napi(catch_unwind)]
pub fn owed(
    id: u32,
    client: &External<RawClient>,
    name: String,
    numbers: &[f64],
    texts: Option<Vec<String>>,
    within: f64,
    each: bool,
) {
    let (core, options) = (client.core.clone(), unpack(numbers, texts));
    client.start(id, async move {
        let owed = core.owed(&name, &options?, duration(within), each).await?;
        Ok(LazyValue::with(|| Vec::from_iter(owed.into_iter().map(External::new))))
    });
}

/// Gives a task, or a skip. Options from `owed` take the place of the packed ones.
#[napi(catch_unwind)]
pub fn begin_task(
    id: u32,
    client: &External<RawClient>,
    name: String,
    numbers: &[f64],
    texts: Option<Vec<String>>,
    outer: Option<&External<RawTask>>,
    owed: Option<&External<Options>>,
) {
    let core = client.core.clone();
    let options = owed.map_or_else(|| unpack(numbers, texts), |owed| Ok(Options::clone(owed)));
    let scope = outer.map(|outer| outer.scope.clone()).unwrap_or_default();
    client.start(id, async move {
        Ok(match core.begin_task(&name, &options?, &scope).await? {
            Attempt::Won(task) => begun(task),
            Attempt::Skipped(skip) => {
                let error = skip.to_error(&name).into();
                LazyValue::new(RawSkip { error, is_failure: skip.is_failure })
            }
        })
    });
}

fn begun(task: Task) -> LazyValue {
    LazyValue::unless_cancelled(task, Task::discard_in_background, |task| {
        let (scope, has_started) = (task.scope().clone(), Cell::new(false));
        External::new(RawTask { task: RefCell::new(Some(task)), has_started, scope })
    })
}

/// Called just before the task's code. After an error, the task is finished without being run.
#[napi(catch_unwind)]
pub fn start_task(raw: &External<RawTask>) -> Either<External<RawLock>, RawError> {
    let started = raw.task.borrow_mut().as_mut().expect("a task starts before it ends").start();
    raw.has_started.set(started.is_ok());
    or_error(started.map(|lock| External::new(RawLock(lock))))
}

/// `error_type` names what the task threw, if it did.
#[napi(catch_unwind)]
pub fn finish_task(
    id: u32,
    client: &External<RawClient>,
    raw: &External<RawTask>,
    error_type: Option<String>,
) {
    let task = raw.task.take().expect("a task is finished once");
    let ending = match error_type {
        _ if !raw.has_started.get() => Ending::NotStarted,
        Some(error_type) => Ending::Failed(error_type),
        None => Ending::Succeeded(None),
    };
    client.start(id, async move {
        let Finished { lock_lost, is_failure } = task.finish(ending).await;
        Ok(LazyValue::new(RawFinished { lock_lost, is_failure }))
    });
}
