//! A flag that an event loop can watch.

use std::io;
use std::net::{Ipv4Addr, UdpSocket};
use std::os::windows::io::AsRawSocket;

/// A socket that talks to itself, since `select` watches nothing else here. It holds one datagram
/// while the flag is set and none otherwise.
pub struct Flag(UdpSocket);

impl Flag {
    pub fn new() -> io::Result<Self> {
        let socket = UdpSocket::bind((Ipv4Addr::LOCALHOST, 0))?;
        socket.connect(socket.local_addr()?)?;
        Ok(Self(socket))
    }

    pub fn fileno(&self) -> i64 {
        self.0.as_raw_socket() as i64
    }

    pub fn set(&self) -> io::Result<()> {
        self.0.send(&[0]).map(drop)
    }

    pub fn clear(&self) -> io::Result<()> {
        self.0.recv(&mut [0]).map(drop)
    }
}
