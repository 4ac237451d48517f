//! tslock's own errors, and their exit statuses.

use std::ffi::OsStr;
use std::io;

use tslock::ErrorKind;
use tslock::binding::quoted;

use crate::process::hint_for_missing;
use crate::spelling::with_flags;
use crate::stderr::{HINT, tell};

pub const USAGE: u8 = 2;
/// EX_TEMPFAIL, from sysexits.h.
const NOT_DONE: u8 = 75;
// The rest are numbered as timeout(1) and the shell number theirs.
pub const LOST: u8 = 124;
pub const FAILED: u8 = 125;
const NOT_RUNNABLE: u8 = 126;
const NOT_FOUND: u8 = 127;

pub struct CommandError {
    status: u8,
    message: String,
    hint: Option<String>,
}

impl CommandError {
    pub fn new(status: u8, message: String) -> Self {
        Self { status, message, hint: None }
    }

    pub fn could_not_start(program: &OsStr, error: &io::Error) -> Self {
        let is_missing = error.kind() == io::ErrorKind::NotFound;
        let hint = hint_for_missing(program).filter(|_| is_missing);
        Self {
            status: if is_missing { NOT_FOUND } else { NOT_RUNNABLE },
            message: format!("can't run {}: {error}", quoted(&program.to_string_lossy())),
            hint: hint.map(str::to_owned),
        }
    }

    pub fn status(&self) -> u8 {
        self.status
    }

    pub fn and(self, consequence: &str) -> Self {
        Self { message: format!("{}; {consequence}", self.message), ..self }
    }

    pub fn with_hint(self, hint: &str) -> Self {
        Self { hint: Some(hint.to_owned()), ..self }
    }

    /// Says that the job `name` did not start, which goes without saying after bad usage.
    pub fn before_running(self, name: &str) -> Self {
        match self.status {
            USAGE => self,
            _ => self.and(&format!("{name:?} was not run")),
        }
    }

    /// Prints it, and gives the exit status.
    pub fn report(self) -> u8 {
        let hint = self.hint.map(|hint| format!("{HINT}{hint}")).unwrap_or_default();
        tell(format_args!("{}{hint}", self.message));
        self.status
    }
}

impl From<tslock::Error> for CommandError {
    fn from(error: tslock::Error) -> Self {
        let error = with_flags(&error);
        Self {
            status: match error.kind() {
                ErrorKind::InvalidInput => USAGE,
                ErrorKind::Unavailable => NOT_DONE,
                _ => FAILED,
            },
            message: error.message().to_owned(),
            hint: error.hint().map(str::to_owned),
        }
    }
}
