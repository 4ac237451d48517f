//! Runs the async driver on the calling thread, with no runtime.
//!
//! The driver reads and writes memory. Whenever it can get no further, a `Link` sends what it wrote
//! and blocks for more to read. So deadlines are the stream's, and dropping it all sends nothing.

use std::collections::VecDeque;
use std::io::{self, Read, Write};
use std::pin::{Pin, pin};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Wake, Waker};

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio_postgres::config::{SslMode, SslNegotiation};
use tokio_postgres::tls::{ChannelBinding, TlsConnect, TlsStream};
use tokio_postgres::{Client, Config, Connection, Error};

use super::{binding, refusal};
use crate::rules::Instant;
use crate::runtime::lock;
use crate::store::api::Failure;
use crate::store::net::Stream;

/// No reply of ours is near this long.
const LARGEST_REPLY: usize = 256 * 1024;

pub struct Link {
    stream: Stream,
    shared: Arc<Shared>,
    /// The driver's half that does its reading and writing, once it has logged in.
    connection: Option<Connection<Pipe, Pipe>>,
}

#[derive(Default)]
struct Shared {
    incoming: Mutex<VecDeque<u8>>,
    outgoing: Mutex<Vec<u8>>,
    is_woken: AtomicBool,
    /// What ties a SCRAM login to this TLS session.
    binding: Option<Vec<u8>>,
}

impl Link {
    pub fn new(stream: Stream) -> Self {
        let binding = stream.certificate().and_then(binding::server_end_point);
        Self { stream, shared: Arc::new(Shared { binding, ..Shared::default() }), connection: None }
    }

    pub fn log_in(&mut self, config: &Config) -> Result<Result<Client, Error>, Failure> {
        // Any TLS is in place already, and these settings make the driver ask for none.
        let mut config = config.clone();
        config.ssl_mode(SslMode::Require).ssl_negotiation(SslNegotiation::Direct);
        let pipe = Pipe(self.shared.clone());
        Ok(self.wait(config.connect_raw(pipe, AsItIs))?.map(|(client, connection)| {
            self.connection = Some(connection);
            client
        }))
    }

    /// The process id that was announced at login. The driver shows it only in a request to
    /// cancel, so one is written where it goes nowhere.
    pub fn announced_pid(&mut self, client: &Client) -> Option<i32> {
        let nowhere = Arc::new(Shared::default());
        self.wait(client.cancel_token().cancel_query_raw(Pipe(nowhere.clone()), AsItIs))
            .ok()?
            .ok()?;
        Some(i32::from_be_bytes(*lock(&nowhere.outgoing).get(8..)?.first_chunk()?))
    }

    /// Runs one of the driver's futures to its end. After a failure, the link is of no more use.
    pub fn wait<T>(&mut self, future: impl Future<Output = T>) -> Result<T, Failure> {
        let waker = Waker::from(self.shared.clone());
        let (mut future, mut context) = (pin!(future), Context::from_waker(&waker));
        let mut received = 0;
        loop {
            if let Some(connection) = &mut self.connection {
                loop {
                    match connection.poll_message(&mut context) {
                        Poll::Pending => break,
                        Poll::Ready(Some(Ok(_notice))) => {}
                        Poll::Ready(Some(Err(error))) => return Err(refusal::of(&error).in_doubt()),
                        Poll::Ready(None) => return Err(hung_up().into()),
                    }
                }
            }
            if let Poll::Ready(value) = future.as_mut().poll(&mut context) {
                return Ok(value);
            }
            if !self.shared.is_woken.swap(false, Ordering::Relaxed) {
                received += self.exchange()?;
                if received > LARGEST_REPLY {
                    return Err(Failure::new("sent a reply too large to be a lock").in_doubt());
                }
            }
        }
    }

    /// Sends what the driver wrote, and gives it the next bytes to arrive.
    fn exchange(&mut self) -> io::Result<usize> {
        let mut outgoing = lock(&self.shared.outgoing);
        self.stream.write_all(&outgoing)?;
        self.stream.flush()?;
        outgoing.clear();
        let mut chunk = [0; 4096];
        match self.stream.read(&mut chunk)? {
            0 => Err(hung_up()),
            count => lock(&self.shared.incoming).write(&chunk[..count]),
        }
    }

    pub fn set_deadline(&mut self, deadline: Instant) {
        self.stream.set_deadline(deadline);
    }

    pub fn is_quiet(&mut self) -> bool {
        self.stream.is_quiet()
    }
}

fn hung_up() -> io::Error {
    io::ErrorKind::UnexpectedEof.into()
}

impl Wake for Shared {
    fn wake(self: Arc<Self>) {
        self.is_woken.store(true, Ordering::Relaxed);
    }
}

/// What the driver takes for its socket.
struct Pipe(Arc<Shared>);

impl AsyncRead for Pipe {
    // It keeps no waker, since `wait` polls again after every read.
    fn poll_read(self: Pin<&mut Self>, _: &mut Context, to: &mut ReadBuf) -> Poll<io::Result<()>> {
        let mut incoming = lock(&self.0.incoming);
        if incoming.is_empty() {
            return Poll::Pending;
        }
        let room = to.initialize_unfilled_to(incoming.len().min(to.remaining()));
        Poll::Ready(incoming.read(room).map(|count| to.advance(count)))
    }
}

impl AsyncWrite for Pipe {
    fn poll_write(self: Pin<&mut Self>, _: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        Poll::Ready(lock(&self.0.outgoing).write(bytes))
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }
}

impl TlsStream for Pipe {
    fn channel_binding(&self) -> ChannelBinding {
        let binding = self.0.binding.clone();
        binding.map_or_else(ChannelBinding::none, ChannelBinding::tls_server_end_point)
    }
}

/// A handshake that leaves the pipe as it is.
struct AsItIs;

impl TlsConnect<Pipe> for AsItIs {
    type Stream = Pipe;
    type Error = io::Error;
    type Future = std::future::Ready<io::Result<Pipe>>;

    fn connect(self, pipe: Pipe) -> Self::Future {
        std::future::ready(Ok(pipe))
    }
}
