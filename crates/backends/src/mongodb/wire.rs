//! Commands and their replies, as `OP_MSG` messages.

use std::io::Read;

use bson::{Document, RawBsonRef, RawDocument, RawDocumentBuf};
use tslock_store::api::Failure;
use tslock_store::net::Buffered;

use super::errors::{self, garbled};

const OP_MSG: u32 = 2013;
/// The header, the flags, and the kind of the only section.
const PREAMBLE: usize = 21;
/// The server's limit on a document, and its allowance for a reply's own fields.
const LARGEST_REPLY: usize = 17 * 1024 * 1024;

pub struct Wire {
    pub stream: Buffered,
    /// False once a reply has been missed or misread.
    pub is_in_step: bool,
}

impl Wire {
    pub fn new(stream: Buffered) -> Self {
        Self { stream, is_in_step: true }
    }

    /// Gives the reply, unless that reports an error of any kind.
    pub fn run(
        &mut self,
        database: &str,
        mut command: Document,
    ) -> Result<RawDocumentBuf, Failure> {
        command.insert("$db", database);
        let body = command.to_vec().map_err(|_| Failure::new("can't be sent such a command"))?;
        let header = [(PREAMBLE + body.len()) as u32, 1, 0, OP_MSG, 0];
        self.stream.outgoing.extend(header.into_iter().flat_map(u32::to_le_bytes).chain([0]));
        self.stream.outgoing.extend(body);
        self.is_in_step = false;
        let reply = self.receive()?;
        self.is_in_step = true;
        errors::of(&reply).map_or(Ok(reply), Err)
    }

    fn receive(&mut self) -> Result<RawDocumentBuf, Failure> {
        let mut preamble = [0; PREAMBLE];
        self.stream.read_exact(&mut preamble)?;
        let word = |at: usize| u32::from_le_bytes(preamble.as_chunks().0[at]);
        let length = word(0) as usize;
        if word(3) != OP_MSG || word(4) != 0 || !(PREAMBLE..LARGEST_REPLY).contains(&length) {
            return Err(garbled());
        }
        let mut body = vec![0; length - PREAMBLE];
        self.stream.read_exact(&mut body)?;
        RawDocumentBuf::from_bytes(body).map_err(|_| garbled())
    }
}

/// The server picks a number's type as it likes.
pub fn number(document: &RawDocument, field: &str) -> Option<i64> {
    match document.get(field).ok()?? {
        RawBsonRef::Int32(number) => Some(number.into()),
        RawBsonRef::Int64(number) => Some(number),
        RawBsonRef::Double(number) => Some(number as i64),
        _ => None,
    }
}

/// The elements of an array, or none if the field is something else.
pub fn elements<'a>(document: &'a RawDocument, field: &str) -> Vec<RawBsonRef<'a>> {
    document.get_array(field).into_iter().flatten().map_while(Result::ok).collect()
}

/// What a `find` or a listing found. A part of it would pass for the rest being absent.
pub fn found(reply: &RawDocument) -> Result<Vec<&RawDocument>, Failure> {
    let cursor = reply.get_document("cursor").map_err(|_| garbled())?;
    if number(cursor, "id") != Some(0) {
        return Err(Failure::new("has documents that are far too large to be locks or records"));
    }
    let batch = cursor.get_array("firstBatch").map_err(|_| garbled())?;
    batch
        .into_iter()
        .map(|it| it.ok().and_then(|it| it.as_document()).ok_or_else(garbled))
        .collect()
}
