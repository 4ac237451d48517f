//! Why a store gave no answer, in the terms that the engine acts on.

use std::borrow::Cow;
use std::error::Error;
use std::io;
use std::sync::Arc;

use super::record::printable;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FailureKind {
    /// The connection broke, and a new one may work.
    Dropped,
    /// Another client got in between two steps or is in the way, and trying again will settle it.
    Busy,
    /// The server takes no more connections just now.
    Full,
    TimedOut,
    /// The request spent its time in this client's own queue.
    Overloaded,
    /// What is stored under this key can't be read. `Op::Clear` removes it.
    Damaged,
    /// The login was refused, or lacks a right. Trying again won't help.
    Denied,
    Other,
}

#[derive(Clone, Debug)]
pub struct Failure {
    pub kind: FailureKind,
    /// Follows the server's name in a sentence: "refused the login".
    pub message: String,
    pub hint: Option<Cow<'static, str>>,
    pub cause: Option<Arc<dyn Error + Send + Sync>>,
    /// Whether the request may have been carried out, or may yet be.
    pub may_have_landed: bool,
}

impl Failure {
    pub fn new(message: impl Into<String>) -> Self {
        Self {
            kind: FailureKind::Other,
            message: message.into(),
            hint: None,
            cause: None,
            may_have_landed: false,
        }
    }

    pub fn timed_out() -> Self {
        Self::new("did not answer in time").kind(FailureKind::TimedOut)
    }

    pub fn dropped() -> Self {
        Self::new("closed the connection").kind(FailureKind::Dropped)
    }

    pub fn contended() -> Self {
        Self::new("neither granted the lock nor showed its holder").kind(FailureKind::Busy)
    }

    /// It may be another request's reply, and so may all that follow it.
    pub fn misfit() -> Self {
        Self::new("sent a reply that does not fit the request")
            .kind(FailureKind::Dropped)
            .in_doubt()
    }

    /// A server's own words, which may be any bytes.
    pub fn saying(what: &str, words: &[u8]) -> Self {
        Self::new(format!("{what}: {}", printable(words.trim_ascii())))
    }

    /// Whether only a person can mend it.
    pub fn is_permanent(&self) -> bool {
        matches!(self.kind, FailureKind::Damaged | FailureKind::Denied)
    }

    /// Whether the server itself has said to try again shortly.
    pub fn is_passing(&self) -> bool {
        matches!(self.kind, FailureKind::Busy | FailureKind::Full)
    }

    pub fn kind(self, kind: FailureKind) -> Self {
        Self { kind, ..self }
    }

    pub fn hint(self, hint: impl Into<Cow<'static, str>>) -> Self {
        Self { hint: Some(hint.into()), ..self }
    }

    /// Keeps the error behind it, for `Error::source`. It must show no password.
    pub fn caused_by(self, cause: impl Error + Send + Sync + 'static) -> Self {
        Self { cause: Some(Arc::new(cause)), ..self }
    }

    pub fn in_doubt(self) -> Self {
        Self { may_have_landed: true, ..self }
    }
}

/// An error on an open connection.
impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::TimedOut => Self::timed_out(),
            io::ErrorKind::UnexpectedEof => Self::dropped(),
            _ => Self::new(format!("dropped the connection: {error}")).kind(FailureKind::Dropped),
        }
        .in_doubt()
        .caused_by(error)
    }
}
