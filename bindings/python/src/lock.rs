//! A lock's calls, and a running task's share of a lock.

use std::sync::{Mutex, MutexGuard, PoisonError};

use pyo3::prelude::*;
use tslock::binding::{self, Io, LockHandle, Scope, block_on};

use crate::call::Call;
use crate::errors::exception;
use crate::input;
use crate::mailbox::{Address, Message, Subscription};

#[pyclass(frozen, module = "tslock._native")]
pub struct Lock(pub LockHandle);

#[pymethods]
impl Lock {
    #[getter]
    fn name(&self) -> &str {
        self.0.name()
    }

    #[getter]
    fn is_held(&self) -> bool {
        self.0.is_held()
    }

    #[getter]
    fn lost(&self) -> bool {
        self.0.is_lost()
    }

    fn on_lost(&self, address: Address) {
        let subscription = Subscription(address);
        self.0.on_lost(move || subscription.send(Message::Wake));
    }

    fn unlock(&self) -> Call {
        let lock = self.0.clone();
        Call::new(async move |io| lock.unlock(io).await)
    }

    fn leave(&self) -> Call {
        let lock = self.0.clone();
        Call::new(async move |io| {
            lock.leave(io).await;
            Ok(())
        })
    }

    fn leave_in_background(&self) {
        self.0.leave_in_background();
    }

    fn extend(&self, duration: &Bound<'_, PyAny>) -> PyResult<Call> {
        let (lock, duration) = (self.0.clone(), input::duration("duration", duration)?);
        Ok(Call::new(async move |io| lock.extend(io, duration).await))
    }

    fn renew(&self, duration: &Bound<'_, PyAny>) -> PyResult<Call> {
        let (lock, duration) = (self.0.clone(), input::duration("duration", duration)?);
        Ok(Call::new(async move |io| lock.renew(io, duration).await))
    }

    fn auto_renew(
        &self,
        interval: &Bound<'_, PyAny>,
        max_lifetime: &Bound<'_, PyAny>,
    ) -> PyResult<Call> {
        let lock = self.0.clone();
        let interval = input::duration("interval", interval)?;
        let max_lifetime = input::duration("max_lifetime", max_lifetime)?;
        Ok(Call::new(async move |io| lock.auto_renew(io, interval, max_lifetime).await))
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        self.0.collected();
    }
}

#[pyclass(frozen, module = "tslock._native")]
pub struct Task {
    /// Copies of the task's context can outlive it, so `finish` takes this out.
    running: Mutex<Option<binding::Task>>,
    lock: LockHandle,
    scope: Scope,
}

#[pymethods]
impl Task {
    /// Gives the lock, unless that ended while this thread waited for the GIL or its event loop.
    fn start(&self, py: Python<'_>) -> PyResult<Lock> {
        let checked = self.running().as_ref().map_or(Ok(()), |task| task.start().map(drop));
        checked.map(|()| Lock(self.lock.clone())).map_err(|error| exception(py, &error))
    }

    /// Replies with whether the lock was lost. If cancelled, it ends the task in the background.
    fn finish(&self) -> Call {
        let running = self.take();
        Call::new(async move |io| match running {
            Some(task) => Ok(task.finish(io, tslock::binding::Ending::Succeeded(None)).await),
            None => Ok(false),
        })
    }
}

impl Task {
    pub fn new(task: binding::Task) -> Self {
        let (lock, scope) = (task.lock().clone(), task.scope().clone());
        Self { running: Mutex::new(Some(task)), lock, scope }
    }

    pub fn scope(&self) -> Scope {
        self.scope.clone()
    }

    fn take(&self) -> Option<binding::Task> {
        self.running().take()
    }

    fn running(&self) -> MutexGuard<'_, Option<binding::Task>> {
        self.running.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Gives back the lock or the task that a call won, if it did. Not in the background, since Ctrl-C
/// usually ends the process.
pub fn give_back(reply: &Bound<'_, PyAny>) {
    if let Ok(lock) = reply.cast::<Lock>().map(Bound::get) {
        reply.py().detach(|| block_on(lock.0.discard(Io::Blocking)));
    } else if let Some(task) = reply.cast::<Task>().ok().and_then(|task| task.get().take()) {
        reply.py().detach(|| {
            block_on(async {
                _ = task.finish(Io::Blocking, tslock::binding::Ending::NotStarted).await
            })
        });
    }
}
