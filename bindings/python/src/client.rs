//! The client's calls.

use pyo3::prelude::*;
use pyo3::types::PyDict;
use tslock::Builder;
use tslock::binding::{self, Attempt, ClientHandle};

use crate::call::Call;
use crate::errors::exception;
use crate::input::{self, duration, text};
use crate::lock::{Lock, Task, give_back};
use crate::logging::capture;
use crate::mailbox::{Address, LogRecord, Message, Subscription};
use crate::output::Fields;

#[derive(IntoPyObject)]
enum TaskOrSkip {
    Task(Task),
    Skip(String),
}

#[pyclass(frozen, module = "tslock._native")]
pub struct Client(ClientHandle);

/// Gives the client, and log records for the caller to pass on. Events go to `listener`.
#[pyfunction]
pub fn connect(
    py: Python<'_>,
    url: Option<&Bound<'_, PyAny>>,
    env: Option<&Bound<'_, PyAny>>,
    holder: Option<&Bound<'_, PyAny>>,
    timeout: Option<&Bound<'_, PyAny>>,
    listener: Option<Address>,
) -> PyResult<(Client, Vec<LogRecord>)> {
    let mut builder = Builder::default();
    if let Some(url) = url {
        builder = builder.url(text("url", url)?);
    }
    if let Some(env) = env {
        builder = builder.env(text("env", env)?);
    }
    if let Some(holder) = holder {
        builder = builder.holder(text("holder", holder)?);
    }
    if let Some(timeout) = timeout {
        builder = builder.timeout(duration("timeout", timeout)?);
    }
    if let Some(listener) = listener.map(Subscription) {
        builder =
            builder.on_event(move |event| listener.send(Message::Event(event.clone().into())));
    }
    let mut logged = Vec::new();
    // With the GIL, so that no Python thread changes the environment while the core reads it.
    let core = capture(&mut logged, || binding::connect(builder));
    Ok((Client(core.map_err(|error| exception(py, &error))?), logged))
}

#[pymethods]
impl Client {
    #[getter]
    fn env(&self) -> &str {
        self.0.env()
    }

    #[getter]
    fn servers(&self) -> Vec<String> {
        self.0.servers()
    }

    fn try_lock(&self, name: &Bound<'_, PyAny>, options: &Bound<'_, PyDict>) -> PyResult<Call> {
        let (core, name, options) = (self.0.clone(), text("name", name)?, input::options(options)?);
        let work = async move |io| Ok(core.try_lock(io, &name, &options).await?.map(Lock));
        Ok(Call::new(work).if_interrupted(give_back))
    }

    fn acquire(&self, name: &Bound<'_, PyAny>, options: &Bound<'_, PyDict>) -> PyResult<Call> {
        let (core, name, options) = (self.0.clone(), text("name", name)?, input::options(options)?);
        let work = async move |io| core.acquire(io, &name, &options).await.map(Lock);
        Ok(Call::new(work).if_interrupted(give_back))
    }

    fn begin_task(
        &self,
        name: &Bound<'_, PyAny>,
        options: &Bound<'_, PyDict>,
        outer: Option<&Task>,
    ) -> PyResult<Call> {
        let (core, name, options) = (self.0.clone(), text("name", name)?, input::options(options)?);
        let outer = outer.map(Task::scope).unwrap_or_default();
        let work = async move |io| {
            Ok(match core.begin_task(io, &name, &options, &outer).await? {
                Attempt::Won(task) => TaskOrSkip::Task(Task::new(task)),
                Attempt::Skipped(tslock::binding::Skip { holder, .. }) => TaskOrSkip::Skip(holder),
            })
        };
        Ok(Call::new(work).if_interrupted(give_back))
    }

    fn status(&self, name: &Bound<'_, PyAny>) -> PyResult<Call> {
        let (core, name) = (self.0.clone(), text("name", name)?);
        Ok(Call::new(async move |io| Ok(core.status(io, &name).await?.map(Fields))))
    }

    fn force_unlock(&self, name: &Bound<'_, PyAny>) -> PyResult<Call> {
        let (core, name) = (self.0.clone(), text("name", name)?);
        Ok(Call::new(async move |io| {
            core.force_unlock(io, &name).await.map(|cleared| cleared.was_held)
        }))
    }

    fn close(&self) -> Call {
        let core = self.0.clone();
        Call::new(async move |_| {
            core.close(std::time::Duration::ZERO).await;
            Ok(())
        })
    }

    /// Returns when the events so far are in the mailbox.
    fn flush(&self, py: Python<'_>) {
        py.detach(|| binding::block_on(self.0.flush()));
    }
}
