//! A socket that keeps to a deadline and never raises SIGPIPE.

use std::io::{self, Read, Write};
use std::mem::MaybeUninit;
use std::net::Shutdown;
use std::os::fd::AsRawFd;
use std::time::Duration;

use socket2::{Domain, SockAddr, Type};
use tslock_rules::Instant;

/// A prompt reply costs one blocking call, with no call to set its timeout. After this long,
/// `poll` takes over, which keeps to the deadline exactly.
const FIRST_WAIT: Duration = Duration::from_millis(2);

// On Apple's systems, socket2 sets SO_NOSIGPIPE instead.
#[cfg(target_vendor = "apple")]
const SEND_FLAGS: libc::c_int = 0;
#[cfg(not(target_vendor = "apple"))]
const SEND_FLAGS: libc::c_int = libc::MSG_NOSIGNAL;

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
        inner.set_read_timeout(Some(FIRST_WAIT))?;
        inner.set_write_timeout(Some(FIRST_WAIT))?;
        Ok(Self { inner, deadline, patience: Patience::ToDeadline })
    }

    /// False if the server has hung up, or has sent something unasked.
    pub fn is_quiet(&self) -> bool {
        let flags = libc::MSG_PEEK | libc::MSG_DONTWAIT;
        let peeked = self.inner.recv_with_flags(&mut [MaybeUninit::uninit()], flags);
        peeked.is_err_and(|error| error.kind() == io::ErrorKind::WouldBlock)
    }

    fn when_ready(
        &self,
        events: libc::c_short,
        mut transfer: impl FnMut(libc::c_int) -> io::Result<usize>,
    ) -> io::Result<usize> {
        use io::ErrorKind::{Interrupted, WouldBlock};
        // A server that trickles bytes must not keep a call going.
        time_left(self.deadline)?;
        let flags = if self.patience == Patience::None { libc::MSG_DONTWAIT } else { 0 };
        loop {
            match transfer(flags) {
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

    fn wait(&self, events: libc::c_short) -> io::Result<()> {
        let mut watched = libc::pollfd { fd: self.inner.as_raw_fd(), events, revents: 0 };
        loop {
            let millis = time_left(self.deadline)?.as_millis().clamp(1, 1000) as libc::c_int;
            // SAFETY: `watched` is one valid pollfd, and outlives the call.
            if unsafe { libc::poll(&mut watched, 1, millis) } > 0 {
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
        // SAFETY: the types have one layout, and socket2 promises to write only initialised bytes.
        let buffer = unsafe { &mut *(std::ptr::from_mut(buffer) as *mut [MaybeUninit<u8>]) };
        self.when_ready(libc::POLLIN, |flags| self.inner.recv_with_flags(buffer, flags))
    }
}

// `write_vectored` is left to its default, which calls `write`: `writev` would raise SIGPIPE.
impl Write for Socket {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.when_ready(libc::POLLOUT, |flags| {
            self.inner.send_with_flags(bytes, flags | SEND_FLAGS)
        })
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
