//! The test store's calls.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use pyo3::prelude::*;
use tslock::binding;

use crate::call::Call;
use crate::errors::exception;
use crate::input::{self, flag, text};

#[pyclass(frozen, module = "tslock._native")]
pub struct TestStore(Arc<binding::TestStore>);

/// Times are in Unix microseconds.
#[pymethods]
impl TestStore {
    #[new]
    fn new(py: Python<'_>, now: Option<i64>, auto_advance: &Bound<'_, PyAny>) -> PyResult<Self> {
        let made = binding::TestStore::new(now.map(time), flag("auto_advance", auto_advance)?);
        made.map(Self).map_err(|error| exception(py, &error))
    }

    #[getter]
    fn url(&self) -> String {
        self.0.url()
    }

    #[getter]
    fn now(&self) -> u128 {
        self.0.now().duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_micros()
    }

    fn advance(&self, duration: &Bound<'_, PyAny>) -> PyResult<Call> {
        Ok(self.call(input::duration("duration", duration)?, |store, it| store.advance(*it)))
    }

    fn advance_to(&self, micros: i64) -> Call {
        self.call(time(micros), |store, time| store.advance_to(*time))
    }

    fn hold(&self, name: &Bound<'_, PyAny>) -> PyResult<Call> {
        Ok(self.call(text("name", name)?, |store, name| store.hold(name)))
    }

    fn release(&self, name: &Bound<'_, PyAny>) -> PyResult<Call> {
        Ok(self.call(text("name", name)?, |store, name| store.release(name)))
    }

    fn lose(&self, name: &Bound<'_, PyAny>) -> PyResult<Call> {
        Ok(self.call(text("name", name)?, |store, name| store.lose(name)))
    }

    fn crash(&self, name: &Bound<'_, PyAny>) -> PyResult<Call> {
        Ok(self.call(text("name", name)?, |store, name| store.crash(name)))
    }

    fn begin_outage(&self) {
        self.0.begin_outage();
    }

    fn end_outage(&self) {
        self.0.end_outage();
    }
}

impl TestStore {
    fn call<T: Send + 'static>(
        &self,
        argument: T,
        action: fn(&binding::TestStore, &T) -> tslock::Result<()>,
    ) -> Call {
        let store = self.0.clone();
        Call::new(async move { action(&store, &argument) })
    }
}

fn time(micros: i64) -> SystemTime {
    let distance = Duration::from_micros(micros.unsigned_abs());
    if micros < 0 { SystemTime::UNIX_EPOCH - distance } else { SystemTime::UNIX_EPOCH + distance }
}
