//! One call to the core, which Python either blocks on or polls from an event loop.

use std::mem;
use std::pin::Pin;
use std::sync::{Mutex, PoisonError};
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;
use tslock::binding::{Io, block_on, block_on_checking, generation};

use crate::errors::exception;
use crate::lock::{Lock, Task};
use crate::mailbox::{Address, Mailbox};
use crate::notices::gathering;

/// A wait looks for Ctrl-C within twice this.
const SLICE: Duration = Duration::from_millis(40);

#[derive(IntoPyObject)]
pub enum Reply {
    Flag(bool),
    Lock(Lock),
    Task(Task),
    Holder(String),
    /// The holder, and two times in Unix seconds.
    Status(String, Option<f64>, Option<f64>),
}

/// Python's `None` is `None` here too.
type Answer = tslock::Result<Option<Reply>>;
type Work = Pin<Box<dyn Future<Output = Answer> + Send>>;

#[derive(Default)]
enum Stage {
    Planned(Box<dyn FnOnce(Io) -> Work + Send>),
    Running(Work),
    #[default]
    Over,
}

#[pyclass(module = "tslock._native")]
pub struct Call {
    /// Never locked: the mutex only makes the call `Sync`.
    stage: Mutex<Stage>,
    generation: u32,
    /// What the call logged, for its caller to pass on.
    #[pyo3(get)]
    warnings: Vec<String>,
}

impl Call {
    pub fn new<F>(work: impl FnOnce(Io) -> F + Send + 'static) -> Self
    where
        F: Future<Output = Answer> + Send + 'static,
    {
        let stage = Stage::Planned(Box::new(|io| Box::pin(work(io))));
        Self { stage: Mutex::new(stage), generation: generation(), warnings: Vec::new() }
    }

    fn stage(&mut self) -> &mut Stage {
        self.stage.get_mut().unwrap_or_else(PoisonError::into_inner)
    }

    /// Takes the work out, for the caller to put back if it has to go on.
    fn resume(&mut self, io: Io) -> PyResult<Work> {
        if self.generation != generation() {
            return Err(PyRuntimeError::new_err("this call belongs to the parent process"));
        }
        match mem::take(self.stage()) {
            Stage::Planned(start) => Ok(start(io)),
            Stage::Running(work) => Ok(work),
            Stage::Over => Err(PyRuntimeError::new_err("this call has ended")),
        }
    }
}

#[pymethods]
impl Call {
    /// Does the call's I/O on this thread, without the GIL.
    fn wait(&mut self, py: Python<'_>) -> PyResult<Option<Reply>> {
        let reply = loop {
            let mut work = self.resume(Io::Blocking)?;
            let mut began = None;
            let check = || match began.get_or_insert_with(Instant::now).elapsed() {
                waited if waited < SLICE => Ok(()),
                _ => Err(()),
            };
            let slice = || block_on_checking(&mut work, SLICE, check);
            match py.detach(|| gathering(&mut self.warnings, slice)) {
                Ok(answer) => break answer.map_err(|error| exception(py, &error))?,
                Err(()) => *self.stage() = Stage::Running(work),
            }
            py.check_signals().inspect_err(|_| self.cancel())?;
        };
        // Left for Python to notice, a signal that came during the I/O would strand the win.
        if let Some(Reply::Lock(_) | Reply::Task(_)) = reply
            && let Err(interrupt) = py.check_signals()
        {
            // Not in the background: Ctrl-C usually ends the process.
            let discard = || match reply {
                Some(Reply::Lock(lock)) => block_on(lock.0.discard(Io::Blocking)),
                Some(Reply::Task(task)) => task.discard(),
                _ => {}
            };
            py.detach(|| gathering(&mut self.warnings, discard));
            return Err(interrupt);
        }
        Ok(reply)
    }

    /// Gives `(reply,)`, or `None` and later a signal to `address`. It never blocks.
    fn poll(
        &mut self,
        py: Python<'_>,
        mailbox: &Mailbox,
        address: Address,
    ) -> PyResult<Option<(Option<Reply>,)>> {
        let mut work = self.resume(Io::Background)?;
        let waker = mailbox.waker(address);
        let poll = || work.as_mut().poll(&mut Context::from_waker(&waker));
        match gathering(&mut self.warnings, poll) {
            Poll::Ready(Ok(reply)) => Ok(Some((reply,))),
            Poll::Ready(Err(error)) => Err(exception(py, &error)),
            Poll::Pending => {
                *self.stage() = Stage::Running(work);
                Ok(None)
            }
        }
    }

    /// The core removes whatever the call may have left in the store.
    fn cancel(&mut self) {
        let stage = mem::take(self.stage());
        if self.generation != generation() {
            // The parent's threads may have held the mutexes that dropping it needs.
            mem::forget(stage);
        }
    }
}

impl Drop for Call {
    fn drop(&mut self) {
        self.cancel();
    }
}
