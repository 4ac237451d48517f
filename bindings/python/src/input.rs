//! Python's values as the core's. Every refusal names the argument.

use std::time::Duration;

use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyDate, PyDelta, PyDict, PyString};
use tslock::binding::{self, LONGEST, OPTIONS, OptionKind, OptionSpec, OptionValue};
use tslock::{Options, parse_duration};

use crate::errors::exception;

/// A refusal never shows the value, which may be a URL with a password.
#[pyfunction]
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
    Duration::try_from_secs_f64(seconds).ok().filter(|given| *given <= LONGEST).ok_or_else(|| {
        PyValueError::new_err(format!(
            "{argument} is {seconds:?} seconds, but must be between 0 and 365 days"
        ))
    })
}

pub fn flag(argument: &str, value: &Bound<'_, PyAny>) -> PyResult<bool> {
    value.extract().map_err(|_| wrong_type(argument, "True or False", value))
}

fn count(argument: &str, value: &Bound<'_, PyAny>) -> PyResult<i64> {
    match value.extract() {
        Ok(count) if !value.is_instance_of::<PyBool>() => Ok(count),
        Err(error) if !error.is_instance_of::<PyTypeError>(value.py()) => {
            Err(PyValueError::new_err(format!("{argument}: {error}")))
        }
        _ => Err(wrong_type(argument, "an int", value)),
    }
}

/// A `datetime`, a `date` or text, as text for the core to read.
fn time(argument: &str, value: &Bound<'_, PyAny>) -> PyResult<String> {
    if value.is_instance_of::<PyDate>() {
        value.call_method0("isoformat")?.extract()
    } else if value.is_instance_of::<PyString>() {
        text(argument, value)
    } else {
        Err(wrong_type(argument, "a datetime, a date or text like '2026-03-03'", value))
    }
}

/// One string, or any iterable of them.
#[pyfunction]
pub fn texts(argument: &str, value: &Bound<'_, PyAny>) -> PyResult<Vec<String>> {
    if value.is_instance_of::<PyString>() {
        return Ok(vec![text(argument, value)?]);
    }
    let each = value.try_iter().map_err(|_| wrong_type(argument, "a list of str", value))?;
    each.map(|item| text(&format!("each of {argument}"), &item?)).collect()
}

/// `None` leaves an option at its default.
pub fn options(keywords: &Bound<'_, PyDict>) -> PyResult<Options> {
    let mut options = Options::new();
    for (keyword, value) in keywords {
        let keyword = keyword.cast::<PyString>()?.to_string_lossy();
        let Some(spec) = OPTIONS.iter().find(|spec| spec.name == keyword) else {
            let known = option_names().join(", ");
            let message = format!("unknown option '{keyword:.80}'; the options are {known}");
            return Err(PyTypeError::new_err(message));
        };
        if !value.is_none() {
            let value = option_value(spec, &value)?;
            spec.set(&mut options, value).map_err(|error| exception(keywords.py(), &error))?;
        }
    }
    Ok(options)
}

fn option_value(spec: &OptionSpec, value: &Bound<'_, PyAny>) -> PyResult<OptionValue> {
    Ok(match spec.kind {
        OptionKind::Duration if value.is_instance_of::<PyString>() => {
            spec.parse(&text(spec.name, value)?).map_err(|error| exception(value.py(), &error))?
        }
        OptionKind::Duration => OptionValue::Duration(duration(spec.name, value)?),
        OptionKind::Count => OptionValue::Count(count(spec.name, value)?),
        OptionKind::Flag => OptionValue::Flag(flag(spec.name, value)?),
        OptionKind::Text => OptionValue::Text(text(spec.name, value)?),
        OptionKind::Time => OptionValue::Text(time(spec.name, value)?),
    })
}

pub fn option_names() -> Vec<&'static str> {
    OPTIONS.iter().map(|spec| spec.name).collect()
}

#[pyfunction]
pub fn check_options(keywords: &Bound<'_, PyDict>) -> PyResult<()> {
    binding::check_options(&options(keywords)?).map_err(|error| exception(keywords.py(), &error))
}

#[pyfunction]
pub fn check_name(name: &Bound<'_, PyAny>) -> PyResult<()> {
    binding::check_name(&text("name", name)?).map_err(|error| exception(name.py(), &error))
}

#[pyfunction]
pub fn millis(argument: &str, value: &Bound<'_, PyAny>) -> PyResult<f64> {
    duration(argument, value).map(binding::to_millis)
}

fn wrong_type(argument: &str, expected: &str, value: &Bound<'_, PyAny>) -> PyErr {
    match value.get_type().name() {
        Ok(given) => PyTypeError::new_err(format!("{argument} must be {expected}, not {given}")),
        Err(error) => error,
    }
}
