//! A side record is a header line and then its value. It is only ever replaced whole, so reading
//! it takes no lock.

use std::io::{BufRead, BufReader, Read};
use std::path::Path;
use std::time::SystemTime;

use tslock_runtime::os::file::make_subfolder;
use tslock_store::api::{Answer, Failure, Key, LARGEST_SIDE_RECORD, Op, Reply};

use super::format::{Header, VERSION, damaged, failed, millis, read_line, to_line};
use super::locked_file::{LockedFile, open_to_read};

pub fn apply(root: &Path, folder: &Path, key: &Key, op: &Op) -> Answer {
    let path = &folder.join(&key.text);
    match op {
        Op::Replace { expected, value, ttl } => {
            make_subfolder(folder, root).map_err(|error| failed(folder, error))?;
            let file = LockedFile::open_or_create(path)?;
            let found = read(file.reader(), path)?;
            let is_expected = found.as_deref() == expected.as_deref();
            match value {
                Some(value) if is_expected => {
                    let end = ttl.and_then(|ttl| SystemTime::now().checked_add(ttl));
                    let (name, expires_at_ms) = (key.name.clone(), end.map(millis));
                    let header = Header { version: VERSION, name, expires_at_ms };
                    file.replace(&(to_line(&header) + value))?;
                }
                _ if is_expected || found.is_none() => file.remove()?,
                _ => {}
            }
            op.done_if(is_expected)
        }
        Op::Clear => {
            let Some(file) = LockedFile::open(path)? else { return op.unmatched() };
            let was_missing = matches!(read(file.reader(), path), Ok(None));
            file.remove()?;
            op.done_if(!was_missing)
        }
        _ => {
            let Some(file) = open_to_read(path)? else { return op.unmatched() };
            let found = read(BufReader::new(file), path)?;
            found.map_or(op.unmatched(), |value| Ok(Reply::record(value.into())))
        }
    }
}

fn read(mut reader: impl BufRead, path: &Path) -> Result<Option<String>, Failure> {
    if read_line::<Header>(&mut reader, path)?.is_none_or(|header| header.has_run_out()) {
        return Ok(None);
    }
    let mut value = Vec::new();
    let mut reader = reader.take(LARGEST_SIDE_RECORD as u64 + 1);
    if reader.read_to_end(&mut value).map_err(|error| failed(path, error))? > LARGEST_SIDE_RECORD {
        return Err(damaged(path, "it is too large"));
    }
    String::from_utf8(value).map(Some).map_err(|error| damaged(path, error))
}
