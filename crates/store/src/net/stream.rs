//! A connection's bytes, with or without TLS.

use std::io::{self, Read, Write};

use tslock_rules::Instant;

use super::socket::{Patience, Socket};
use super::tls::{Tls, TlsStream};
use crate::api::Failure;

pub enum Stream {
    Plain(Socket),
    Tls(Box<TlsStream>),
}

impl Stream {
    /// Reads and writes fail with `TimedOut` from then on.
    pub fn set_deadline(&mut self, deadline: Instant) {
        self.socket().deadline = deadline;
    }

    pub fn set_patience(&mut self, patience: Patience) {
        self.socket().patience = patience;
    }

    pub fn is_quiet(&mut self) -> bool {
        self.socket().is_quiet()
    }

    /// For a protocol that starts in the clear.
    pub fn start_tls(self, tls: &Tls, host: &str) -> Result<Self, Failure> {
        match self {
            Self::Plain(socket) => tls.handshake(host, socket).map(Self::Tls),
            Self::Tls(_) => Ok(self),
        }
    }

    /// The server's own, in DER.
    pub fn certificate(&self) -> Option<&[u8]> {
        match self {
            Self::Plain(_) => None,
            Self::Tls(tls) => Some(tls.conn.peer_certificates()?.first()?),
        }
    }

    fn socket(&mut self) -> &mut Socket {
        match self {
            Self::Plain(socket) => socket,
            Self::Tls(tls) => &mut tls.sock,
        }
    }
}

impl Read for Stream {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self {
            Self::Plain(socket) => socket.read(buffer),
            Self::Tls(tls) => tls.read(buffer),
        }
    }
}

impl Write for Stream {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match self {
            Self::Plain(socket) => socket.write(bytes),
            Self::Tls(tls) => tls.write(bytes),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        match self {
            Self::Plain(_) => Ok(()),
            Self::Tls(tls) => tls.flush(),
        }
    }
}
