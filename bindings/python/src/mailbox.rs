//! How the core's threads reach Python: a queue that a thread waits on, or an event loop watches.

use std::io;
use std::mem;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError, Weak};
use std::task::{Wake, Waker};

use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use tslock::Event;
use tslock::binding::os::Flag;
use tslock::binding::{PerProcess, generation};

use crate::output::event_fields;

/// A number that Python chose, to know whom a message is for.
pub type Address = u64;

/// A level of Python's `logging`, and the text.
pub type LogRecord = (u8, String);

pub enum Message {
    /// What the recipient was waiting for has happened.
    Wake,
    Log(LogRecord),
    Event(Box<Event>),
    /// No more messages will come to this address.
    End,
}

/// In a forked child, an inherited mailbox takes no message and gives none.
#[pyclass(frozen, module = "tslock._native")]
#[derive(Clone)]
pub struct Mailbox(Arc<Shared>);

struct Shared {
    generation: u32,
    state: Mutex<State>,
    filled: Condvar,
}

#[derive(Default)]
struct State {
    messages: Vec<(Address, Message)>,
    /// Set while there are messages. Only an event loop needs it, so most programs have no
    /// descriptor of ours here to trip over.
    flag: Option<Flag>,
}

#[pymethods]
impl Mailbox {
    #[new]
    fn new() -> Self {
        let (state, filled) = Default::default();
        Self(Arc::new(Shared { generation: generation(), state, filled }))
    }

    /// This process's mailbox for events, losses and log records.
    #[staticmethod]
    pub fn for_callbacks() -> Self {
        static MAILBOX: PerProcess<Mailbox> = PerProcess::new();
        MAILBOX.get(|_| Self::new()).clone()
    }

    /// A descriptor that is readable while there are messages.
    fn fileno(&self) -> io::Result<i64> {
        let mut state = self.state().ok_or_else(|| io::Error::other("not in this process"))?;
        if let Some(flag) = &state.flag {
            return Ok(flag.fileno());
        }
        let flag = Flag::new()?;
        if !state.messages.is_empty() {
            flag.set()?;
        }
        Ok(state.flag.insert(flag).fileno())
    }

    /// Blocks, without the GIL, until there are messages.
    fn wait(&self, py: Python<'_>) {
        py.detach(|| {
            if let Some(state) = self.state() {
                drop(self.0.filled.wait_while(state, |state| state.messages.is_empty()));
            }
        });
    }

    fn wake(&self, address: Address) {
        self.post(address, Message::Wake);
    }

    /// The messages so far, each as the arguments for its recipient, or `None` for the end.
    fn take(&self, py: Python<'_>) -> PyResult<Vec<(Address, Py<PyAny>)>> {
        let Some(mut state) = self.state().filter(|state| !state.messages.is_empty()) else {
            return Ok(Vec::new());
        };
        state.flag.as_ref().map_or(Ok(()), Flag::clear)?;
        let messages = mem::take(&mut state.messages);
        // Making Python objects can run finalizers, which may post.
        drop(state);
        messages.into_iter().map(|(address, sent)| Ok((address, sent.arguments(py)?))).collect()
    }
}

impl Mailbox {
    pub fn post(&self, address: Address, message: Message) {
        let Some(mut state) = self.state() else { return };
        if state.messages.is_empty() {
            if state.flag.as_ref().is_some_and(|flag| flag.set().is_err()) {
                // The host has closed the event loop's descriptors, so nobody is listening.
                return;
            }
            self.0.filled.notify_one();
        }
        state.messages.push((address, message));
    }

    /// A waker that posts to `address`.
    pub fn waker(&self, address: Address) -> Waker {
        Waker::from(Arc::new(Recipient(Arc::downgrade(&self.0), address)))
    }

    /// `None` in a forked child: one of the parent's threads may have held the mutex.
    fn state(&self) -> Option<MutexGuard<'_, State>> {
        let lock = || self.0.state.lock().unwrap_or_else(PoisonError::into_inner);
        (self.0.generation == generation()).then(lock)
    }
}

impl Message {
    fn arguments(self, py: Python<'_>) -> PyResult<Py<PyAny>> {
        match self {
            Self::Wake => ().into_pyobject(py)?.into_py_any(py),
            Self::Log(record) => record.into_py_any(py),
            Self::Event(event) => (event_fields(py, *event)?,).into_py_any(py),
            Self::End => Ok(py.None()),
        }
    }
}

/// Weak, so that a waker left in the core keeps no descriptor open after its event loop has closed.
struct Recipient(Weak<Shared>, Address);

impl Wake for Recipient {
    fn wake(self: Arc<Self>) {
        if let Some(shared) = self.0.upgrade() {
            Mailbox(shared).wake(self.1);
        }
    }
}

/// Stands in the core for a Python callback. Dropping it tells Python to let go of the callback.
pub struct Subscription(pub Address);

impl Subscription {
    pub fn send(&self, message: Message) {
        Mailbox::for_callbacks().post(self.0, message);
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        self.send(Message::End);
    }
}
