//! A file that this thread alone may change.

use std::fs::{self, File, TryLockError};
use std::io::ErrorKind::{AlreadyExists, NotFound, PermissionDenied};
use std::io::{self, BufReader, Write};
use std::path::Path;
use std::time::SystemTime;

use tslock_runtime::os::file::{Exclusive, options, share_file, sync_name};
use tslock_store::api::{Failure, FailureKind};

use super::format::{damaged, failed};

pub struct LockedFile<'a> {
    held: Exclusive,
    path: &'a Path,
    /// False for another user's file that was not shared.
    is_writable: bool,
}

/// `None` if there is no such file.
pub fn open_to_read(path: &Path) -> Result<Option<File>, Failure> {
    match options().open(path) {
        Ok(file) => Ok(Some(file)),
        Err(error) if error.kind() == NotFound => Ok(None),
        Err(error) => Err(refused(path, error)),
    }
}

/// Removes a symbolic link in a file's place, which can't be locked. False if there is none.
pub fn remove_link(path: &Path) -> bool {
    path.is_symlink() && fs::remove_file(path).is_ok()
}

impl<'a> LockedFile<'a> {
    /// `None` if there is no such file.
    pub fn open(path: &'a Path) -> Result<Option<Self>, Failure> {
        let (file, is_writable) = match options().write(true).open(path) {
            Ok(file) => (Some(file), true),
            Err(error) if error.kind() == NotFound => return Ok(None),
            Err(error) if error.kind() == PermissionDenied => (open_to_read(path)?, false),
            Err(error) => return Err(refused(path, error)),
        };
        file.map(|file| Self::lock(file, path, is_writable)).transpose()
    }

    /// Linux may refuse `O_CREAT` on another user's file in a sticky folder, so it is used only
    /// for a new one.
    pub fn open_or_create(path: &'a Path) -> Result<Self, Failure> {
        let created = create(path).or_else(|error| match error.kind() {
            NotFound => fs::create_dir_all(folder(path)).and_then(|()| create(path)),
            _ => Err(error),
        });
        match created {
            Ok(file) => Self::lock(file, path, true),
            Err(error) if error.kind() == AlreadyExists => {
                Self::open(path)?.ok_or_else(|| busy(path))
            }
            Err(error) => Err(failed(path, error)),
        }
    }

    /// Never blocks: the engine tries again, so a stopped process holds up no other lock.
    fn lock(file: File, path: &'a Path, is_writable: bool) -> Result<Self, Failure> {
        match Exclusive::try_new(file, path) {
            Ok(held) => Ok(Self { held, path, is_writable }),
            Err(TryLockError::WouldBlock) => Err(busy(path)),
            Err(TryLockError::Error(error)) => Err(failed(path, error)),
        }
    }

    pub fn reader(&self) -> BufReader<&File> {
        BufReader::new(self.held.file())
    }

    /// For a file of which only the first line is read, so that dying midway damages nothing.
    pub fn overwrite(self, line: &str) -> Result<(), Failure> {
        if !self.is_writable {
            return self.replace(line);
        }
        // The last release, which may have made it, shared nothing.
        share_file(self.held.file(), folder(self.path));
        let written = self.held.write_at_start(line.as_bytes());
        let cut = written.and_then(|()| self.held.file().set_len(line.len() as u64));
        cut.map_err(|error| failed(self.path, error).in_doubt())
    }

    /// Leaves the old contents or the new, whole, even after a power cut.
    pub fn replace(self, contents: &str) -> Result<(), Failure> {
        let draft = self.path.with_extension("new");
        // A writer that died may have left one.
        let _ = fs::remove_file(&draft);
        let written = create(&draft).and_then(|mut file| {
            file.write_all(contents.as_bytes())?;
            file.sync_data()
        });
        if let Err(error) = written {
            let _ = fs::remove_file(&draft);
            return Err(refused(self.path, error));
        }
        self.held.replace(&draft, self.path).map_err(|error| refused(self.path, error))?;
        sync_name(self.path).map_err(|error| failed(self.path, error).in_doubt())
    }

    /// In a sticky folder, another user's file can only be emptied, which means the same.
    pub fn remove(&self) -> Result<(), Failure> {
        match self.held.remove(self.path) {
            Err(error) if error.kind() == PermissionDenied && self.is_writable => {
                self.held.file().set_len(0)
            }
            removed => removed,
        }
        .map_err(|error| failed(self.path, error))
    }
}

fn create(path: &Path) -> io::Result<File> {
    let file = options().write(true).create_new(true).open(path)?;
    share_file(&file, folder(path));
    Ok(file)
}

fn folder(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}

fn busy(path: &Path) -> Failure {
    let message = format!("has a file that another process keeps busy: {}", path.display());
    Failure::new(message).kind(FailureKind::Busy)
}

/// Another user's new file is closed to us for a moment, until its maker shares it.
fn refused(path: &Path, error: io::Error) -> Failure {
    if path.is_symlink() {
        return damaged(path, "it is a symbolic link");
    }
    let failure = failed(path, error);
    let is_recent = |time: SystemTime| time.elapsed().unwrap_or_default().as_secs() == 0;
    let may_pass = || match fs::symlink_metadata(path) {
        Ok(file) => file.modified().is_ok_and(is_recent),
        Err(error) => error.kind() == NotFound,
    };
    if failure.kind == FailureKind::Denied && may_pass() {
        return failure.kind(FailureKind::Busy);
    }
    failure
}
