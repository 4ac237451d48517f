//! Runs a program that prints credentials.

use std::io::Read;
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitStatus, Stdio};
use std::sync::mpsc;
use std::time::Duration;
use std::{io, mem, ptr};

use tslock_runtime::ThreadPool;

const LONGEST_RUN: Duration = Duration::from_secs(60);
const LARGEST_OUTPUT: u64 = 1024 * 1024;

/// Gives its output, or how it failed. The outer error is that it did not start.
pub fn run(mut command: Command) -> io::Result<Result<Vec<u8>, ExitStatus>> {
    command.stdin(Stdio::null()).stdout(Stdio::piped());
    // SAFETY: `unblock_signals` makes only calls that are safe between fork and exec.
    unsafe { command.pre_exec(unblock_signals) };
    let mut child = command.spawn()?;
    let (stdout, (sender, receiver)) = (child.stdout.take(), mpsc::channel());
    let read = move || {
        let mut output = Vec::new();
        let _ = stdout.map(|stdout| stdout.take(LARGEST_OUTPUT).read_to_end(&mut output));
        let _ = sender.send(output);
    };
    let reading = ThreadPool::named("credential plugins' output", 32).run(read);
    let output = reading.ok().and_then(|()| receiver.recv_timeout(LONGEST_RUN).ok());
    if output.is_none() {
        let _ = child.kill();
    }
    // The host may reap children itself, and then only the output tells how it went.
    let failure = child.wait().ok().filter(|status| !status.success());
    Ok(failure.map_or(Ok(output.unwrap_or_default()), Err))
}

/// A child inherits its thread's mask, and tslock's threads block signals.
fn unblock_signals() -> io::Result<()> {
    // SAFETY: the set is plain data, which `sigemptyset` fills in before it is read.
    unsafe {
        let mut none = mem::zeroed();
        libc::sigemptyset(&mut none);
        libc::sigprocmask(libc::SIG_SETMASK, &none, ptr::null_mut());
    }
    Ok(())
}
