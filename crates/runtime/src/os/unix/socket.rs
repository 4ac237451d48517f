//! Transfers that wait briefly or not at all, and never raise SIGPIPE.

use std::io;
use std::time::Duration;

use rustix::fd::AsFd;
use rustix::net::sockopt::{Timeout, set_socket_timeout};
use rustix::net::{self, RecvFlags, SendFlags};

pub const HAS_UNIX_SOCKETS: bool = true;

/// A prompt reply costs one blocking call, with no call to set its timeout.
const BRIEF_WAIT: Duration = Duration::from_millis(2);

// On Apple's systems, socket2 sets SO_NOSIGPIPE instead.
#[cfg(target_vendor = "apple")]
const SEND_FLAGS: SendFlags = SendFlags::empty();
#[cfg(not(target_vendor = "apple"))]
const SEND_FLAGS: SendFlags = SendFlags::NOSIGNAL;

/// Readies a connected socket for the other calls here, which then fail with `WouldBlock`.
pub fn prepare(socket: impl AsFd) -> io::Result<()> {
    set_socket_timeout(&socket, Timeout::Recv, Some(BRIEF_WAIT))?;
    Ok(set_socket_timeout(&socket, Timeout::Send, Some(BRIEF_WAIT))?)
}

pub fn receive(socket: impl AsFd, buffer: &mut [u8], may_wait: bool) -> io::Result<usize> {
    let flags = if may_wait { RecvFlags::empty() } else { RecvFlags::DONTWAIT };
    Ok(net::recv(socket, buffer, flags)?.0)
}

pub fn send(socket: impl AsFd, bytes: &[u8], may_wait: bool) -> io::Result<usize> {
    let flags = if may_wait { SendFlags::empty() } else { SendFlags::DONTWAIT };
    Ok(net::send(socket, bytes, flags | SEND_FLAGS)?)
}

/// Looks for one byte, and neither takes it nor waits.
pub fn peek(socket: impl AsFd) -> io::Result<usize> {
    Ok(net::recv(socket, &mut [0_u8], RecvFlags::PEEK | RecvFlags::DONTWAIT)?.0)
}
