//! Redis's wire format, RESP2.
//!
//! The `redis` crate's parser would do, but it can't skip a value, and one large value under a
//! lock's key must not fail the other requests on the connection.

use std::io::{self, BufRead, Read, Write};

use tslock_store::api::Failure;
use tslock_store::damage::oversized;

/// Redis keeps no larger string.
const LARGEST_STRING: u64 = 512 << 20;
/// Room for the longest error, which is the one about protected mode.
const LONGEST_LINE: u64 = 4096;
/// What one reply may take of memory. A page of keys is the largest.
const MOST_BYTES: usize = 16 << 20;
const DEEPEST: usize = 8;

#[derive(Debug, PartialEq, Eq)]
pub enum Value {
    Nil,
    Integer(i64),
    /// Such as `OK`.
    Status,
    Bytes(Vec<u8>),
    /// A string that was skipped.
    Oversized,
    Array(Vec<Value>),
    Error(String),
}

impl Value {
    pub fn text(&self) -> Option<&str> {
        if let Self::Bytes(bytes) = self { str::from_utf8(bytes).ok() } else { None }
    }

    pub fn items(&self) -> &[Self] {
        if let Self::Array(items) = self { items } else { &[] }
    }
}

pub fn write(out: &mut Vec<u8>, words: &[&str]) {
    // Writing to memory can't fail.
    let _ = write!(out, "*{}\r\n", words.len());
    for word in words {
        let _ = write!(out, "${}\r\n{word}\r\n", word.len());
    }
}

/// The next reply, in which any string of over `largest` bytes is skipped.
pub fn read(reader: &mut impl BufRead, largest: usize) -> Result<Value, Failure> {
    Parser { reader, largest, budget: MOST_BYTES }.value(DEEPEST)
}

struct Parser<'a, R> {
    reader: &'a mut R,
    largest: usize,
    budget: usize,
}

impl<R: BufRead> Parser<'_, R> {
    fn value(&mut self, depth: usize) -> Result<Value, Failure> {
        // A wrong server may never send a line's end.
        if self.reader.fill_buf()?.first().is_some_and(|kind| !b"+-:$*".contains(kind)) {
            return Err(malformed());
        }
        let line = self.line()?;
        self.spend(size_of::<Value>() + line.len())?;
        let (kind, rest) = line.split_at_checked(1).ok_or_else(malformed)?;
        Ok(match (kind, rest.parse::<i64>()) {
            ("+", _) => Value::Status,
            ("-", _) => Value::Error(rest.to_owned()),
            (":", Ok(number)) => Value::Integer(number),
            ("$" | "*", Ok(-1)) => Value::Nil,
            ("$", Ok(length @ 0..)) => self.string(length.cast_unsigned())?,
            ("*", Ok(count @ 0..)) if depth > 0 => {
                Value::Array((0..count).map(|_| self.value(depth - 1)).collect::<Result<_, _>>()?)
            }
            _ => return Err(malformed()),
        })
    }

    fn string(&mut self, length: u64) -> Result<Value, Failure> {
        let value = if length > LARGEST_STRING {
            return Err(oversized().in_doubt());
        } else if length > self.largest as u64 {
            io::copy(&mut self.reader.take(length), &mut io::sink())?;
            Value::Oversized
        } else {
            self.spend(length as usize)?;
            let mut bytes = vec![0; length as usize];
            self.reader.read_exact(&mut bytes)?;
            Value::Bytes(bytes)
        };
        if self.line()?.is_empty() { Ok(value) } else { Err(malformed()) }
    }

    fn line(&mut self) -> Result<String, Failure> {
        let mut line = Vec::new();
        let length = self.reader.take(LONGEST_LINE).read_until(b'\n', &mut line)?;
        match line.strip_suffix(b"\r\n") {
            Some(line) => Ok(String::from_utf8_lossy(line).into_owned()),
            None if line.ends_with(b"\n") || length as u64 == LONGEST_LINE => Err(malformed()),
            None => Err(io::Error::from(io::ErrorKind::UnexpectedEof).into()),
        }
    }

    fn spend(&mut self, bytes: usize) -> Result<(), Failure> {
        let left = self.budget.checked_sub(bytes);
        self.budget = left.ok_or_else(|| Failure::new("sent too large a reply").in_doubt())?;
        Ok(())
    }
}

fn malformed() -> Failure {
    Failure::new("sent a reply that is not in Redis's protocol").in_doubt()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    const PIECES: &[&str] =
        &["*", "$", ":", "+", "-", "1", "3", "99999999999", "\r\n", "\r\n", "abc", "é"];

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(0), failure_persistence: None, ..Default::default()
        })]

        #[test]
        fn a_skipped_string_leaves_the_next_reply_whole(word in "(?s).{0,40}", largest in 0..80_usize) {
            let mut bytes = Vec::new();
            write(&mut bytes, &[&word]);
            bytes.extend(b":7\r\n");
            let reader = &mut &bytes[..];
            let expected = if word.len() > largest { Value::Oversized } else { Value::Bytes(word.into()) };
            prop_assert_eq!(read(reader, largest).unwrap(), Value::Array(vec![expected]));
            prop_assert_eq!(read(reader, largest).unwrap(), Value::Integer(7));
        }

        #[test]
        fn only_a_whole_reply_is_read(pieces in prop::collection::vec(prop::sample::select(PIECES), 0..12)) {
            let bytes = pieces.concat().into_bytes();
            let mut rest = &bytes[..];
            if read(&mut rest, 2).is_ok() {
                prop_assert!(bytes[..bytes.len() - rest.len()].ends_with(b"\r\n"));
            }
        }
    }
}
