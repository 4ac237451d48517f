//! Runs a program that prints credentials.

use std::io::{self, Read};
use std::process::{Command, ExitStatus, Stdio};
use std::sync::mpsc;
use std::time::Duration;

use tslock_runtime::ThreadPool;
pub use tslock_runtime::os::program::helper;

const LONGEST_RUN: Duration = Duration::from_secs(60);
const LARGEST_OUTPUT: u64 = 1024 * 1024;

/// Runs a [`helper`], and gives its output or how it failed. The outer error is that it did not start.
pub fn run(mut command: Command) -> io::Result<Result<Vec<u8>, ExitStatus>> {
    command.stdin(Stdio::null()).stdout(Stdio::piped());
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
