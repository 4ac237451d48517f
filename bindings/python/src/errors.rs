//! The core's errors as Python's.

use pyo3::exceptions::PyValueError;
use pyo3::import_exception;
use pyo3::prelude::*;
use tslock::{Error, ErrorKind};

import_exception!(tslock._errors, LockError);
import_exception!(tslock._errors, LockLost);
import_exception!(tslock._errors, LockUnavailable);
import_exception!(tslock._errors, StoreError);

pub fn exception(py: Python<'_>, error: &Error) -> PyErr {
    let message = error.to_string();
    let exception = match error.kind() {
        ErrorKind::InvalidInput => PyValueError::new_err(message),
        ErrorKind::Unavailable => LockUnavailable::new_err(message),
        ErrorKind::Lost => LockLost::new_err(message),
        ErrorKind::Store => StoreError::new_err(message),
        _ => LockError::new_err(message),
    };
    match error.holder() {
        Some(holder) => exception.value(py).setattr("holder", holder).err().unwrap_or(exception),
        None => exception,
    }
}
