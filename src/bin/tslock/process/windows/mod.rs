//! `tslock run` on Windows.
//!
//! The command and its descendants are in a job object, which the system ends if tslock dies. They
//! share tslock's console, so Ctrl-C and Ctrl-Break reach them as they would without tslock.

mod child;
mod console;
mod job;

use std::ffi::{OsStr, c_int};
use std::io;
use std::process::ExitStatus;

pub use child::{Child, Supervisor};
pub use console::{Signals, exit_when_asked, owns_the_screen, signal_name};

/// However a process ends here, it has an exit code.
pub fn fatal_signal(_status: ExitStatus) -> Option<c_int> {
    None
}

pub fn hint_for_missing(program: &OsStr) -> Option<&'static str> {
    let is_path = program.as_encoded_bytes().iter().any(|byte| br"\/".contains(byte));
    (!is_path).then_some("it is not in PATH; for a shell's own command, write -- cmd /c …")
}

/// The error of a call that gives zero when it fails.
fn check(has_succeeded: c_int) -> io::Result<()> {
    if has_succeeded == 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}
