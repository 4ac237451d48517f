//! The client's calls.

use pyo3::prelude::*;
use pyo3::types::PyDict;
use tslock::Builder;
use tslock::binding::{self, Attempt, ClientHandle, HostedTask, Terms};

use crate::call::Call;
use crate::errors::{Raised, exception};
use crate::input::{self, duration, flag, text};
use crate::lock::{self, Lock};
use crate::logging::capture;
use crate::mailbox::{Address, LogRecord, Message, Subscription};
use crate::task::{self, Backlog, Begun, Task};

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
    require_url: &Bound<'_, PyAny>,
    listener: Option<Address>,
) -> PyResult<(Client, Vec<LogRecord>)> {
    let mut builder = Builder::default().require_url(flag("require_url", require_url)?);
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
        let work = async move { Ok(core.try_lock(&name, &options).await?.map(Lock)) };
        Ok(Call::new(work).if_interrupted(lock::give_back))
    }

    fn acquire(&self, name: &Bound<'_, PyAny>, options: &Bound<'_, PyDict>) -> PyResult<Call> {
        let (core, name, options) = (self.0.clone(), text("name", name)?, input::options(options)?);
        let work = async move { core.acquire(&name, &options).await.map(Lock) };
        Ok(Call::new(work).if_interrupted(lock::give_back))
    }

    /// `terms` is a `dict` of options, or what `owed` gave.
    fn begin_task(
        &self,
        name: &Bound<'_, PyAny>,
        terms: &Bound<'_, PyAny>,
        outer: Option<&Task>,
    ) -> PyResult<Call> {
        let (core, name) = (self.0.clone(), text("name", name)?);
        let terms = match terms.cast::<Backlog>() {
            Ok(backlog) => Terms::Owed(backlog.get().0.clone()),
            Err(_) => Terms::Given(input::options(terms.cast()?)?.into()),
        };
        let outer = outer.map(|task| task.0.scope().clone()).unwrap_or_default();
        let work = async move {
            Ok(match HostedTask::begin(&core, &name, terms, &outer).await? {
                Attempt::Won(task) => Begun::Task(Task(task)),
                Attempt::Skipped(skip) => {
                    Begun::Skip(Raised(skip.to_error(&name)), skip.is_failure)
                }
            })
        };
        Ok(Call::new(work).if_interrupted(task::give_back))
    }

    fn owed(
        &self,
        name: &Bound<'_, PyAny>,
        options: &Bound<'_, PyDict>,
        within: &Bound<'_, PyAny>,
        each: &Bound<'_, PyAny>,
    ) -> PyResult<Call> {
        let (core, name, options) = (self.0.clone(), text("name", name)?, input::options(options)?);
        let (within, each) = (duration("within", within)?, flag("each", each)?);
        Ok(Call::new(async move {
            binding::Backlog::read(&core, &name, &options, within, each).await.map(Backlog)
        }))
    }

    fn ask(&self, request: String) -> Call {
        let core = self.0.clone();
        Call::new(async move { binding::ask_client(&core, &request).await })
    }

    fn close(&self, drain: Option<&Bound<'_, PyAny>>) -> PyResult<Call> {
        let core = self.0.clone();
        let drain = drain.map(|drain| duration("drain", drain)).transpose()?.unwrap_or_default();
        Ok(Call::new(async move {
            core.close(drain).await;
            Ok(())
        }))
    }

    /// Returns when the events so far are in the mailbox.
    fn flush(&self, py: Python<'_>) {
        py.detach(|| binding::block_on(self.0.flush()));
    }
}
