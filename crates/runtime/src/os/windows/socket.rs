//! Transfers that wait briefly or not at all.
//!
//! A blocking call that times out leaves a Windows socket unusable, so none blocks, and `poll` waits.

use std::io;
use std::os::windows::io::AsSocket;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::{Errno, ioctl_fionbio};
use rustix::net::{self, RecvFlags, SendFlags};

pub const HAS_UNIX_SOCKETS: bool = false;

const BRIEF_WAIT: Timespec = Timespec { tv_sec: 0, tv_nsec: 2_000_000 };

/// Readies a connected socket for the other calls here, which then fail with `WouldBlock`.
pub fn prepare(socket: impl AsSocket) -> io::Result<()> {
    Ok(ioctl_fionbio(socket, true)?)
}

pub fn receive(socket: impl AsSocket, buffer: &mut [u8], may_wait: bool) -> io::Result<usize> {
    if may_wait {
        wait_briefly(&socket, PollFlags::IN);
    }
    Ok(net::recv(socket, buffer, RecvFlags::empty())?.0)
}

pub fn send(socket: impl AsSocket, bytes: &[u8], may_wait: bool) -> io::Result<usize> {
    let attempt = || net::send(&socket, bytes, SendFlags::empty());
    match attempt() {
        Err(Errno::WOULDBLOCK) if may_wait => {
            wait_briefly(&socket, PollFlags::OUT);
            Ok(attempt()?)
        }
        sent => Ok(sent?),
    }
}

/// Looks for one byte, and neither takes it nor waits.
pub fn peek(socket: impl AsSocket) -> io::Result<usize> {
    Ok(net::recv(socket, &mut [0_u8], RecvFlags::PEEK)?.0)
}

/// If the socket has failed, the transfer that follows says how.
fn wait_briefly(socket: &impl AsSocket, events: PollFlags) {
    let _ = poll(&mut [PollFd::new(socket, events)], Some(&BRIEF_WAIT));
}
