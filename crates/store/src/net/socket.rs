//! A socket that keeps to a deadline and never raises SIGPIPE.

use std::io::{self, Read, Write};
use std::net::Shutdown;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use socket2::{Domain, SockAddr, Type};
use tslock_rules::Instant;
use tslock_runtime::os::socket::{peek, prepare, receive, send};

pub struct Socket {
    inner: socket2::Socket,
    pub deadline: Instant,
    pub patience: Patience,
}

/// How long a read or a write waits. Short of the deadline, it then fails with `WouldBlock`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Patience {
    None,
    /// A few milliseconds.
    Brief,
    ToDeadline,
}

impl Socket {
    pub fn connect(address: &SockAddr, deadline: Instant) -> io::Result<Self> {
        let inner = socket2::Socket::new(address.domain(), Type::STREAM, None)?;
        inner.connect_timeout(address, time_left(deadline)?)?;
        if address.domain() != Domain::UNIX {
            inner.set_tcp_nodelay(true)?;
        }
        prepare(&inner)?;
        Ok(Self { inner, deadline, patience: Patience::ToDeadline })
    }

    /// False if the server has hung up, or has sent something unasked.
    pub fn is_quiet(&self) -> bool {
        peek(&self.inner).is_err_and(|error| error.kind() == io::ErrorKind::WouldBlock)
    }

    fn when_ready(
        &self,
        events: PollFlags,
        mut transfer: impl FnMut(bool) -> io::Result<usize>,
    ) -> io::Result<usize> {
        use io::ErrorKind::{Interrupted, WouldBlock};
        // A server that trickles bytes must not keep a call going.
        time_left(self.deadline)?;
        loop {
            match transfer(self.patience != Patience::None) {
                Err(error) if matches!(error.kind(), WouldBlock | Interrupted) => {
                    if self.patience < Patience::ToDeadline {
                        return Err(WouldBlock.into());
                    }
                    self.wait(events)?;
                }
                result => return result,
            }
        }
    }

    /// Takes over from a transfer's brief wait, and keeps to the deadline exactly.
    fn wait(&self, events: PollFlags) -> io::Result<()> {
        let mut watched = [PollFd::new(&self.inner, events)];
        loop {
            let millis = time_left(self.deadline)?.as_millis().clamp(1, 999);
            let timeout = Timespec { tv_sec: 0, tv_nsec: (millis * 1_000_000) as _ };
            if let Ok(1..) = poll(&mut watched, Some(&timeout)) {
                return Ok(());
            }
        }
    }
}

// A forked child never touches the sockets that it inherits, so its copy would keep this open.
impl Drop for Socket {
    fn drop(&mut self) {
        let _ = self.inner.shutdown(Shutdown::Both);
    }
}

pub fn time_left(deadline: Instant) -> io::Result<Duration> {
    let left = tslock_runtime::now().until(deadline);
    if left.is_zero() { Err(io::ErrorKind::TimedOut.into()) } else { Ok(left) }
}

impl Read for Socket {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.when_ready(PollFlags::IN, |may_wait| receive(&self.inner, buffer, may_wait))
    }
}

// `write_vectored` is left to its default, which calls `write`: `writev` would raise SIGPIPE.
impl Write for Socket {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.when_ready(PollFlags::OUT, |may_wait| send(&self.inner, bytes, may_wait))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
