//! The test store's calls.

use std::sync::Arc;

use pyo3::prelude::*;
use tslock::binding;

use crate::call::Call;
use crate::errors::exception;
use crate::input::flag;

#[pyclass(frozen, module = "tslock._native")]
pub struct TestStore(Arc<binding::TestStore>);

/// Times are in Unix microseconds.
#[pymethods]
impl TestStore {
    #[new]
    fn new(py: Python<'_>, now: Option<i64>, auto_advance: &Bound<'_, PyAny>) -> PyResult<Self> {
        let made = binding::TestStore::starting_at(now, flag("auto_advance", auto_advance)?);
        made.map(Self).map_err(|error| exception(py, &error))
    }

    #[getter]
    fn url(&self) -> String {
        self.0.url()
    }

    #[getter]
    fn now(&self) -> i64 {
        self.0.micros()
    }

    fn act(&self, action: String) -> Call {
        let store = self.0.clone();
        Call::new(async move { store.perform(&action) })
    }

    fn begin_outage(&self) {
        self.0.begin_outage();
    }

    fn end_outage(&self) {
        self.0.end_outage();
    }
}
