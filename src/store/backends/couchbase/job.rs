//! Work for a session's thread, and what its caller knows of it after giving up.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use super::link::Link;
use crate::rules::Instant;
use crate::store::api::Failure;

/// An async function of a `Turn`.
pub trait Job<T>: Send + 'static {
    fn run(self, turn: Arc<Turn>) -> impl Future<Output = Result<T, Failure>> + Send;
}

impl<T, J, F> Job<T> for J
where
    J: FnOnce(Arc<Turn>) -> F + Send + 'static,
    F: Future<Output = Result<T, Failure>> + Send,
{
    fn run(self, turn: Arc<Turn>) -> impl Future<Output = Result<T, Failure>> + Send {
        self(turn)
    }
}

/// One job's use of a session.
pub struct Turn {
    pub link: Arc<Link>,
    pub deadline: Instant,
    is_writing: AtomicBool,
}

impl Turn {
    pub fn new(link: Arc<Link>, deadline: Instant) -> Self {
        Self { link, deadline, is_writing: AtomicBool::new(false) }
    }

    /// Sends a write, unless the caller has given up and been told that none was sent.
    pub async fn write<T>(&self, write: impl Future<Output = T>) -> Result<T, Failure> {
        // The flag is set before the clock is read, and the caller reads it after the deadline.
        self.is_writing.store(true, Ordering::SeqCst);
        if Instant::now() >= self.deadline {
            return Err(Failure::timed_out());
        }
        Ok(write.await)
    }

    /// The last write was refused, so it will never land.
    pub fn note_refusal(&self) {
        self.is_writing.store(false, Ordering::SeqCst);
    }

    /// `failure`, in doubt only if a write is out.
    pub fn doubt(&self, failure: Failure) -> Failure {
        Failure { may_have_landed: self.is_writing.load(Ordering::SeqCst), ..failure }
    }
}
