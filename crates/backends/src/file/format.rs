//! What files are called, and the line of JSON that each starts with.

use std::io::{self, BufRead};
use std::path::Path;
use std::time::{SystemTime, UNIX_EPOCH};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tslock_store::api::{Failure, FailureKind, Kind, digest};

pub const VERSION: u32 = 1;
const LONGEST_LINE: u64 = 16 * 1024;

/// A side record's whole first line, and what a lock's has in common with it.
#[derive(Serialize, Deserialize)]
pub struct Header {
    pub version: u32,
    pub name: String,
    /// `None` is never.
    pub expires_at_ms: Option<u64>,
}

impl Header {
    pub fn has_run_out(&self) -> bool {
        self.expires_at_ms.is_some_and(|end| end <= millis(SystemTime::now()))
    }
}

/// The digest tells names apart; the start is for people.
pub fn file_name(kind: Kind, namespace: &str, name: &str) -> String {
    let extension = if kind.is_lock() { "lock" } else { "record" };
    format!("{}.{}.{extension}", start(name), digest(&format!("{namespace}\n{name}")))
}

pub fn start(name: &str) -> String {
    name.chars().take(64).map(|c| if is_plain(c) { c } else { '_' }).collect()
}

pub fn is_plain(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '-'
}

pub fn millis(time: SystemTime) -> u64 {
    let since = time.duration_since(UNIX_EPOCH).unwrap_or_default();
    since.as_millis().try_into().unwrap_or(u64::MAX)
}

pub fn to_line(contents: &impl Serialize) -> String {
    serde_json::to_string(contents).expect("text and numbers are valid JSON") + "\n"
}

/// `None` for an empty file, whose maker has yet to write it, or died first.
pub fn read_line<T: DeserializeOwned>(
    reader: impl BufRead,
    path: &Path,
) -> Result<Option<T>, Failure> {
    #[derive(Deserialize)]
    struct Versioned {
        version: u32,
    }
    let mut line = Vec::new();
    reader.take(LONGEST_LINE).read_until(b'\n', &mut line).map_err(|error| failed(path, error))?;
    if line.is_empty() {
        return Ok(None);
    }
    match serde_json::from_slice(&line).map_err(|error| damaged(path, error))? {
        Versioned { version: VERSION } => {
            serde_json::from_slice(&line).map(Some).map_err(|error| damaged(path, error))
        }
        Versioned { version } => {
            Err(damaged(path, format!("its version is {version}, not {VERSION}")))
        }
    }
}

pub fn damaged(path: &Path, why: impl std::fmt::Display) -> Failure {
    let hint = if path.extension().is_some_and(|extension| extension == "lock") {
        "if the job is not running, clear it with `tslock unlock NAME --force`"
    } else {
        "erase it with `tslock forget NAME`, or delete the file"
    };
    Failure::new(format!("has a damaged file, {}: {why}", path.display()))
        .kind(FailureKind::Damaged)
        .hint(hint)
}

pub fn failed(path: &Path, error: io::Error) -> Failure {
    let failure = Failure::new(format!("can't be used: {}: {error}", path.display()));
    match error.kind() {
        io::ErrorKind::PermissionDenied => failure.kind(FailureKind::Denied).hint(format!(
            "every user needs the right to read and write the folder and what is in it: {}",
            tslock_runtime::os::file::HOW_TO_SHARE
        )),
        _ => failure,
    }
    .caused_by(error)
}
