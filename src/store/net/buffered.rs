//! A stream for pipelining: requests gather until a reply has to be waited for, and then go out in
//! one piece.

use std::io::{self, BufRead, BufReader, Read, Write};

use super::stream::Stream;
use crate::rules::Instant;

/// On one connection. At 50 ms away, that is 20,000 round trips a second.
pub const MOST_IN_FLIGHT: usize = 1024;
/// What the buffer for requests keeps of the memory that a burst took.
const RESTING_CAPACITY: usize = 16 * 1024;

pub struct Buffered {
    incoming: BufReader<Stream>,
    /// Append requests to it.
    pub outgoing: Vec<u8>,
}

impl Buffered {
    pub fn new(stream: Stream) -> Self {
        Self { incoming: BufReader::new(stream), outgoing: Vec::new() }
    }

    /// Reads and writes fail with `TimedOut` from then on.
    pub fn set_deadline(&mut self, deadline: Instant) {
        self.incoming.get_mut().set_deadline(deadline);
    }

    /// Whether a reply has begun to arrive, after waiting a few milliseconds for one.
    pub fn has_reply(&mut self) -> io::Result<bool> {
        self.send()?;
        self.fill_briefly()
    }

    /// Whether replies have been read in and not yet taken.
    pub fn has_unread(&self) -> bool {
        !self.incoming.buffer().is_empty()
    }

    /// False if the server has hung up, or has sent something unasked.
    pub fn is_quiet(&mut self) -> bool {
        self.incoming.buffer().is_empty() && self.incoming.get_mut().is_quiet()
    }

    /// Sends the requests that have gathered, until there are replies to read.
    pub fn send(&mut self) -> io::Result<()> {
        while self.incoming.buffer().is_empty() && !self.outgoing.is_empty() {
            let stream = self.incoming.get_mut();
            stream.set_brief(true);
            let written = stream.write(&self.outgoing);
            stream.set_brief(false);
            match written {
                // What TLS has taken and not yet sent goes out with the next read or write.
                Ok(count) => drop(self.outgoing.drain(..count)),
                // A server may stop reading until its replies have been read.
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                    self.fill_briefly()?;
                }
                // One that hung up may have said why.
                Err(error) => {
                    return self.fill_briefly().is_ok_and(|it| it).then_some(()).ok_or(error);
                }
            }
            self.outgoing.shrink_to(RESTING_CAPACITY.max(self.outgoing.len() * 2));
        }
        Ok(())
    }

    fn fill_briefly(&mut self) -> io::Result<bool> {
        self.incoming.get_mut().set_brief(true);
        let arrived = self.incoming.fill_buf().map(|bytes| !bytes.is_empty());
        self.incoming.get_mut().set_brief(false);
        match arrived {
            Ok(false) => Err(io::ErrorKind::UnexpectedEof.into()),
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => Ok(false),
            other => other,
        }
    }
}

impl Read for Buffered {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.send()?;
        self.incoming.read(buffer)
    }
}

impl BufRead for Buffered {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        self.send()?;
        self.incoming.fill_buf()
    }

    fn consume(&mut self, count: usize) {
        self.incoming.consume(count);
    }
}
