//! Stands in for every server while fuzzing: each new connection gets prepared bytes, and then the
//! end of the stream.

use std::collections::VecDeque;
use std::io::{self, Write};
use std::net::Shutdown;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::Path;
use std::sync::Mutex;

use socket2::SockAddr;
use tslock_rules::Instant;
use tslock_runtime::lock;

use super::socket::Socket;

static REPLAY: Mutex<Option<Replay>> = Mutex::new(None);

struct Replay {
    listener: UnixListener,
    address: SockAddr,
    replies: VecDeque<Vec<u8>>,
    /// The server's ends, kept so that the client's writes succeed.
    accepted: Vec<UnixStream>,
}

/// From now on this process connects to nothing else.
pub fn set<'a>(replies: impl Iterator<Item = &'a [u8]>, folder: &Path) {
    let mut replay = lock(&REPLAY);
    let replay = replay.get_or_insert_with(|| {
        let path = folder.join("replay.sock");
        let (listener, address) =
            (UnixListener::bind(&path).unwrap(), SockAddr::unix(&path).unwrap());
        Replay { listener, address, replies: VecDeque::new(), accepted: Vec::new() }
    });
    replay.replies = replies.map(<[u8]>::to_vec).collect();
    replay.accepted.clear();
}

pub fn is_set() -> bool {
    lock(&REPLAY).is_some()
}

pub fn connect(deadline: Instant) -> io::Result<Socket> {
    let mut replay = lock(&REPLAY);
    let replay = replay.as_mut().expect("it has been set");
    let bytes = replay.replies.pop_front().ok_or(io::ErrorKind::ConnectionRefused)?;
    let socket = Socket::connect(&replay.address, deadline)?;
    let (mut server, _) = replay.listener.accept()?;
    // The fuzzer's inputs are far smaller than a socket's buffer.
    server.write_all(&bytes)?;
    server.shutdown(Shutdown::Write)?;
    replay.accepted.push(server);
    Ok(socket)
}
