//! `tslock run` on Unix.
//!
//! ```text
//! tslock               holds the lock, and passes signals on
//! └─ lock-supervisor   adopts the command's orphans, and kills everything below it if tslock dies,
//!    │                 or if it is still stopped when its lock runs out
//!    └─ the command    in tslock's process group
//! ```

mod child;
mod deadline;
mod signals;
mod supervisor;
mod system;
mod tree;

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

pub use child::{Child, fatal_signal};
pub use signal_hook::low_level::signal_name;
pub use signals::{Signals, exit_when_asked};
pub use supervisor::Supervisor;

pub fn hint_for_missing(program: &OsStr) -> Option<&'static str> {
    let has = |byte| program.as_bytes().contains(&byte);
    if has(b'/') && Path::new(program).exists() {
        Some("the file is there, so check the interpreter on its #! line")
    } else if has(b' ') {
        Some("no shell reads the command; for one, write -- sh -c '…'")
    } else {
        (!has(b'/')).then_some("cron sets a short PATH, so give the command's full path")
    }
}

/// False for a job in the background, which must not draw over the shell's prompt.
pub fn owns_the_screen() -> bool {
    // SAFETY: neither call takes a pointer.
    let in_front = unsafe { libc::tcgetpgrp(libc::STDERR_FILENO) == libc::getpgrp() };
    in_front && std::env::var_os("TERM").is_some_and(|kind| kind != "dumb")
}
