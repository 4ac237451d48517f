//! The one error type.

use std::borrow::Cow;
use std::fmt;

/// A result whose error is tslock's [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong, for code to act on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A name, duration, option or URL was refused. Nothing was stored.
    InvalidInput,
    /// Another holder has the lock; [`Error::holder`] names it.
    Unavailable,
    /// The lock ran out, changed hands or was unlocked.
    Lost,
    /// The store failed or did not answer in time. This never means that the lock is held.
    Store,
    /// The client was closed.
    Closed,
}

/// What failed and where, with a hint on what to do next when there is one.
#[derive(Clone, Debug)]
pub struct Error {
    kind: ErrorKind,
    message: String,
    holder: Option<String>,
    hint: Option<Cow<'static, str>>,
}

impl Error {
    /// What went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// Who has the lock, for [`ErrorKind::Unavailable`].
    pub fn holder(&self) -> Option<&str> {
        self.holder.as_deref()
    }

    /// The description without its hint. `Display` shows both.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// A likely remedy.
    pub fn hint(&self) -> Option<&str> {
        self.hint.as_deref()
    }

    fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), holder: None, hint: None }
    }

    pub(crate) fn invalid(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::InvalidInput, message)
    }

    pub(crate) fn unavailable(name: &str, holder: String) -> Self {
        let message = format!("lock {name:?} is held by {holder}");
        Self { holder: Some(holder), ..Self::new(ErrorKind::Unavailable, message) }
    }

    pub(crate) fn lost(name: &str, why: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Lost, format!("lock {name:?} was lost: {why}"))
    }

    pub(crate) fn store(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Store, message)
    }

    pub(crate) fn closed() -> Self {
        Self::new(ErrorKind::Closed, "the client is closed")
    }

    /// Puts what the error concerns before its message.
    pub(crate) fn about(self, subject: impl fmt::Display) -> Self {
        Self { message: format!("{subject}: {}", self.message), ..self }
    }

    pub(crate) fn with_hint(self, hint: impl Hint) -> Self {
        Self { hint: hint.into_hint(), ..self }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)?;
        self.hint().map_or(Ok(()), |hint| write!(f, "\n  hint: {hint}"))
    }
}

pub(crate) trait Hint {
    fn into_hint(self) -> Option<Cow<'static, str>>;
}

impl Hint for &'static str {
    fn into_hint(self) -> Option<Cow<'static, str>> {
        Some(self.into())
    }
}

impl Hint for Option<Cow<'static, str>> {
    fn into_hint(self) -> Self {
        self
    }
}

impl std::error::Error for Error {}
