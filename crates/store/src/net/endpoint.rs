//! Where a server is, and how to reach it by a deadline.

use std::net::{IpAddr, SocketAddr, ToSocketAddrs};
use std::path::PathBuf;
use std::sync::{Arc, mpsc};
use std::{fmt, io};

use socket2::SockAddr;
use tslock_rules::Instant;
use tslock_runtime::ThreadPool;
use tslock_runtime::os::socket::HAS_UNIX_SOCKETS;

use super::socket::{Socket, time_left};
use super::stream::Stream;
use super::tls::Tls;
use crate::api::{Failure, FailureKind, printable};
use crate::url::HostPort;

pub enum Endpoint {
    Tcp { host: String, port: u16, tls: Option<Arc<Tls>> },
    Unix(PathBuf),
}

impl Endpoint {
    pub fn tcp(server: &HostPort, default_port: u16, tls: Option<Arc<Tls>>) -> Self {
        Self::Tcp { host: server.host.clone(), port: server.port.unwrap_or(default_port), tls }
    }

    pub fn connect(&self, deadline: Instant) -> Result<Stream, Failure> {
        self.connect_at(&self.addresses(deadline)?, deadline)
    }

    /// What its name stands for just now. A unix socket has none.
    pub fn addresses(&self, deadline: Instant) -> Result<Vec<SocketAddr>, Failure> {
        #[cfg(fuzzing)]
        if super::replay::is_set() {
            return Ok(vec![SocketAddr::from(([127, 0, 0, 1], 0))]);
        }
        match self {
            Self::Tcp { host, port, .. } => resolve(host, *port, deadline),
            Self::Unix(_) => Ok(Vec::new()),
        }
    }

    /// Connects to the first of these addresses of its own that accepts.
    pub fn connect_at(
        &self,
        addresses: &[SocketAddr],
        deadline: Instant,
    ) -> Result<Stream, Failure> {
        #[cfg(fuzzing)]
        if super::replay::is_set() {
            return super::replay::connect(deadline).map(Stream::Plain).map_err(unreachable);
        }
        match self {
            Self::Unix(_) if !HAS_UNIX_SOCKETS => {
                let failure = Failure::new("is a unix socket, which tslock can't use on Windows");
                Err(failure.kind(FailureKind::Denied).hint("give the server's host and port"))
            }
            Self::Unix(path) => {
                let socket = SockAddr::unix(path).and_then(|path| Socket::connect(&path, deadline));
                socket.map(Stream::Plain).map_err(unreachable)
            }
            Self::Tcp { host, tls, .. } => {
                let socket = connect_to_any(addresses, deadline)?;
                match tls {
                    Some(tls) => tls.handshake(host, socket).map(Stream::Tls),
                    None => Ok(Stream::Plain(socket)),
                }
            }
        }
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Tcp { host, port, .. } => {
                HostPort { host: host.clone(), port: Some(*port) }.fmt(f)
            }
            Self::Unix(path) => printable(path.as_os_str().as_encoded_bytes()).fmt(f),
        }
    }
}

/// Tries some servers in turn, of which there is at least one. Each gets a share of the time, so
/// that a silent one leaves some for the next. A refusal says more than silence, and is the error.
pub fn first_that_answers<S, T>(
    servers: &[S],
    deadline: Instant,
    mut ask: impl FnMut(&S, Instant) -> Result<T, Failure>,
) -> Result<T, Failure> {
    let mut failure = Failure::timed_out();
    for (tried, server) in servers.iter().enumerate() {
        let (now, shares) = (tslock_runtime::now(), (servers.len() - tried).min(3) as u32);
        match ask(server, now + now.until(deadline) / shares) {
            Ok(answer) => return Ok(answer),
            Err(next) if next.is_permanent() || failure.kind == FailureKind::TimedOut => {
                failure = next
            }
            Err(_) => {}
        }
    }
    Err(failure)
}

/// Each address gets its share of the time, so that a silent one leaves some for the next.
fn connect_to_any(addresses: &[SocketAddr], deadline: Instant) -> Result<Socket, Failure> {
    let mut last_error = io::Error::other("its name has no address");
    for (tried, address) in addresses.iter().enumerate() {
        let now = tslock_runtime::now();
        let share = now.until(deadline) / (addresses.len() - tried) as u32;
        match Socket::connect(&SockAddr::from(*address), now + share) {
            Ok(mut socket) => {
                socket.deadline = deadline;
                return Ok(socket);
            }
            Err(error) => last_error = error,
        }
    }
    Err(unreachable(last_error))
}

/// The system's resolver takes no timeout, so it runs on another thread.
fn resolve(host: &str, port: u16, deadline: Instant) -> Result<Vec<SocketAddr>, Failure> {
    if let Ok(ip) = host.parse::<IpAddr>() {
        return Ok(vec![SocketAddr::new(ip, port)]);
    }
    let (sender, receiver) = mpsc::channel();
    let name = (host.to_owned(), port);
    let look_up = move || {
        if time_left(deadline).is_ok() {
            let _ = sender.send(name.to_socket_addrs().map(Vec::from_iter));
        }
    };
    ThreadPool::named(&format!("look up {host}"), 4).run(look_up).map_err(unreachable)?;
    match receiver.recv_timeout(tslock_runtime::now().until(deadline)) {
        Ok(found) => found.map_err(unreachable),
        Err(_) => Err(Failure::timed_out().hint("looking up its name took all of that time")),
    }
}

fn unreachable(error: io::Error) -> Failure {
    match error.kind() {
        io::ErrorKind::TimedOut => {
            Failure::timed_out().hint("no connection was made; check the address and any firewall")
        }
        _ => Failure::new(format!("can't be reached: {error}")),
    }
}
