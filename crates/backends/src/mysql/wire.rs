//! The packets of the client/server protocol, and its text queries.

use std::io::Read;
use std::time::Duration;

use tslock_store::api::{Failure, LARGEST_SIDE_RECORD};
use tslock_store::net::Buffered;

pub const OK: u8 = 0x00;
pub const EOF: u8 = 0xfe;
pub const ERR: u8 = 0xff;
const NULL: u8 = 0xfb;
const COM_QUIT: u8 = 0x01;
const COM_QUERY: u8 = 0x03;
const MORE_RESULTS: usize = 0x0008;
/// No query asks for more, and nothing that is sent comes near the 16 MB at which packets split.
const LARGEST_PACKET: usize = 2 * LARGEST_SIDE_RECORD;
/// Of one reply: the most reads that go together, each of the largest record.
const LARGEST_REPLY: usize = 80 * LARGEST_SIDE_RECORD;
/// What a value takes up in memory besides its bytes.
const OVERHEAD: usize = 64;
/// Overflows on a read-only server, whose rows may be stale, and which lets its administrators
/// write. In brackets, it also keeps a proxy that looks for SELECT from choosing a replica.
const ON_THE_PRIMARY: &str = "(SELECT EXP(1000 * \
    (CONCAT(@@global.read_only, @@global.innodb_read_only) NOT IN ('00', 'OFFOFF'))))";

/// NULL reads as empty.
pub type Row = Vec<Vec<u8>>;

/// What one statement gave.
#[derive(Default)]
pub struct ResultSet {
    /// How many rows it wrote, or would have if they had differed.
    pub matched: usize,
    pub rows: Vec<Row>,
}

pub struct ServerError {
    pub code: usize,
    pub message: Vec<u8>,
}

impl ServerError {
    /// Reads what follows an error packet's first byte.
    pub fn parse(mut fields: Fields) -> Result<Self, Failure> {
        let code = fields.integer(2)?;
        if fields.0.starts_with(b"#") {
            let _sql_state = fields.bytes(6)?;
        }
        Ok(Self { code, message: fields.0.to_vec() })
    }
}

/// The outer failure ends the connection.
pub type Queried<T> = Result<Result<T, ServerError>, Failure>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Transport {
    Plain,
    Tls,
    VerifiedTls,
    Socket,
}

pub struct Wire {
    pub stream: Buffered,
    pub transport: Transport,
    /// As the greeting gave it. A proxy that speaks the protocol gives one of its own.
    pub connection_id: u32,
    /// The number of the next packet.
    sequence: u8,
    /// Whether the server has answered a query, and owes no other answer.
    is_idle: bool,
}

impl Wire {
    pub fn new(stream: Buffered, sequence: u8, transport: Transport, connection_id: u32) -> Self {
        Self { stream, transport, connection_id, sequence, is_idle: false }
    }

    pub fn write(&mut self, payload: &[u8]) {
        self.stream.outgoing.extend(frame(payload, self.sequence));
    }

    pub fn read(&mut self) -> Queried<Vec<u8>> {
        let mut header = [0; 4];
        self.stream.read_exact(&mut header)?;
        let length = Fields(&header).integer(3)?;
        if length == 0 || length > LARGEST_PACKET {
            return Err(garbled());
        }
        self.sequence = header[3].wrapping_add(1);
        let mut payload = vec![0; length];
        self.stream.read_exact(&mut payload)?;
        match payload.as_slice() {
            [ERR, rest @ ..] => Ok(Err(ServerError::parse(Fields(rest))?)),
            _ => Ok(Ok(payload)),
        }
    }

    /// Runs statements in one round trip, unless the server is read-only. The first error skips
    /// the rest.
    pub fn query(&mut self, statements: &str) -> Queried<Vec<ResultSet>> {
        self.send(&format!("{ON_THE_PRIMARY}; {statements}"));
        let mut results = Vec::new();
        Ok(self.receive(&mut results)?.map(|()| results.into_iter().skip(1).collect()))
    }

    /// Queues statements as they are.
    pub fn send(&mut self, statements: &str) {
        (self.sequence, self.is_idle) = (0, false);
        self.write(&[&[COM_QUERY], statements.as_bytes()].concat());
    }

    /// Queues the message that ends a session in good order.
    pub fn quit(&mut self) {
        (self.sequence, self.is_idle) = (0, false);
        self.write(&[COM_QUIT]);
    }

    /// Adds what each statement gave to `results`, as far as the first error.
    pub fn receive(&mut self, results: &mut Vec<ResultSet>) -> Queried<()> {
        let outcome = self.read_results(results);
        self.is_idle = outcome.is_ok();
        outcome
    }

    fn read_results(&mut self, results: &mut Vec<ResultSet>) -> Queried<()> {
        let (mut current, mut expected, mut size) = (ResultSet::default(), Expected::Start, 0);
        loop {
            let packet = match self.read()? {
                Ok(packet) => packet,
                Err(error) => return Ok(Err(error)),
            };
            let values = if let Expected::Rows(count) = expected { count } else { 1 };
            size += packet.len() + values.min(packet.len()) * OVERHEAD;
            if size > LARGEST_REPLY {
                return Err(Failure::new("sent a reply that is far too large").in_doubt());
            }
            let mut fields = Fields(&packet[1..]);
            // A longer packet that starts so is a row with a huge first value.
            let is_eof = packet[0] == EOF && packet.len() < 9;
            match expected {
                Expected::Start if packet[0] == OK => {
                    current.matched = fields.length()?;
                    let _last_insert_id = fields.length()?;
                }
                Expected::Rows(_) if is_eof => {
                    let _warnings = fields.bytes(2)?;
                }
                Expected::Start => {
                    expected = Expected::Columns(Fields(&packet).length()?);
                    continue;
                }
                Expected::Columns(count) => {
                    expected = if is_eof { Expected::Rows(count) } else { expected };
                    continue;
                }
                Expected::Rows(count) => {
                    let mut fields = Fields(&packet);
                    current
                        .rows
                        .push((0..count).map(|_| fields.value()).collect::<Result<_, _>>()?);
                    continue;
                }
            }
            results.push(std::mem::take(&mut current));
            if fields.integer(2)? & MORE_RESULTS == 0 {
                return Ok(Ok(()));
            }
            expected = Expected::Start;
        }
    }

    /// The rows of the last statement.
    pub fn rows(&mut self, statements: &str) -> Queried<Vec<Row>> {
        Ok(self.query(statements)?.map(|mut results| results.pop().unwrap_or_default().rows))
    }
}

/// The server logs a connection that just ends as aborted.
impl Drop for Wire {
    fn drop(&mut self) {
        if self.is_idle {
            self.quit();
            self.stream.set_deadline(tslock_runtime::now() + Duration::from_secs(1));
            self.stream.set_nonblocking(true);
            let _ = self.stream.send();
        }
    }
}

#[derive(Clone, Copy)]
enum Expected {
    Start,
    Columns(usize),
    Rows(usize),
}

pub fn frame(payload: &[u8], sequence: u8) -> Vec<u8> {
    [&payload.len().to_le_bytes()[..3], &[sequence], payload].concat()
}

/// A row's column as text, which is empty if there is no such column.
pub fn cell(row: &Row, column: usize) -> &str {
    row.get(column).and_then(|bytes| str::from_utf8(bytes).ok()).unwrap_or_default()
}

pub fn garbled() -> Failure {
    Failure::new("sent something that is not MySQL's protocol")
        .hint("check that MySQL or MariaDB is on this port")
        .in_doubt()
}

/// What is left of a packet.
pub struct Fields<'a>(pub &'a [u8]);

impl<'a> Fields<'a> {
    fn bytes(&mut self, count: usize) -> Result<&'a [u8], Failure> {
        self.0.split_off(..count).ok_or_else(garbled)
    }

    fn integer(&mut self, width: usize) -> Result<usize, Failure> {
        Ok(self.bytes(width)?.iter().rfold(0, |sum, &byte| sum << 8 | usize::from(byte)))
    }

    fn length(&mut self) -> Result<usize, Failure> {
        match self.bytes(1)?[0] {
            NULL => Ok(0),
            0xfc => self.integer(2),
            0xfd => self.integer(3),
            0xfe => self.integer(8),
            small => Ok(small.into()),
        }
    }

    fn value(&mut self) -> Result<Vec<u8>, Failure> {
        let length = self.length()?;
        Ok(self.bytes(length)?.to_vec())
    }
}
