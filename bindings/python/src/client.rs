//! The client's calls.

use pyo3::prelude::*;
use pyo3::types::PyDict;
use serde_json::json;
use tslock::binding::{self, ClientHandle};
use tslock::{Builder, CheckOptions, Options};

use crate::call::Call;
use crate::errors::exception;
use crate::input::{self, duration, flag, optional, text};
use crate::lock::{self, Lock};
use crate::logging::capture;
use crate::mailbox::{Address, LogRecord, Message, Subscription};
use crate::output::health_fields;
use crate::task::{self, Task, TaskOrSkip};

#[pyclass(frozen, module = "tslock._native")]
pub struct Client(ClientHandle);

/// The options of the call for one due time that `catch_up` owes.
#[pyclass(frozen, module = "tslock._native")]
pub struct Owed(Options);

/// Makes a call to the core whose reply goes to Python as JSON.
macro_rules! query {
    ($core:expr, $method:ident($($argument:expr),*)) => {
        query!($core, $method($($argument),*), |reply| reply)
    };
    ($core:expr, $method:ident($($argument:expr),*), |$reply:ident| $part:expr) => {{
        let core = $core.clone();
        Call::new(async move {
            let $reply = core.$method($($argument),*).await?;
            Ok(json!($part).to_string())
        })
    }};
}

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

    /// `options` is a `dict`, or one of those that `owed` gave.
    fn begin_task(
        &self,
        name: &Bound<'_, PyAny>,
        options: &Bound<'_, PyAny>,
        outer: Option<&Task>,
    ) -> PyResult<Call> {
        let (core, name) = (self.0.clone(), text("name", name)?);
        let options = match options.cast::<Owed>() {
            Ok(owed) => owed.get().0.clone(),
            Err(_) => input::options(options.cast()?)?,
        };
        let outer = outer.map(|task| task.scope.clone()).unwrap_or_default();
        let work = async move {
            let attempt = core.begin_task(&name, &options, &outer).await?;
            Ok(TaskOrSkip::new(name, attempt, options.cancels_on_loss()))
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
            let owed = core.owed(&name, &options, within, each).await?;
            Ok(Vec::from_iter(owed.into_iter().map(Owed)))
        }))
    }

    fn status(&self, name: &Bound<'_, PyAny>) -> PyResult<Call> {
        let name = text("name", name)?;
        Ok(query!(self.0, status(&name)))
    }

    fn force_unlock(&self, name: &Bound<'_, PyAny>) -> PyResult<Call> {
        let name = text("name", name)?;
        Ok(query!(self.0, force_unlock(&name), |cleared| cleared.was_held))
    }

    fn history(&self, name: &Bound<'_, PyAny>) -> PyResult<Call> {
        let name = text("name", name)?;
        Ok(query!(self.0, history(&name)))
    }

    fn list(&self, prefix: &Bound<'_, PyAny>) -> PyResult<Call> {
        let prefix = optional(text, "prefix", prefix)?.unwrap_or_default();
        Ok(query!(self.0, list(&prefix)))
    }

    fn check(
        &self,
        names: Option<&Bound<'_, PyAny>>,
        late_after: &Bound<'_, PyAny>,
        max_age: &Bound<'_, PyAny>,
    ) -> PyResult<Call> {
        let (names, mut options) = (names.map(input::names).transpose()?, CheckOptions::new());
        if let Some(late_after) = optional(duration, "late_after", late_after)? {
            options = options.late_after(late_after);
        }
        if let Some(max_age) = optional(duration, "max_age", max_age)? {
            options = options.max_age(max_age);
        }
        Ok(query!(self.0, check(names.as_deref(), &options), |jobs| {
            Vec::from_iter(jobs.iter().map(health_fields))
        }))
    }

    fn describe(&self, name: &Bound<'_, PyAny>, once: &Bound<'_, PyAny>) -> PyResult<Call> {
        let (name, once) = (text("name", name)?, optional(text, "once", once)?);
        Ok(query!(self.0, describe(&name, once.as_deref())))
    }

    fn pause(
        &self,
        name: &Bound<'_, PyAny>,
        length: &Bound<'_, PyAny>,
        reason: &Bound<'_, PyAny>,
    ) -> PyResult<Call> {
        let (name, reason) = (text("name", name)?, optional(text, "reason", reason)?);
        let length = optional(duration, "duration", length)?;
        Ok(query!(self.0, pause(&name, length, reason.as_deref())))
    }

    fn resume(&self, name: &Bound<'_, PyAny>) -> PyResult<Call> {
        let name = text("name", name)?;
        Ok(query!(self.0, resume(&name)))
    }

    fn stop(&self, name: &Bound<'_, PyAny>) -> PyResult<Call> {
        let name = text("name", name)?;
        Ok(query!(self.0, stop(&name)))
    }

    /// Only `...` means the whole job, so that a key which is `None` by mistake erases nothing.
    fn forget(&self, name: &Bound<'_, PyAny>, once: &Bound<'_, PyAny>) -> PyResult<Call> {
        let (name, is_whole) = (text("name", name)?, once.is(name.py().Ellipsis()));
        let once = if is_whole { None } else { Some(text("once", once)?) };
        Ok(query!(self.0, forget(&name, once.as_deref())))
    }

    fn prune(&self) -> Call {
        query!(self.0, prune())
    }

    fn close(&self, drain: &Bound<'_, PyAny>) -> PyResult<Call> {
        let core = self.0.clone();
        let drain = optional(duration, "drain", drain)?.unwrap_or_default();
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
