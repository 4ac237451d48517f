//! The steps of a task, whose code JavaScript runs between them.

use napi::bindgen_prelude::Either;
use napi_derive::napi;
use tslock::binding::{Attempt, Backlog, Finished, HostedTask, Terms, from_millis};

use crate::client::RawClient;
use crate::convert::{LazyValue, RawError, or_error};
use crate::kept::Kept;
use crate::lock::RawLock;
use crate::options::unpack;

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

/// Gives what a `catchUp` has to run.
#[napi(catch_unwind)]
pub fn owed(
    client: Kept<RawClient>,
    name: String,
    numbers: &[f64],
    texts: Option<Vec<String>>,
    within: f64,
    each: bool,
) -> u32 {
    let (core, options, within) =
        (client.core.clone(), unpack(numbers, texts), from_millis(within));
    client.start(async move {
        let backlog = Backlog::read(&core, &name, &options?, within, each).await?;
        Ok(LazyValue::with(|| Kept::new(backlog)))
    })
}

#[napi(catch_unwind)]
pub fn is_caught_up(backlog: Kept<Backlog>) -> bool {
    backlog.is_empty()
}

/// Gives a task, or a skip. A backlog takes the place of the packed options.
#[napi(catch_unwind)]
pub fn begin_task(
    client: Kept<RawClient>,
    name: String,
    numbers: &[f64],
    texts: Option<Vec<String>>,
    outer: Option<Kept<HostedTask>>,
    backlog: Option<Kept<Backlog>>,
) -> u32 {
    let core = client.core.clone();
    let terms = match backlog {
        Some(backlog) => Ok(Terms::Owed(Backlog::clone(&backlog))),
        None => unpack(numbers, texts).map(|options| Terms::Given(options.into())),
    };
    let outer = outer.map(|outer| outer.scope().clone()).unwrap_or_default();
    client.start(async move {
        Ok(match HostedTask::begin(&core, &name, terms?, &outer).await? {
            Attempt::Won(task) => LazyValue::with(|| Kept::new(task)),
            Attempt::Skipped(skip) => {
                let error = skip.to_error(&name).into();
                LazyValue::new(RawSkip { error, is_failure: skip.is_failure })
            }
        })
    })
}

#[napi(catch_unwind)]
pub fn start_task(task: Kept<HostedTask>) -> Either<Kept<RawLock>, RawError> {
    or_error(task.start().map(|lock| Kept::new(RawLock(lock))))
}

#[napi(catch_unwind)]
pub fn record(task: Kept<HostedTask>, error_type: Option<String>) {
    task.record(error_type);
}

#[napi(catch_unwind)]
pub fn finish_task(client: Kept<RawClient>, task: Kept<HostedTask>) -> u32 {
    let open = task.end();
    client.start(async move {
        let Finished { lock_lost, is_failure } = open.finish().await;
        Ok(LazyValue::new(RawFinished { lock_lost, is_failure }))
    })
}
