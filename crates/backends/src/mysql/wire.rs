//! The packets of the client/server protocol, and its text queries.

use std::io::Read;

use tslock_store::api::{Failure, LARGEST_SIDE_RECORD};
use tslock_store::net::Buffered;

pub const OK: u8 = 0x00;
pub const EOF: u8 = 0xfe;
pub const ERR: u8 = 0xff;
const NULL: u8 = 0xfb;
const COM_QUERY: u8 = 0x03;
const MORE_RESULTS: usize = 0x0008;
/// No query asks for more, and nothing that is sent comes near the 16 MB at which packets split.
const LARGEST_PACKET: usize = 2 * LARGEST_SIDE_RECORD;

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

pub struct Wire {
    pub stream: Buffered,
    /// The number of the next packet.
    pub sequence: u8,
}

impl Wire {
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

    /// Runs statements in one round trip. The first error skips the rest.
    pub fn query(&mut self, statements: &str) -> Queried<Vec<ResultSet>> {
        self.sequence = 0;
        self.write(&[&[COM_QUERY], statements.as_bytes()].concat());
        let (mut results, mut current) = (Vec::new(), ResultSet::default());
        let mut expected = Expected::Start;
        loop {
            let packet = match self.read()? {
                Ok(packet) => packet,
                Err(error) => return Ok(Err(error)),
            };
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
                return Ok(Ok(results));
            }
            expected = Expected::Start;
        }
    }

    /// The rows of the last statement.
    pub fn rows(&mut self, statements: &str) -> Queried<Vec<Row>> {
        Ok(self.query(statements)?.map(|mut results| results.pop().unwrap_or_default().rows))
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
    pub fn bytes(&mut self, count: usize) -> Result<&'a [u8], Failure> {
        self.0.split_off(..count).ok_or_else(garbled)
    }

    pub fn integer(&mut self, width: usize) -> Result<usize, Failure> {
        Ok(self.bytes(width)?.iter().rfold(0, |sum, &byte| sum << 8 | usize::from(byte)))
    }

    /// Up to a zero byte, or the end.
    pub fn terminated(&mut self) -> &'a [u8] {
        let text = self.0.split(|&byte| byte == 0).next().unwrap_or_default();
        self.0 = self.0.get(text.len() + 1..).unwrap_or_default();
        text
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
