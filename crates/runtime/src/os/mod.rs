//! All that differs between systems. `unix` and `windows` offer the same names.

#[cfg_attr(unix, path = "unix/mod.rs")]
#[cfg_attr(windows, path = "windows/mod.rs")]
mod system;

use std::{io, thread};

pub use system::flag::Flag;
pub use system::process::{now, thread_id, without_cancellation, without_signals, write_to_stderr};
pub use system::{file, places, program, socket};

pub(crate) use system::process::on_fork;

/// Starts a thread that nobody joins, so it never keeps the host from exiting.
pub(crate) fn spawn(name: &str, work: impl FnOnce() + Send + 'static) -> io::Result<()> {
    system::process::stay_loaded();
    without_signals(|| thread::Builder::new().name(name.to_owned()).spawn(work)).map(drop)
}
