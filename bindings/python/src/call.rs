//! One call to the core, which Python either blocks on or polls from an event loop.

use std::mem;
use std::pin::Pin;
use std::sync::{Mutex, PoisonError};
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use futures_util::TryFutureExt;
use pyo3::IntoPyObjectExt;
use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;
use tslock::binding::{block_on_checking, generation};

use crate::errors::exception;
use crate::logging::capture;
use crate::mailbox::{Address, LogRecord, Mailbox};

/// A wait looks for Ctrl-C within twice this.
const SLICE: Duration = Duration::from_millis(40);

/// A call's result, which becomes a Python object once the GIL is back.
type Reply = Box<dyn FnOnce(Python<'_>) -> PyResult<Py<PyAny>> + Send>;
type Work = Pin<Box<dyn Future<Output = tslock::Result<Reply>> + Send>>;

#[pyclass(module = "tslock._native")]
pub struct Call {
    /// `None` once it has ended. Never locked: the mutex only makes the call `Sync`.
    work: Mutex<Option<Work>>,
    generation: u32,
    give_back: Option<fn(&Bound<'_, PyAny>)>,
    logged: Vec<LogRecord>,
}

impl Call {
    pub fn new<T>(work: impl Future<Output = tslock::Result<T>> + Send + 'static) -> Self
    where
        T: for<'py> IntoPyObject<'py> + Send + 'static,
    {
        // An async block around it would double the size of what is copied and allocated.
        let reply = |value: T| Box::new(move |py: Python<'_>| value.into_py_any(py)) as Reply;
        let work: Work = Box::pin(work.map_ok(reply));
        Self {
            work: Mutex::new(Some(work)),
            generation: generation(),
            give_back: None,
            logged: Vec::new(),
        }
    }

    /// For a call that may win a lock: what to do with its result if Ctrl-C came meanwhile.
    /// That must not be left to the background, since Ctrl-C usually ends the process.
    pub fn if_interrupted(mut self, give_back: fn(&Bound<'_, PyAny>)) -> Self {
        self.give_back = Some(give_back);
        self
    }

    fn work(&mut self) -> &mut Option<Work> {
        self.work.get_mut().unwrap_or_else(PoisonError::into_inner)
    }

    /// Takes the work out, for the caller to put back if it has to go on.
    fn resume(&mut self) -> PyResult<Work> {
        if self.generation != generation() {
            return Err(PyRuntimeError::new_err("this call belongs to the parent process"));
        }
        self.work().take().ok_or_else(|| PyRuntimeError::new_err("this call has ended"))
    }
}

#[pymethods]
impl Call {
    /// What the call logged, if anything, for its caller to pass on.
    #[getter]
    fn logged(&self) -> Option<&[LogRecord]> {
        (!self.logged.is_empty()).then_some(&self.logged)
    }

    /// Does the call's I/O on this thread, without the GIL.
    fn wait(&mut self, py: Python<'_>) -> PyResult<Py<PyAny>> {
        let reply = loop {
            let mut work = self.resume()?;
            let mut began = None;
            let check = || match began.get_or_insert_with(Instant::now).elapsed() {
                waited if waited < SLICE => Ok(()),
                _ => Err(()),
            };
            let slice = || block_on_checking(&mut work, SLICE, check);
            match py.detach(|| capture(&mut self.logged, slice)) {
                Ok(answer) => break answer.map_err(|error| exception(py, &error))?(py)?,
                Err(()) => *self.work() = Some(work),
            }
            py.check_signals().inspect_err(|_| self.cancel())?;
        };
        // Left for Python to notice, a signal that came during the I/O would strand the win.
        if let Some(give_back) = self.give_back
            && let Err(interrupt) = py.check_signals()
        {
            capture(&mut self.logged, || give_back(reply.bind(py)));
            return Err(interrupt);
        }
        Ok(reply)
    }

    /// Gives `(reply,)`, or `None` and later a message to `address`. It never blocks.
    fn poll(
        &mut self,
        py: Python<'_>,
        mailbox: &Mailbox,
        address: Address,
    ) -> PyResult<Option<(Py<PyAny>,)>> {
        let mut work = self.resume()?;
        let waker = mailbox.waker(address);
        let poll = || work.as_mut().poll(&mut Context::from_waker(&waker));
        match capture(&mut self.logged, poll) {
            Poll::Ready(Ok(reply)) => Ok(Some((reply(py)?,))),
            Poll::Ready(Err(error)) => Err(exception(py, &error)),
            Poll::Pending => {
                *self.work() = Some(work);
                Ok(None)
            }
        }
    }

    /// The core removes whatever the call may have left in the store.
    fn cancel(&mut self) {
        let work = self.work().take();
        if self.generation != generation() {
            // The parent's threads may have held the mutexes that dropping it needs.
            mem::forget(work);
        }
    }
}

impl Drop for Call {
    fn drop(&mut self) {
        self.cancel();
    }
}
