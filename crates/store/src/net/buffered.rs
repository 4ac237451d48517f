//! A stream for pipelining: requests gather until a reply has to be waited for, and then go out in
//! one piece.

use std::io::{self, BufRead, Read, Write};
use std::ops::Range;

use tslock_rules::Instant;

use super::socket::Patience;
use super::stream::Stream;

/// On one connection. At 50 ms away, that is 20,000 round trips a second.
pub const MOST_IN_FLIGHT: usize = 1024;
/// What each buffer keeps of the memory that a burst took.
const RESTING_CAPACITY: usize = 16 * 1024;
const READ_SIZE: usize = 8 * 1024;

pub struct Buffered {
    stream: Stream,
    /// Append requests to it.
    pub outgoing: Vec<u8>,
    incoming: Vec<u8>,
    /// The part of `incoming` that has arrived and not been read.
    unread: Range<usize>,
    /// Where in `incoming` the reply that is being read began. It is kept only while nonblocking.
    reply_start: usize,
    patience: Patience,
    /// Whether the last read found nothing yet.
    ran_dry: bool,
}

impl Buffered {
    pub fn new(stream: Stream) -> Self {
        Self {
            stream,
            outgoing: Vec::new(),
            incoming: Vec::new(),
            unread: 0..0,
            reply_start: 0,
            patience: Patience::ToDeadline,
            ran_dry: false,
        }
    }

    /// Reads and writes fail with `TimedOut` from then on.
    pub fn set_deadline(&mut self, deadline: Instant) {
        self.stream.set_deadline(deadline);
    }

    /// While it is set nothing waits, and reading a reply that has only partly arrived fails.
    pub fn set_nonblocking(&mut self, is_nonblocking: bool) {
        self.patience = if is_nonblocking { Patience::None } else { Patience::ToDeadline };
    }

    /// Whether a reply has begun to arrive, after waiting a few milliseconds for one.
    pub fn has_reply(&mut self) -> io::Result<bool> {
        (self.reply_start, self.ran_dry) = (self.unread.start, false);
        self.send()?;
        self.fill_briefly()
    }

    /// For when reading a reply has failed. True if only because the rest of it has yet to arrive,
    /// and then all that was read since `has_reply` can be read again.
    pub fn rewind(&mut self) -> bool {
        let can_rewind = self.ran_dry && self.patience == Patience::None;
        if can_rewind {
            self.unread.start = self.reply_start;
        }
        can_rewind
    }

    /// Whether replies have been read in and not yet taken.
    pub fn has_unread(&self) -> bool {
        !self.unread.is_empty()
    }

    /// False if the server has hung up, or has sent something unasked.
    pub fn is_quiet(&mut self) -> bool {
        !self.has_unread() && self.stream.is_quiet()
    }

    /// Sends the requests that have gathered, until there are replies to read.
    pub fn send(&mut self) -> io::Result<()> {
        while !self.has_unread() && !self.outgoing.is_empty() {
            self.stream.set_patience(self.patience.min(Patience::Brief));
            match self.stream.write(&self.outgoing) {
                // What TLS has taken and not yet sent goes out with the next read or write.
                Ok(count) if count == self.outgoing.len() => self.outgoing.clear(),
                Ok(count) => drop(self.outgoing.drain(..count)),
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                    // A server may stop reading until its replies have been read.
                    if !self.fill_briefly()? && self.patience == Patience::None {
                        break;
                    }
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
        match self.fill(self.patience.min(Patience::Brief)) {
            Ok([]) => Err(io::ErrorKind::UnexpectedEof.into()),
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => Ok(false),
            other => other.map(|_| true),
        }
    }

    fn fill(&mut self, patience: Patience) -> io::Result<&[u8]> {
        if !self.has_unread() {
            let end = self.unread.end;
            let keep = if patience == Patience::None { self.reply_start..end } else { end..end };
            let kept = keep.len();
            if kept > 0 || self.incoming.len() != READ_SIZE {
                self.incoming.copy_within(keep, 0);
                self.incoming.resize(kept + READ_SIZE, 0);
                self.incoming.shrink_to(RESTING_CAPACITY + kept * 2);
            }
            (self.reply_start, self.unread) = (0, kept..kept);
            self.stream.set_patience(patience);
            let read = self.stream.read(&mut self.incoming[kept..]);
            self.ran_dry = read.as_ref().is_err_and(|it| it.kind() == io::ErrorKind::WouldBlock);
            self.unread.end += read?;
        }
        Ok(&self.incoming[self.unread.clone()])
    }
}

impl Read for Buffered {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.fill_buf()?.read(buffer)?;
        self.consume(count);
        Ok(count)
    }
}

impl BufRead for Buffered {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        if self.has_unread() {
            return Ok(&self.incoming[self.unread.clone()]);
        }
        self.send()?;
        self.fill(self.patience)
    }

    fn consume(&mut self, count: usize) {
        self.unread.start += count;
    }
}
