//! A lock's calls.

use std::time::SystemTime;

use pyo3::prelude::*;
use tslock::binding::{LockHandle, block_on};

use crate::call::Call;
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

    /// For `repr`. Unlike `is_held` and `lost`, it doesn't count as telling the task.
    #[getter]
    fn state(&self) -> &'static str {
        match (self.0.holds(), self.0.has_fired()) {
            (true, _) => "held",
            (false, true) => "lost",
            (false, false) => "not held",
        }
    }

    /// The instant, its zone's name, and that zone's offset in seconds.
    #[getter]
    fn due(&self) -> Option<(SystemTime, Option<&str>, i32)> {
        self.0.due().map(|due| (due.time(), due.timezone(), due.offset_seconds()))
    }

    #[getter]
    fn occurrence(&self) -> Option<&str> {
        self.0.occurrence()
    }

    #[getter]
    fn attempt(&self) -> Option<u32> {
        self.0.attempt()
    }

    #[getter]
    fn fence(&self) -> Option<u64> {
        self.0.fence()
    }

    #[getter]
    fn slot(&self) -> u32 {
        self.0.slot()
    }

    fn on_lost(&self, address: Address) {
        let subscription = Subscription(address);
        self.0.on_lost(move || subscription.send(Message::Wake));
    }

    fn unlock(&self) -> Call {
        let lock = self.0.clone();
        Call::new(async move { lock.unlock().await })
    }

    fn leave(&self) -> Call {
        let lock = self.0.clone();
        Call::new(async move {
            lock.leave().await;
            Ok(())
        })
    }

    fn leave_in_background(&self) {
        self.0.leave_in_background();
    }

    fn extend(&self, duration: &Bound<'_, PyAny>) -> PyResult<Call> {
        let (lock, duration) = (self.0.clone(), input::duration("duration", duration)?);
        Ok(Call::new(async move { lock.extend(duration).await }))
    }

    fn renew(&self, duration: &Bound<'_, PyAny>) -> PyResult<Call> {
        let (lock, duration) = (self.0.clone(), input::duration("duration", duration)?);
        Ok(Call::new(async move { lock.renew(duration).await }))
    }

    fn auto_renew(
        &self,
        interval: &Bound<'_, PyAny>,
        max_lifetime: &Bound<'_, PyAny>,
    ) -> PyResult<Call> {
        let lock = self.0.clone();
        let interval = input::duration("interval", interval)?;
        let max_lifetime = input::duration("max_lifetime", max_lifetime)?;
        Ok(Call::new(async move { lock.auto_renew(interval, max_lifetime).await }))
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        self.0.collected();
    }
}

/// Gives back the lock that a call won, if it did.
pub fn give_back(reply: &Bound<'_, PyAny>) {
    if let Ok(lock) = reply.cast::<Lock>().map(Bound::get) {
        reply.py().detach(|| block_on(lock.0.discard()));
    }
}
