//! The one error type.

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

use crate::reason::Reason;

/// Goes on both sides of an argument's name in a message. Users' text is quoted, so it has none.
const MARK: char = '\u{1}';

/// A result whose error is tslock's [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong, for code to act on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A name, duration, option or URL was refused. Nothing was stored.
    InvalidInput,
    /// The call was skipped. [`Error::reason`] says why, and [`Error::holder`] names the holder.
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
pub struct Error(Box<Parts>);

#[derive(Clone, Debug)]
struct Parts {
    kind: ErrorKind,
    message: String,
    /// The message with each argument's name between marks, if it names any.
    template: Option<String>,
    skip: Option<(Reason, String)>,
    hint: Option<Cow<'static, str>>,
    cause: Option<Cause>,
    is_permanent: bool,
    is_busy: bool,
}

type Cause = Arc<dyn std::error::Error + Send + Sync>;

// A cause is only ever shown, so a panic can't leave it broken.
impl std::panic::UnwindSafe for Error {}
impl std::panic::RefUnwindSafe for Error {}

/// An argument's name in a message for [`Error::invalid`], so that each language can spell it.
#[doc(hidden)]
pub struct Argument<'a>(pub &'a str);

impl fmt::Display for Argument<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{MARK}{}{MARK}", self.0)
    }
}

/// The same error, with the name of each argument in it as `spelling` gives it.
pub fn spell(error: &Error, spelling: impl Fn(&str) -> String) -> Error {
    let mut error = error.clone();
    if let Some(template) = &error.0.template {
        let piece =
            |(at, text): (usize, &str)| if at % 2 == 1 { spelling(text) } else { text.into() };
        error.0.message = template.split(MARK).enumerate().map(piece).collect();
    }
    error
}

impl Error {
    /// What went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// Who has the lock or had the occurrence, for [`ErrorKind::Unavailable`].
    pub fn holder(&self) -> Option<&str> {
        self.0.skip.as_ref().map(|(_, holder)| holder.as_str())
    }

    /// Why the call was skipped, for [`ErrorKind::Unavailable`].
    pub fn reason(&self) -> Option<Reason> {
        self.0.skip.as_ref().map(|&(reason, _)| reason)
    }

    /// The option or argument that was refused, such as `lease`, for [`ErrorKind::InvalidInput`].
    pub fn argument(&self) -> Option<&str> {
        self.0.template.as_ref()?.split(MARK).nth(1)
    }

    /// The description without its hint. `Display` shows both.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// A likely remedy.
    pub fn hint(&self) -> Option<&str> {
        self.0.hint.as_deref()
    }

    fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        let (message, (template, skip, hint, cause)) = (message.into(), Default::default());
        let (is_permanent, is_busy) = (false, false);
        Self(Box::new(Parts { kind, message, template, skip, hint, cause, is_permanent, is_busy }))
    }

    #[doc(hidden)]
    pub fn invalid(message: impl Into<String>) -> Self {
        let template = message.into();
        let mut error = Self::new(ErrorKind::InvalidInput, template.replace(MARK, ""));
        error.0.template = template.contains(MARK).then_some(template);
        error
    }

    #[doc(hidden)]
    pub fn unavailable(message: String, reason: Reason, holder: String) -> Self {
        let mut error = Self::new(ErrorKind::Unavailable, message);
        error.0.skip = Some((reason, holder));
        error
    }

    #[doc(hidden)]
    pub fn lost(name: &str, why: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Lost, format!("lock {name:?} was lost: {why}"))
    }

    #[doc(hidden)]
    pub fn store(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Store, message)
    }

    #[doc(hidden)]
    pub fn closed() -> Self {
        Self::new(ErrorKind::Closed, "the client is closed")
    }

    /// Puts what the error concerns before its message. Names in it are then no longer arguments.
    #[doc(hidden)]
    pub fn about(mut self, subject: impl fmt::Display) -> Self {
        let mut error = Self::invalid(format!("{subject}: {}", self.0.message));
        (self.0.message, self.0.template) = (error.0.message, error.0.template.take());
        self
    }

    #[doc(hidden)]
    pub fn with_hint(mut self, hint: impl Into<Cow<'static, str>>) -> Self {
        self.0.hint = Some(hint.into());
        self
    }

    #[doc(hidden)]
    pub fn with_cause(mut self, cause: Option<Cause>) -> Self {
        self.0.cause = cause;
        self
    }

    /// Marks a store error that only a person can mend.
    #[doc(hidden)]
    pub fn permanent(mut self, is_permanent: bool) -> Self {
        self.0.is_permanent = is_permanent;
        self
    }

    /// Marks a store error from a server that is up, and has said that something is in the way.
    #[doc(hidden)]
    pub fn busy(mut self, is_busy: bool) -> Self {
        self.0.is_busy = is_busy;
        self
    }

    #[doc(hidden)]
    pub fn is_busy(&self) -> bool {
        self.0.is_busy
    }

    /// Whether the store failed in a way that may pass.
    #[doc(hidden)]
    pub fn is_transient(&self) -> bool {
        self.0.kind == ErrorKind::Store && !self.0.is_permanent
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.message())?;
        self.hint().map_or(Ok(()), |hint| write!(f, "\n  hint: {hint}"))
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        Some(self.0.cause.as_deref()?)
    }
}
