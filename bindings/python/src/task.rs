//! The two ways that `begin_task` can go: a task to run, or a skip.

use std::sync::{Mutex, MutexGuard, PoisonError};

use pyo3::exceptions::PyBaseException;
use pyo3::prelude::*;
use tslock::binding::{self, Attempt, Ending, Finished, LockHandle, Scope, block_on};

use crate::call::Call;
use crate::errors::exception;
use crate::lock::Lock;

#[derive(IntoPyObject)]
pub enum TaskOrSkip {
    Task(Task),
    Skip(Skip),
}

impl TaskOrSkip {
    pub fn new(name: String, attempt: Attempt<binding::Task>, cancels_on_loss: bool) -> Self {
        match attempt {
            Attempt::Won(task) => {
                let (scope, lock) = (task.scope().clone(), task.lock().clone());
                let open = OpenTask { task: Some(task), ending: Ending::NotStarted };
                Self::Task(Task { open: Mutex::new(open), scope, lock, cancels_on_loss })
            }
            Attempt::Skipped(skip) => Self::Skip(Skip { name, skip }),
        }
    }
}

#[pyclass(frozen, module = "tslock._native")]
pub struct Task {
    /// Copies of the task's context can outlive it, so `finish` empties this.
    open: Mutex<OpenTask>,
    pub scope: Scope,
    lock: LockHandle,
    #[pyo3(get)]
    cancels_on_loss: bool,
}

#[pymethods]
impl Task {
    /// Gives the lock, unless that ended while this thread waited for the GIL or its event loop.
    fn start(&self, py: Python<'_>) -> PyResult<Lock> {
        let started = self.open().task.as_ref().expect("a task starts before it ends").start();
        let lock = started.map_err(|error| exception(py, &error))?;
        // A signal handler can raise at any point, even before the real result is recorded.
        self.record(Some("interrupted".to_owned()));
        Ok(Lock(lock))
    }

    /// Notes the type of the exception that the user's code raised, or `None` if it returned.
    fn record(&self, error_type: Option<String>) {
        self.open().ending = error_type.map_or(Ending::Succeeded(None), Ending::Failed);
    }

    /// Replies when the *lost* signal fires. The task then counts as told, so it must be cancelled.
    fn lost(&self) -> Call {
        let lock = self.lock.clone();
        Call::new(async move {
            lock.lost().await;
            Ok(())
        })
    }

    /// The *lost* error, once the signal has fired.
    fn loss(&self, py: Python<'_>) -> Option<Py<PyBaseException>> {
        self.lock.loss().map(|error| exception(py, &error).into_value(py))
    }

    /// Replies with `lock_lost` and `is_failure`. If cancelled, it ends the task in the background.
    fn finish(&self) -> Call {
        let mut open = self.open().take();
        Call::new(async move {
            let finished = open.finish().expect("a task finishes once").await;
            Ok((finished.lock_lost, finished.is_failure))
        })
    }
}

impl Task {
    fn open(&self) -> MutexGuard<'_, OpenTask> {
        self.open.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// A task and how it has gone so far. Dropping it keeps that result, so a task that has returned
/// is not run again because Ctrl-C came before `finish` could begin.
struct OpenTask {
    task: Option<binding::Task>,
    ending: Ending,
}

impl OpenTask {
    fn take(&mut self) -> Self {
        Self { task: self.task.take(), ending: self.ending.clone() }
    }

    fn finish(&mut self) -> Option<impl Future<Output = Finished> + use<>> {
        Some(self.task.take()?.finish(self.ending.clone()))
    }
}

impl Drop for OpenTask {
    fn drop(&mut self) {
        drop(self.finish());
    }
}

/// Gives back the task that a call won, if it did.
pub fn give_back(reply: &Bound<'_, PyAny>) {
    if let Ok(task) = reply.cast::<Task>() {
        let finishing = task.get().open().finish();
        reply.py().detach(|| finishing.map(block_on));
    }
}

#[pyclass(frozen, module = "tslock._native")]
pub struct Skip {
    name: String,
    skip: binding::Skip,
}

#[pymethods]
impl Skip {
    #[getter]
    fn holder(&self) -> &str {
        &self.skip.holder
    }

    #[getter]
    fn reason(&self) -> &'static str {
        self.skip.reason.as_str()
    }

    /// Whether this skip must not look like success.
    #[getter]
    fn is_failure(&self) -> bool {
        self.skip.is_failure
    }

    fn error(&self, py: Python<'_>) -> Py<PyBaseException> {
        exception(py, &self.skip.to_error(&self.name)).into_value(py)
    }
}
