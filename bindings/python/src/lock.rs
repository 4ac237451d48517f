//! A lock's calls.

use pyo3::prelude::*;
use tslock::binding::{LockHandle, ask_lock, block_on, lock_json};

use crate::call::Call;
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

    fn facts(&self) -> String {
        lock_json(&self.0)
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

    fn ask(&self, request: String) -> Call {
        let lock = self.0.clone();
        Call::new(async move { ask_lock(&lock, &request).await })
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
