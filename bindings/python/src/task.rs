//! The steps of a task, whose code Python runs between them.

use pyo3::prelude::*;
use tslock::binding::{self, HostedTask, block_on};

use crate::call::Call;
use crate::errors::{Raised, exception};
use crate::lock::Lock;

#[derive(IntoPyObject)]
pub enum Begun {
    Task(Task),
    /// Why, and whether that is a failure.
    Skip(Raised, bool),
}

#[pyclass(frozen, module = "tslock._native")]
pub struct Task(pub HostedTask);

#[pymethods]
impl Task {
    #[getter]
    fn cancels_on_loss(&self) -> bool {
        self.0.cancels_on_loss()
    }

    fn start(&self, py: Python<'_>) -> PyResult<Lock> {
        self.0.start().map(Lock).map_err(|error| exception(py, &error))
    }

    fn record(&self, error_type: Option<String>) {
        self.0.record(error_type);
    }

    /// Replies when the *lost* signal fires. The task then counts as told, so it must be cancelled.
    fn lost(&self) -> Call {
        let lock = self.0.lock().clone();
        Call::new(async move {
            lock.lost().await;
            Ok(())
        })
    }

    /// The *lost* error, once the signal has fired.
    fn loss(&self) -> Option<Raised> {
        self.0.lock().loss().map(Raised)
    }

    /// Replies with `lock_lost` and `is_failure`. If cancelled, it ends the task in the background.
    fn finish(&self) -> Call {
        let open = self.0.end();
        Call::new(async move {
            let finished = open.finish().await;
            Ok((finished.lock_lost, finished.is_failure))
        })
    }
}

/// Gives back the task that a call won, if it did.
pub fn give_back(reply: &Bound<'_, PyAny>) {
    if let Ok(task) = reply.cast::<Task>() {
        let open = task.get().0.end();
        reply.py().detach(|| block_on(open.finish()));
    }
}

/// What a `catch_up` has yet to run. It is true while there is something.
#[pyclass(frozen, module = "tslock._native")]
pub struct Backlog(pub binding::Backlog);

#[pymethods]
impl Backlog {
    fn __bool__(&self) -> bool {
        !self.0.is_empty()
    }
}
