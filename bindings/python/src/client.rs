//! The client's calls.

use pyo3::prelude::*;
use pyo3::types::PyDict;
use tslock::binding::{self, ClientHandle};
use tslock::{Builder, CheckOptions};

use crate::call::Call;
use crate::errors::exception;
use crate::input::{self, duration, flag, text};
use crate::lock::{self, Lock};
use crate::logging::capture;
use crate::mailbox::{Address, LogRecord, Message, Subscription};
use crate::output::{Fields, rows};
use crate::task::{self, Task, TaskOrSkip};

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
        let work = async move |io| Ok(core.try_lock(io, &name, &options).await?.map(Lock));
        Ok(Call::new(work).if_interrupted(lock::give_back))
    }

    fn acquire(&self, name: &Bound<'_, PyAny>, options: &Bound<'_, PyDict>) -> PyResult<Call> {
        let (core, name, options) = (self.0.clone(), text("name", name)?, input::options(options)?);
        let work = async move |io| core.acquire(io, &name, &options).await.map(Lock);
        Ok(Call::new(work).if_interrupted(lock::give_back))
    }

    fn begin_task(
        &self,
        name: &Bound<'_, PyAny>,
        options: &Bound<'_, PyDict>,
        outer: Option<&Task>,
    ) -> PyResult<Call> {
        let (core, name, options) = (self.0.clone(), text("name", name)?, input::options(options)?);
        let outer = outer.map(|task| task.scope.clone()).unwrap_or_default();
        let work = async move |io| {
            let attempt = core.begin_task(io, &name, &options, &outer).await?;
            Ok(TaskOrSkip::new(name, attempt))
        };
        Ok(Call::new(work).if_interrupted(task::give_back))
    }

    fn status(&self, name: &Bound<'_, PyAny>) -> PyResult<Call> {
        let (core, name) = (self.0.clone(), text("name", name)?);
        Ok(Call::new(async move |io| Ok(core.status(io, &name).await?.map(Fields))))
    }

    fn force_unlock(&self, name: &Bound<'_, PyAny>) -> PyResult<Call> {
        let (core, name) = (self.0.clone(), text("name", name)?);
        Ok(Call::new(async move |io| Ok(core.force_unlock(io, &name).await?.was_held)))
    }

    fn history(&self, name: &Bound<'_, PyAny>) -> PyResult<Call> {
        let (core, name) = (self.0.clone(), text("name", name)?);
        Ok(Call::new(async move |io| core.history(io, &name).await.map(rows)))
    }

    fn list(&self, prefix: Option<&Bound<'_, PyAny>>) -> PyResult<Call> {
        let core = self.0.clone();
        let prefix = prefix.map(|prefix| text("prefix", prefix)).transpose()?.unwrap_or_default();
        Ok(Call::new(async move |io| core.list(io, &prefix).await.map(rows)))
    }

    fn check(
        &self,
        names: Option<&Bound<'_, PyAny>>,
        late_after: Option<&Bound<'_, PyAny>>,
        max_age: Option<&Bound<'_, PyAny>>,
    ) -> PyResult<Call> {
        let (core, names) = (self.0.clone(), names.map(input::names).transpose()?);
        let mut options = CheckOptions::new();
        if let Some(late_after) = late_after {
            options = options.late_after(duration("late_after", late_after)?);
        }
        if let Some(max_age) = max_age {
            options = options.max_age(duration("max_age", max_age)?);
        }
        Ok(Call::new(async move |io| core.check(io, names.as_deref(), &options).await.map(rows)))
    }

    fn forget(&self, name: &Bound<'_, PyAny>, once: Option<&Bound<'_, PyAny>>) -> PyResult<Call> {
        let (core, name) = (self.0.clone(), text("name", name)?);
        let once = once.map(|once| text("once", once)).transpose()?;
        Ok(Call::new(async move |io| core.forget(io, &name, once.as_deref()).await))
    }

    fn prune(&self) -> Call {
        let core = self.0.clone();
        Call::new(async move |io| core.prune(io).await)
    }

    fn close(&self, drain: Option<&Bound<'_, PyAny>>) -> PyResult<Call> {
        let core = self.0.clone();
        let drain = drain.map(|drain| duration("drain", drain)).transpose()?.unwrap_or_default();
        Ok(Call::new(async move |_| {
            core.close(drain).await;
            Ok(())
        }))
    }

    /// Returns when the events so far are in the mailbox.
    fn flush(&self, py: Python<'_>) {
        py.detach(|| binding::block_on(self.0.flush()));
    }
}
