//! The core's values, on their way to the dataclasses in `_types.py` and `_records.py`.
//!
//! Python makes the instances. Its code must not run above a Rust frame, since at exit it ends a
//! daemon thread by unwinding it.

use pyo3::prelude::*;
use pyo3::types::PyDict;
use serde_json::{Value, json};
use tslock::{Event, Health, Reason, RunResult};

use crate::errors::exception;

/// An event holds an exception, so it can't go as JSON, as the records do.
pub fn event_fields(py: Python<'_>, event: Event) -> PyResult<Bound<'_, PyDict>> {
    let fields = PyDict::new(py);
    fields.set_item("kind", event.kind.as_str())?;
    fields.set_item("name", event.name)?;
    fields.set_item("holder", event.holder)?;
    fields.set_item("reason", event.reason.map(Reason::as_str))?;
    fields.set_item("elapsed", event.elapsed.map(|elapsed| elapsed.as_secs_f64()))?;
    fields.set_item("error", event.error.map(|error| exception(py, &error).into_value(py)))?;
    fields.set_item("occurrence", event.occurrence)?;
    fields.set_item("attempt", event.attempt)?;
    fields.set_item("result", event.result.as_ref().map(RunResult::as_str))?;
    Ok(fields)
}

pub fn health_fields(health: &Health) -> Value {
    let mut fields = json!(health);
    fields["is_healthy"] = health.state.is_healthy().into();
    fields
}
