//! Serves one page, with a bound on the time, the memory and the threads that clients can take.

use std::collections::VecDeque;
use std::error::Error;
use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};
use std::thread;
use std::time::{Duration, Instant};

use ureq_proto::http::header::{ALLOW, CONNECTION, CONTENT_LENGTH, CONTENT_TYPE};
use ureq_proto::http::{Method, Request, Response, StatusCode};
use ureq_proto::server::state::ProvideResponse;
use ureq_proto::server::{RecvRequestResult, Reply, SendResponseResult};

/// Room for a proxy's headers and a bearer token.
const LONGEST_REQUEST: usize = 16 * 1024;
/// A client has this long to send its request, and again to take the answer.
const PATIENCE: Duration = Duration::from_secs(10);
/// Beyond this many, the oldest makes way, so that slow clients can't keep a scrape out.
const MOST_CONNECTIONS: usize = 64;
/// A connection that has made way keeps its thread for as long as the store is being read.
const MOST_THREADS: usize = 2 * MOST_CONNECTIONS;
/// After an error such as running out of files, which would otherwise repeat at once.
const PAUSE_AFTER_ERROR: Duration = Duration::from_millis(50);

struct Connection {
    stream: TcpStream,
    has_asked: AtomicBool,
}

pub fn serve(listener: &TcpListener, page: impl Fn() -> Arc<str> + Sync) -> ! {
    let (mut open, threads) = (VecDeque::new(), Arc::new(()));
    thread::scope(|scope| {
        loop {
            let accepted = listener.accept().and_then(|(stream, _)| {
                make_way(&mut open);
                while Arc::strong_count(&threads) > MOST_THREADS {
                    thread::sleep(PAUSE_AFTER_ERROR);
                }
                let connection = Arc::new(Connection { stream, has_asked: false.into() });
                open.push_back(Arc::downgrade(&connection));
                let (page, counted) = (&page, threads.clone());
                thread::Builder::new().spawn_scoped(scope, move || {
                    // A client that breaks off, or speaks no HTTP, is not worth a line in the log.
                    let _ = connection.answer(page);
                    drop(counted);
                })
            });
            if accepted.is_err() {
                thread::sleep(PAUSE_AFTER_ERROR);
            }
        }
    })
}

/// Those that have yet to send a request go first.
fn make_way(open: &mut VecDeque<Weak<Connection>>) {
    open.retain(|connection| connection.strong_count() > 0);
    if open.len() >= MOST_CONNECTIONS {
        let is_idle = |it: &Weak<Connection>| {
            it.upgrade().is_none_or(|it| !it.has_asked.load(Ordering::Relaxed))
        };
        let oldest = open.remove(open.iter().position(is_idle).unwrap_or_default());
        if let Some(connection) = oldest.as_ref().and_then(Weak::upgrade) {
            let _ = connection.stream.shutdown(Shutdown::Both);
        }
    }
}

impl Connection {
    fn answer(&self, page: impl Fn() -> Arc<str>) -> Result<(), Box<dyn Error>> {
        let (request, reply) = self.receive()?;
        self.has_asked.store(true, Ordering::Relaxed);
        let (status, body) = match (request.uri().path(), request.method()) {
            ("/metrics", &Method::GET | &Method::HEAD) => (StatusCode::OK, page()),
            ("/metrics", _) => (StatusCode::METHOD_NOT_ALLOWED, "use GET\n".into()),
            _ => (StatusCode::NOT_FOUND, "the metrics are at /metrics\n".into()),
        };
        let response = Response::builder()
            .status(status)
            .header(CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")
            .header(CONTENT_LENGTH, body.len())
            .header(ALLOW, "GET, HEAD")
            .header(CONNECTION, "close");
        let (mut reply, mut head) = (reply.provide(response.body(())?)?, [0; 512]);
        let deadline = Instant::now() + PATIENCE;
        while !reply.is_finished() {
            let length = reply.write(&mut head)?;
            self.send(&head[..length], deadline)?;
        }
        if let SendResponseResult::SendBody(_) = reply.proceed() {
            self.send(body.as_bytes(), deadline)?;
        }
        Ok(())
    }

    /// It reads no body.
    fn receive(&self) -> Result<(Request<()>, Reply<ProvideResponse>), Box<dyn Error>> {
        let (mut reply, deadline) = (Reply::new()?, Instant::now() + PATIENCE);
        let (mut buffer, mut filled) = ([0; LONGEST_REQUEST], 0);
        let request = loop {
            self.stream.set_read_timeout(Some(time_left(deadline)))?;
            filled += match (&self.stream).read(&mut buffer[filled..])? {
                0 => return Err("the request was cut short, or is too long".into()),
                count => count,
            };
            if let (_, Some(request)) = reply.try_request(&buffer[..filled])? {
                break request;
            }
        };
        let reply = match reply.proceed().ok_or("the request is not whole")? {
            RecvRequestResult::ProvideResponse(reply) => reply,
            RecvRequestResult::RecvBody(reply) => reply.abandon(),
            RecvRequestResult::Send100(reply) => reply.reject(),
        };
        Ok((request, reply))
    }

    fn send(&self, mut bytes: &[u8], deadline: Instant) -> io::Result<()> {
        while !bytes.is_empty() {
            self.stream.set_write_timeout(Some(time_left(deadline)))?;
            bytes = &bytes[(&self.stream).write(bytes)?..];
        }
        Ok(())
    }
}

/// A socket refuses a timeout of zero, which is the error that ends a connection at its deadline.
fn time_left(deadline: Instant) -> Duration {
    deadline.saturating_duration_since(Instant::now())
}
