//! `file:`, for one machine. Each held lock is one line of JSON in a file of its own, changed
//! under an OS file lock.

use std::fs::{self, File, TryLockError};
use std::io::{self, BufRead, BufReader, Read};
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use etcetera::base_strategy::{BaseStrategy, Xdg};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::Result;
use crate::rules::Instant;
use crate::store::api::digest;
use crate::store::api::{
    Answer, Entry, Failure, FailureKind, Key, Op, Record, Reply, Request, Risk, Store,
};
use crate::store::api::{Capabilities, Connection, Kind, one_at_a_time};
use crate::store::url::{Address, invalid};

const VERSION: u32 = 1;
const LARGEST_FILE: u64 = 16 * 1024;

pub fn open(address: &Address) -> Result<Arc<dyn Store>> {
    if address.hosts.iter().any(|server| server.host != "localhost") || address.login.is_some() {
        return Err(invalid("file: takes a folder's absolute path, and no server")
            .with_hint("write three slashes, as in file:///var/lib/tslock"));
    }
    let folder = if address.path.is_empty() {
        let state = Xdg::new().ok().and_then(|folders| folders.state_dir());
        let no_home =
            || invalid("this user has no home folder").with_hint("name one: file:///path");
        state.ok_or_else(no_home)?.join("tslock")
    } else {
        PathBuf::from(&address.path)
    };
    Ok(Arc::new(Folder(folder)))
}

struct Folder(PathBuf);

#[derive(Serialize, Deserialize)]
struct Contents {
    version: u32,
    name: String,
    holder: String,
    token: Uuid,
    acquired_at_ms: u64,
    expires_at_ms: u64,
}

impl Store for Folder {
    fn servers(&self) -> Vec<String> {
        vec![format!("the folder {}", self.0.display())]
    }

    // The digest tells names apart; the start is for people.
    fn capabilities(&self) -> Capabilities {
        Capabilities { has_slow_writes: true, ..Capabilities::default() }
    }

    fn key(&self, kind: Kind, env: &str, name: &str) -> Result<Key> {
        let plain = |c: char| if c.is_ascii_alphanumeric() || c == '-' { c } else { '_' };
        let start: String = name.chars().take(64).map(plain).collect();
        Ok(Key::new(kind, name, format!("{start}.{}.lock", digest(&format!("{env}\n{name}")))))
    }

    fn connect(&self, _: usize, _: Instant) -> Result<Box<dyn Connection>, Failure> {
        let folder = Self(self.0.clone());
        Ok(one_at_a_time(move |request, _| folder.call(request)))
    }

    fn risks(&self, _server: usize, _deadline: Instant) -> Vec<Risk> {
        let remedy = "to lock across machines, use memcached, Redis, PostgreSQL or Couchbase";
        vec![Risk::new("one_machine", "these locks exclude processes on this machine only", remedy)]
    }
}

impl Folder {
    fn call(&self, request: &Request) -> Answer {
        let path = self.0.join(&request.key.text);
        let creates = matches!(request.op, Op::Take { .. });
        let file = match open_file(&path, creates) {
            Err(error) if error.kind() == io::ErrorKind::NotFound && creates => {
                fs::create_dir_all(&self.0).and_then(|()| open_file(&path, creates))
            }
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Reply::Missing),
            opened => opened,
        };
        LockFile::new(file.map_err(|error| failed(&path, error))?, &path)?.apply(request)
    }
}

fn open_file(path: &Path, create: bool) -> io::Result<File> {
    // In a shared folder, someone may have put a link or a pipe in the file's place.
    let flags = libc::O_NOFOLLOW | libc::O_NONBLOCK;
    File::options().read(true).write(true).create(create).custom_flags(flags).open(path)
}

fn failed(path: &Path, error: io::Error) -> Failure {
    Failure::new(format!("can't be used: {}: {error}", path.display()))
}

/// A file that this thread alone may change.
struct LockFile<'a> {
    file: File,
    path: &'a Path,
}

impl<'a> LockFile<'a> {
    /// Never blocks: the engine tries again, so a stopped process holds up no other lock.
    fn new(file: File, path: &'a Path) -> Result<Self, Failure> {
        let busy = || {
            let message =
                format!("has a lock file that another process keeps busy: {}", path.display());
            Failure::new(message).kind(FailureKind::Busy)
        };
        file.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => busy(),
            TryLockError::Error(error) => failed(path, error),
        })?;
        let locked = Self { file, path };
        // Its last holder may have removed it since we opened it.
        match locked.file.metadata().map_err(|error| failed(path, error))?.nlink() {
            0 => Err(busy()),
            _ => Ok(locked),
        }
    }

    fn apply(&self, request: &Request) -> Answer {
        let now = SystemTime::now();
        let found = match self.read() {
            Err(_) if matches!(request.op, Op::Clear) => {
                return self.remove(Reply::Done(None));
            }
            found => found?.filter(|entry| entry.expires_at > Some(now)),
        };
        let write = |record, ttl| self.write(&request.key.name, record, now + ttl);
        match (&request.op, found) {
            (Op::Take { record, ttl }, None) => write(record, *ttl),
            (_, None) => self.remove(Reply::Missing),
            (Op::Take { .. } | Op::Inspect, Some(held)) => Ok(Reply::Held(held)),
            (Op::Extend { token, record, ttl }, Some(held)) if held.token == Some(*token) => {
                write(record, *ttl)
            }
            (Op::Release { record, keep }, Some(held)) if held.token == Some(record.token) => {
                if keep.is_zero() {
                    self.remove(Reply::Done(None))
                } else {
                    write(record, *keep)
                }
            }
            (Op::Clear, Some(_)) => self.remove(Reply::Done(None)),
            (Op::Extend { .. } | Op::Release { .. }, Some(_)) => Ok(Reply::Missing),
            _ => Err(Failure::new("keeps no side records")),
        }
    }

    /// An empty file is a free lock: its maker has yet to write it, or died first.
    fn read(&self) -> Result<Option<Entry>, Failure> {
        let mut line = Vec::new();
        let mut reader = BufReader::new((&self.file).take(LARGEST_FILE));
        if reader.read_until(b'\n', &mut line).map_err(|error| failed(self.path, error))? == 0 {
            return Ok(None);
        }
        let damaged = |why: String| {
            Failure::new(format!("has a damaged lock file, {}: {why}", self.path.display()))
                .kind(FailureKind::Damaged)
                .hint("if the job is not running, clear it with `tslock unlock NAME --force`")
        };
        let contents: Contents =
            serde_json::from_slice(&line).map_err(|error| damaged(error.to_string()))?;
        if contents.version != VERSION {
            return Err(damaged(format!("its version is {}, not {VERSION}", contents.version)));
        }
        let time = |millis| UNIX_EPOCH.checked_add(Duration::from_millis(millis));
        Ok(Some(Entry {
            token: Some(contents.token),
            acquired_at: time(contents.acquired_at_ms),
            expires_at: time(contents.expires_at_ms),
            ..Entry::held_by(contents.holder.as_bytes())
        }))
    }

    fn write(&self, name: &str, record: &Record, expires_at: SystemTime) -> Answer {
        let millis = |time: SystemTime| {
            time.duration_since(UNIX_EPOCH).unwrap_or_default().as_millis() as u64
        };
        let contents = Contents {
            version: VERSION,
            name: name.to_owned(),
            holder: record.holder.to_string(),
            token: record.token,
            acquired_at_ms: millis(record.acquired_at),
            expires_at_ms: millis(expires_at) + 1,
        };
        // Only the first line is read, so dying between these two steps damages nothing.
        let written = serde_json::to_string(&contents).map_err(io::Error::other).and_then(|line| {
            self.file.write_all_at((line.clone() + "\n").as_bytes(), 0)?;
            self.file.set_len(line.len() as u64 + 1)
        });
        written.map(|()| Reply::Done(None)).map_err(|error| failed(self.path, error).in_doubt())
    }

    fn remove(&self, reply: Reply) -> Answer {
        fs::remove_file(self.path).map(|()| reply).map_err(|error| failed(self.path, error))
    }
}

impl Drop for LockFile<'_> {
    fn drop(&mut self) {
        // Closing is not enough: a child forked meanwhile shares the descriptor, and its lock.
        let _ = self.file.unlock();
    }
}
