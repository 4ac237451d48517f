//! The core's errors as Python's.

use std::convert::Infallible;

use pyo3::exceptions::{PyBaseException, PyValueError};
use pyo3::import_exception;
use pyo3::prelude::*;
use tslock::{Error, ErrorKind, Reason};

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
    let parts = [("holder", error.holder()), ("reason", error.reason().map(Reason::as_str))];
    for (name, part) in parts {
        if let Some(Err(failure)) = part.map(|part| exception.value(py).setattr(name, part)) {
            return failure;
        }
    }
    exception
}

/// An error that Python gets as a value.
pub struct Raised(pub Error);

impl<'py> IntoPyObject<'py> for Raised {
    type Target = PyBaseException;
    type Output = Bound<'py, PyBaseException>;
    type Error = Infallible;

    fn into_pyobject(self, py: Python<'py>) -> Result<Self::Output, Infallible> {
        Ok(exception(py, &self.0).into_value(py).into_bound(py))
    }
}
