//! Starting another program.

use std::ffi::OsStr;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::{mem, ptr};

/// A helper, which is looked for in `PATH` unless `name` is a path.
pub fn helper(name: impl AsRef<OsStr>) -> Command {
    // A child inherits its thread's mask, and tslock's threads block signals.
    let unblock_signals = || {
        // SAFETY: the set is plain data, which `sigemptyset` fills in before it is read.
        unsafe {
            let mut none = mem::zeroed();
            libc::sigemptyset(&mut none);
            libc::sigprocmask(libc::SIG_SETMASK, &none, ptr::null_mut());
        }
        Ok(())
    };
    let mut command = Command::new(name);
    // SAFETY: `unblock_signals` makes only calls that are safe between fork and exec.
    unsafe { command.pre_exec(unblock_signals) };
    command
}
