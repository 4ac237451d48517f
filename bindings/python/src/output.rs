//! The core's values, as keywords for the dataclasses in `_types.py`.
//!
//! Python makes the instances. Its code must not run above a Rust frame, since at exit it ends a
//! daemon thread by unwinding it.

use std::time::SystemTime;

use pyo3::prelude::*;
use pyo3::types::{PyDateTime, PyDict, PyTuple};
use tslock::{Event, Health, Listing, Reason, Run, Status};

use crate::errors::exception;

/// Becomes a `dict`.
pub struct Fields<T>(pub T);

macro_rules! fields {
    ($type:ty, |$py:ident, $value:ident| { $($name:ident: $field:expr,)* }) => {
        impl<'py> IntoPyObject<'py> for Fields<$type> {
            type Target = PyDict;
            type Output = Bound<'py, PyDict>;
            type Error = PyErr;

            fn into_pyobject(self, $py: Python<'py>) -> PyResult<Self::Output> {
                let (fields, $value) = (PyDict::new($py), self.0);
                $(fields.set_item(stringify!($name), $field)?;)*
                Ok(fields)
            }
        }
    };
}

fields!(Status, |py, status| {
    name: status.name,
    holder: status.holder,
    acquired_at: time(py, status.acquired_at),
    expires_at: time(py, status.expires_at),
    slots_held: status.slots_held,
});

fields!(Event, |py, event| {
    kind: event.kind.as_str(),
    name: event.name,
    holder: event.holder,
    reason: event.reason.map(Reason::as_str),
    elapsed: event.elapsed.map(|elapsed| elapsed.as_secs_f64()),
    error: event.error.map(|error| exception(py, &error).into_value(py)),
});

fields!(Run, |py, run| {
    occurrence: run.occurrence,
    attempt: run.attempt,
    holder: run.holder,
    started_at: time(py, Some(run.started_at)),
    finished_at: time(py, run.finished_at),
    result: run.result.as_str(),
    detail: run.detail,
});

fields!(Listing, |py, listing| {
    name: listing.name,
    held: listing.held,
    holder: listing.holder,
    acquired_at: time(py, listing.acquired_at),
    expires_at: time(py, listing.expires_at),
    slots_held: listing.slots_held,
    last_run: listing.last_run.map(Fields),
    recent: PyTuple::new(py, listing.recent.iter().map(|result| result.as_str()))?,
    error: listing.error,
});

fields!(Health, |py, health| {
    name: health.name,
    state: health.state.as_str(),
    is_healthy: health.state.is_healthy(),
    last_run: health.last_run.map(Fields),
    last_success_at: time(py, health.last_success_at),
    next_due_at: time(py, health.next_due_at),
    error: health.error,
});

/// Becomes a `list` of `dict`s.
pub fn rows<T>(values: Vec<T>) -> Vec<Fields<T>> {
    values.into_iter().map(Fields).collect()
}

/// `None` outside the years 1970 to 9999: another library's lock may say anything, such as "infinity".
fn time(py: Python<'_>, time: Option<SystemTime>) -> Option<Bound<'_, PyDateTime>> {
    time.filter(|time| *time >= SystemTime::UNIX_EPOCH)?.into_pyobject(py).ok()
}
