//! Whether a request may write, given what is under its key. Every store that makes this choice on
//! the client makes it here.

use uuid::Uuid;

use crate::api::{Answer, Entry, Op, Receipt, Reply, Stored, Taken};
use crate::damage::{damaged, side_record};

/// Something under a key that has not run out, whoever wrote it.
pub trait Item {
    /// It, read as a lock.
    fn entry(&self) -> Entry;

    /// It, read as a side record. `None` if it has no place for a value.
    fn value(&self) -> Option<&[u8]>;

    fn token(&self) -> Option<Uuid> {
        self.entry().token
    }

    fn receipt(&self) -> Option<Receipt> {
        None
    }
}

pub enum Ruling {
    /// Make `Op::change`, unless the key has changed since it was read.
    Write,
    Answer(Answer),
}

/// For an operation on one key.
pub fn judge(op: &Op, found: Option<&impl Item>) -> Ruling {
    Ruling::Answer(match (op, found) {
        (Op::Take { .. }, None) | (Op::Clear, Some(_)) => return Ruling::Write,
        (Op::Take { .. }, Some(lock)) => Ok(Reply::Take(Taken::Held(lock.entry()))),
        (Op::Extend { .. } | Op::Release { .. }, Some(lock)) if lock.token() == op.owner() => {
            return Ruling::Write;
        }
        (Op::Inspect, Some(lock)) => Ok(Reply::Inspect(Some(lock.entry()))),
        (Op::Read, Some(record)) => read(record),
        (Op::Replace { expected: None, value: None, .. }, None) => op.done(None),
        (Op::Replace { expected, .. }, found)
            if found.map(Item::value) == expected.as_ref().map(|it| Some(it.as_bytes())) =>
        {
            return Ruling::Write;
        }
        _ => op.unmatched(),
    })
}

/// The answer to `Op::Inspect` or `Op::Read`.
pub fn show(op: &Op, found: Option<&impl Item>) -> Answer {
    match judge(op, found) {
        Ruling::Answer(answer) => answer,
        Ruling::Write => op.unmatched(),
    }
}

fn read(record: &impl Item) -> Answer {
    let bytes = record
        .value()
        .ok_or_else(|| damaged("has an item under this name that holds no record"))?;
    Ok(Reply::Read(Some(Stored { value: side_record(bytes)?, receipt: record.receipt() })))
}
