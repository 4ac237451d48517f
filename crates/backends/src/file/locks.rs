//! A held lock is one line of JSON, and a free one is no file, or an empty one.

use std::path::Path;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use serde::{Deserialize, Serialize};
use tslock_store::api::{Answer, Change, Entry, Key, Op};
use tslock_store::ruling::{Item, Ruling, judge};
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

impl Item for Contents {
    fn entry(&self) -> Entry {
        let time = |millis| UNIX_EPOCH.checked_add(Duration::from_millis(millis));
        Entry {
            token: Some(self.token),
            acquired_at: time(self.acquired_at_ms),
            expires_at: time(self.expires_at_ms),
            ..Entry::held_by(self.holder.as_bytes())
        }
    }

    fn value(&self) -> Option<&[u8]> {
        None
    }
}

pub fn apply(folder: &Path, key: &Key, op: &Op) -> Answer {
    let path = folder.join(&key.text);
    let file = match op {
        Op::Take { .. } => Some(LockedFile::open_or_create(&path)?),
        _ => LockedFile::open(&path)?,
    };
    let Some(file) = file else { return op.unmatched() };
    let now = SystemTime::now();
    let held = match read_line::<Contents>(file.reader(), &path) {
        Err(_) if matches!(op, Op::Clear) => return file.remove().and(op.done(None)),
        found => found?.filter(|found| found.expires_at_ms > millis(now)),
    };
    if let Ruling::Answer(answer) = judge(op, held.as_ref()) {
        if held.is_none() {
            // It is free whether or not this user may tidy it away.
            let _ = file.remove();
        }
        return answer;
    }
    let (Change::Hold(record, ttl) | Change::Keep(record, ttl)) = op.change() else {
        return file.remove().and(op.done(None));
    };
    file.overwrite(&to_line(&Contents {
        version: VERSION,
        name: key.name.clone(),
        holder: record.holder.to_string(),
        token: record.token,
        acquired_at_ms: millis(record.acquired_at),
        expires_at_ms: millis(now + ttl) + 1,
    }))?;
    op.done(None)
}
