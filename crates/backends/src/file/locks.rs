//! A held lock is one line of JSON, and a free one is no file, or an empty one.

use std::path::Path;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use serde::{Deserialize, Serialize};
use tslock_store::api::{Answer, Entry, Key, Op, Record, Reply};
use uuid::Uuid;

use super::format::{VERSION, millis, read_line, to_line};
use super::locked_file::LockedFile;

#[derive(Serialize, Deserialize)]
struct Contents {
    version: u32,
    name: String,
    holder: String,
    token: Uuid,
    acquired_at_ms: u64,
    expires_at_ms: u64,
}

impl Contents {
    fn to_entry(&self) -> Entry {
        let time = |millis| UNIX_EPOCH.checked_add(Duration::from_millis(millis));
        Entry {
            token: Some(self.token),
            acquired_at: time(self.acquired_at_ms),
            expires_at: time(self.expires_at_ms),
            ..Entry::held_by(self.holder.as_bytes())
        }
    }
}

pub fn apply(folder: &Path, key: &Key, op: &Op) -> Answer {
    let path = folder.join(&key.text);
    let file = match op {
        Op::Take { .. } => Some(LockedFile::open_or_create(&path)?),
        _ => LockedFile::open(&path)?,
    };
    let Some(file) = file else { return Ok(Reply::Missing) };
    let now = SystemTime::now();
    let remove = |file: LockedFile<'_>| file.remove().map(|()| Reply::Done(None));
    let write = |file: LockedFile<'_>, record: &Record, ttl: Duration| {
        let contents = Contents {
            version: VERSION,
            name: key.name.clone(),
            holder: record.holder.to_string(),
            token: record.token,
            acquired_at_ms: millis(record.acquired_at),
            expires_at_ms: millis(now + ttl) + 1,
        };
        file.overwrite(&to_line(&contents)).map(|()| Reply::Done(None))
    };
    let held = match read_line::<Contents>(file.reader(), &path) {
        Err(_) if matches!(op, Op::Clear) => return remove(file),
        found => found?.filter(|found| found.expires_at_ms > millis(now)),
    };
    match (op, held) {
        (Op::Take { record, ttl }, None) => write(file, record, *ttl),
        (Op::Take { .. } | Op::Inspect, Some(held)) => Ok(Reply::Held(held.to_entry())),
        (Op::Extend { token, record, ttl }, Some(held)) if held.token == *token => {
            write(file, record, *ttl)
        }
        (Op::Release { record, keep }, Some(held)) if held.token == record.token => {
            if keep.is_zero() { remove(file) } else { write(file, record, *keep) }
        }
        (Op::Clear, Some(_)) => remove(file),
        (_, Some(_)) => Ok(Reply::Missing),
        (_, None) => {
            // It is free whether or not this user may tidy it away.
            let _ = file.remove();
            Ok(Reply::Missing)
        }
    }
}
