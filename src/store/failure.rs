//! Why a store gave no answer, in the terms that the engine acts on.

use std::io;

use super::record::printable;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FailureKind {
    /// The connection broke, and a new one may work.
    Dropped,
    /// Another client got in between two steps, and trying again will settle it.
    Busy,
    TimedOut,
    /// What is stored for this lock can't be read. `ForceRelease` clears it.
    Damaged,
    Other,
}

#[derive(Clone, Debug)]
pub struct Failure {
    pub kind: FailureKind,
    /// Follows the server's name in a sentence: "refused the login".
    pub message: String,
    pub hint: Option<&'static str>,
    /// Whether the request may have been carried out, or may yet be.
    pub may_have_landed: bool,
}

impl Failure {
    pub fn new(message: impl Into<String>) -> Self {
        Self {
            kind: FailureKind::Other,
            message: message.into(),
            hint: None,
            may_have_landed: false,
        }
    }

    pub fn timed_out() -> Self {
        Self::new("did not answer in time").kind(FailureKind::TimedOut)
    }

    pub fn contended() -> Self {
        Self::new("neither granted the lock nor showed its holder").kind(FailureKind::Busy)
    }

    /// A server's own words, which may be any bytes.
    pub fn saying(what: &str, words: &[u8]) -> Self {
        Self::new(format!("{what}: {}", printable(words.trim_ascii())))
    }

    pub fn kind(self, kind: FailureKind) -> Self {
        Self { kind, ..self }
    }

    pub fn hint(self, hint: &'static str) -> Self {
        Self { hint: Some(hint), ..self }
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
            io::ErrorKind::UnexpectedEof => {
                Self::new("closed the connection").kind(FailureKind::Dropped)
            }
            _ => Self::new(format!("dropped the connection: {error}")).kind(FailureKind::Dropped),
        }
        .in_doubt()
    }
}
