//! Python's values as the core's. Every refusal names the argument.

use std::time::Duration;

use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyDelta, PyDict, PyString};
use tslock::{Options, binding, parse_duration};

use crate::errors::exception;

type Setter = fn(Options, Duration) -> Options;

const OPTIONS: [(&str, Setter); 6] = [
    ("lock_at_most_for", Options::lock_at_most_for),
    ("lock_at_least_for", Options::lock_at_least_for),
    ("lease", Options::lease),
    ("wait", Options::wait),
    ("retry_interval", Options::retry_interval),
    ("tick", Options::tick),
];

/// A refusal never shows the value, which may be a URL with a password.
pub fn text(argument: &str, value: &Bound<'_, PyAny>) -> PyResult<String> {
    let text = value.cast::<PyString>().map_err(|_| wrong_type(argument, "a str", value))?;
    text.extract().map_err(|_| {
        PyValueError::new_err(format!("{argument} has a lone surrogate, so it is not valid UTF-8"))
    })
}

pub fn duration(argument: &str, value: &Bound<'_, PyAny>) -> PyResult<Duration> {
    if value.is_instance_of::<PyString>() {
        return parse_duration(&text(argument, value)?)
            .map_err(|error| PyValueError::new_err(format!("{argument}: {error}")));
    }
    let not_a_duration = || wrong_type(argument, "seconds, a timedelta or text like '5m'", value);
    let seconds = match value.extract::<f64>() {
        Ok(_) if value.is_instance_of::<PyBool>() => return Err(not_a_duration()),
        Ok(seconds) => seconds,
        Err(_) if value.is_instance_of::<PyDelta>() => {
            value.call_method0("total_seconds")?.extract()?
        }
        Err(error) if error.is_instance_of::<PyTypeError>(value.py()) => {
            return Err(not_a_duration());
        }
        Err(error) => return Err(PyValueError::new_err(format!("{argument}: {error}"))),
    };
    Duration::try_from_secs_f64(seconds).map_err(|_| {
        PyValueError::new_err(format!(
            "{argument} is {seconds:?} seconds, but must be between 0 and 365 days"
        ))
    })
}

/// `None` leaves an option at its default.
pub fn options(keywords: &Bound<'_, PyDict>) -> PyResult<Options> {
    keywords.iter().try_fold(Options::new(), |options, (keyword, value)| {
        let keyword = keyword.cast::<PyString>()?.to_string_lossy();
        let Some((name, set)) = OPTIONS.iter().find(|(name, _)| *name == keyword) else {
            let known = OPTIONS.map(|(name, _)| name).join(", ");
            let message = format!("unknown option '{keyword}'; the options are {known}");
            return Err(PyTypeError::new_err(message));
        };
        Ok(if value.is_none() { options } else { set(options, duration(name, &value)?) })
    })
}

#[pyfunction]
pub fn check_options(keywords: &Bound<'_, PyDict>) -> PyResult<()> {
    binding::check_options(&options(keywords)?).map_err(|error| exception(keywords.py(), &error))
}

#[pyfunction]
pub fn check_name(name: &Bound<'_, PyAny>) -> PyResult<()> {
    binding::check_name(&text("name", name)?).map_err(|error| exception(name.py(), &error))
}

fn wrong_type(argument: &str, expected: &str, value: &Bound<'_, PyAny>) -> PyErr {
    match value.get_type().name() {
        Ok(given) => PyTypeError::new_err(format!("{argument} must be {expected}, not {given}")),
        Err(error) => error,
    }
}
