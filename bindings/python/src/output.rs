//! An event, on its way to its dataclass.
//!
//! Python makes the instance. Its code must not run above a Rust frame, since at exit it ends a
//! daemon thread by unwinding it.

use pyo3::prelude::*;
use pyo3::types::PyTuple;
use tslock::Event;
use tslock::binding::event_json;

use crate::errors::Raised;

pub fn event_fields(py: Python<'_>, event: Event) -> PyResult<Bound<'_, PyTuple>> {
    (event_json(&event), event.error.map(Raised)).into_pyobject(py)
}
