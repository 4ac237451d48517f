//! How the core's threads reach Python: a queue, and a descriptor that is readable while it has
//! letters.

use std::io::{self, PipeReader, PipeWriter, Read, Write};
use std::mem;
use std::os::fd::{AsRawFd, RawFd};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::{Wake, Waker};

use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use tslock::Event;

use crate::errors::exception;

/// A number that Python chose, to know whom a letter is for.
pub type Address = u64;

pub enum Letter {
    /// What the addressee was waiting for has happened.
    Signal,
    Warning(String),
    Event(Box<Event>),
    /// No more letters will come to this address.
    End,
}

#[pyclass(frozen, module = "tslock._native")]
#[derive(Clone)]
pub struct Mailbox(Arc<Shared>);

/// The pipe holds one byte while there are letters and none otherwise, so it never blocks.
struct Shared {
    letters: Mutex<Vec<(Address, Letter)>>,
    reader: PipeReader,
    writer: PipeWriter,
}

#[pymethods]
impl Mailbox {
    #[new]
    pub fn new() -> io::Result<Self> {
        let (reader, writer) = io::pipe()?;
        Ok(Self(Arc::new(Shared { letters: Mutex::default(), reader, writer })))
    }

    fn fileno(&self) -> RawFd {
        self.0.reader.as_raw_fd()
    }

    fn signal(&self, address: Address) {
        self.post(address, Letter::Signal);
    }

    /// The letters so far, each as the arguments for its addressee, or `None` for the end.
    fn take(&self, py: Python<'_>) -> PyResult<Vec<(Address, Py<PyAny>)>> {
        let mut waiting = self.letters();
        if !waiting.is_empty() {
            (&self.0.reader).read_exact(&mut [0])?;
        }
        let letters = mem::take(&mut *waiting);
        // Making Python objects can run finalizers, which may post.
        drop(waiting);
        letters.into_iter().map(|(address, letter)| Ok((address, letter.open(py)?))).collect()
    }
}

impl Mailbox {
    pub fn post(&self, address: Address, letter: Letter) {
        let mut letters = self.letters();
        if letters.is_empty() && (&self.0.writer).write_all(&[0]).is_err() {
            // The host has closed our descriptors, so nobody is listening.
            return;
        }
        letters.push((address, letter));
    }

    /// A waker that signals `address`.
    pub fn waker(&self, address: Address) -> Waker {
        Waker::from(Arc::new(Signaller(self.clone(), address)))
    }

    fn letters(&self) -> MutexGuard<'_, Vec<(Address, Letter)>> {
        self.0.letters.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Letter {
    fn open(self, py: Python<'_>) -> PyResult<Py<PyAny>> {
        match self {
            Self::Signal => ().into_pyobject(py)?.into_py_any(py),
            Self::Warning(message) => (message,).into_py_any(py),
            Self::Event(event) => {
                let elapsed = event.elapsed.map(|elapsed| elapsed.as_secs_f64());
                let error = event.error.map(|error| exception(py, &error).into_value(py));
                (event.kind.as_str(), event.name, event.holder, elapsed, error).into_py_any(py)
            }
            Self::End => Ok(py.None()),
        }
    }
}

struct Signaller(Mailbox, Address);

impl Wake for Signaller {
    fn wake(self: Arc<Self>) {
        self.0.signal(self.1);
    }
}
