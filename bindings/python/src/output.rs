//! The core's values, as keywords for the dataclasses in `_types.py`.
//!
//! Python makes the instances. Its code must not run above a Rust frame, since at exit it ends a
//! daemon thread by unwinding it.

use std::time::SystemTime;

use pyo3::prelude::*;
use pyo3::types::{PyDateTime, PyDict};
use tslock::{Event, Status};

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
});

fields!(Event, |py, event| {
    kind: event.kind.as_str(),
    name: event.name,
    holder: event.holder,
    elapsed: event.elapsed.map(|elapsed| elapsed.as_secs_f64()),
    error: event.error.map(|error| exception(py, &error).into_value(py)),
});

/// `None` outside the years 1970 to 9999: another library's lock may say anything, such as "infinity".
fn time(py: Python<'_>, time: Option<SystemTime>) -> Option<Bound<'_, PyDateTime>> {
    time.filter(|time| *time >= SystemTime::UNIX_EPOCH)?.into_pyobject(py).ok()
}
