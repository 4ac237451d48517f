//! The protocol's messages, on one connection. Every parameter and every result is text.

use std::io::{self, Read};

use bytes::BytesMut;
use fallible_iterator::FallibleIterator;
use postgres_protocol::message::backend::{DataRowBody, Message};
use postgres_protocol::message::frontend;
use postgres_protocol::{IsNull, Oid};
use tslock_store::api::{Failure, LARGEST_SIDE_RECORD};
use tslock_store::net::{Buffered, Stream};

use super::errors::{ServerError, not_understood};

const TEXT: Oid = 25;
const LARGEST_MESSAGE: usize = LARGEST_SIDE_RECORD + 1024;
const LARGEST_PAGE: usize = 8 * 1024 * 1024;

pub struct Wire {
    pub stream: Buffered,
    /// The process id that the login gave. A pooler makes one up.
    pub announced_pid: i32,
    pub is_encrypted: bool,
    /// Whether the login sent the password itself, and no hash of it.
    pub has_sent_password: bool,
}

pub struct Row(Vec<Option<String>>);

/// How one transaction ended.
pub type Rows = Result<Vec<Row>, ServerError>;

impl Row {
    pub fn text(&self, column: usize) -> Option<&str> {
        self.0.get(column)?.as_deref()
    }

    pub fn is_true(&self, column: usize) -> bool {
        self.text(column) == Some("t")
    }

    pub fn number<T: std::str::FromStr>(&self, column: usize) -> Option<T> {
        self.text(column)?.parse().ok()
    }

    /// About how much memory it takes.
    fn size(&self) -> usize {
        let texts: usize = self.0.iter().flatten().map(String::len).sum();
        texts + (self.0.len() + 1) * size_of::<String>()
    }

    fn decode(body: &DataRowBody) -> io::Result<Self> {
        let text = |range| String::from_utf8_lossy(&body.buffer()[range]).into_owned();
        body.ranges().map(|range| Ok(range.map(text))).collect().map(Self)
    }
}

impl Wire {
    pub fn new(stream: Stream) -> Self {
        let is_encrypted = stream.certificate().is_some();
        Self {
            stream: Buffered::new(stream),
            announced_pid: 0,
            is_encrypted,
            has_sent_password: false,
        }
    }

    /// Queues what `encode` writes. It fails only for text with a NUL in it.
    pub fn write(
        &mut self,
        encode: impl FnOnce(&mut BytesMut) -> io::Result<()>,
    ) -> Result<(), Failure> {
        let mut bytes = BytesMut::with_capacity(256);
        encode(&mut bytes).map_err(|error| Failure::new(format!("can't be asked: {error}")))?;
        self.stream.outgoing.extend_from_slice(&bytes);
        Ok(())
    }

    /// Defines the statement `name`, or the unnamed one.
    pub fn parse(&mut self, name: &str, sql: &str, parameters: usize) -> Result<(), Failure> {
        self.write(|bytes| {
            if !name.is_empty() {
                frontend::close(b'S', name, bytes)?;
            }
            frontend::parse(name, sql, std::iter::repeat_n(TEXT, parameters), bytes)
        })
    }

    /// Runs it, in one transaction with all else since the last `commit`.
    pub fn execute(&mut self, name: &str, values: &[impl AsRef<str>]) -> Result<(), Failure> {
        let put = |value: &str, bytes: &mut BytesMut| {
            bytes.extend_from_slice(value.as_bytes());
            Ok(IsNull::No)
        };
        self.write(|bytes| {
            frontend::bind("", name, None, values.iter().map(AsRef::as_ref), put, None, bytes)
                .map_err(|_| io::Error::other("a value is too large"))?;
            frontend::execute("", 0, bytes)
        })
    }

    pub fn commit(&mut self) {
        self.stream.outgoing.extend_from_slice(b"S\0\0\0\x04");
    }

    /// One round trip, on a connection with nothing in flight.
    pub fn query(&mut self, sql: &str, values: &[&str]) -> Result<Rows, Failure> {
        self.parse("", sql, values.len())?;
        self.execute("", values)?;
        self.commit();
        self.read_rows(0)
    }

    /// The same for several statements with no parameters.
    pub fn script(&mut self, sql: &str) -> Result<Rows, Failure> {
        self.write(|bytes| frontend::query(sql, bytes))?;
        self.read_rows(0)
    }

    /// Reads to the end of the next transaction, since it can still fail as it commits.
    /// It has room for this many side `records`, besides a page of names.
    pub fn read_rows(&mut self, records: usize) -> Result<Rows, Failure> {
        let (mut rows, mut refusal) = (Vec::new(), None);
        let mut room = LARGEST_PAGE + records * LARGEST_MESSAGE;
        loop {
            match self.read_message()? {
                Message::DataRow(body) => {
                    let row = Row::decode(&body).map_err(not_understood)?;
                    room = room.checked_sub(row.size()).ok_or_else(too_large)?;
                    rows.push(row);
                }
                Message::ErrorResponse(body) => match ServerError::new(body.fields()) {
                    error if error.ends_connection() => return Err(error.into()),
                    error => refusal = Some(error),
                },
                Message::NoticeResponse(body) => {
                    let notice = ServerError::new(body.fields());
                    refusal = refusal.or(notice.is_unreplicated_commit().then_some(notice));
                }
                Message::ReadyForQuery(_) => return Ok(refusal.map_or(Ok(rows), Err)),
                _ => {}
            }
        }
    }

    pub fn read_message(&mut self) -> Result<Message, Failure> {
        let mut header = [0; 5];
        self.stream.read_exact(&mut header)?;
        let [_tag, length @ ..] = header;
        let length = u32::from_be_bytes(length) as usize;
        if length > LARGEST_MESSAGE {
            return Err(too_large());
        }
        let mut bytes = BytesMut::zeroed(header.len().max(1 + length));
        bytes[..header.len()].copy_from_slice(&header);
        self.stream.read_exact(&mut bytes[header.len()..])?;
        let message = Message::parse(&mut bytes).map_err(not_understood)?;
        message.ok_or_else(|| not_understood(io::ErrorKind::UnexpectedEof.into()))
    }
}

fn too_large() -> Failure {
    Failure::new("sent a reply too large to be tslock's").in_doubt()
}
