//! Files that several processes, and several users, change in turn.

use std::fs::{self, File, Metadata, OpenOptions, TryLockError};
use std::io;
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

pub use super::sharing::{make_subfolder, share_file};

pub const LONGEST_PATH: usize = libc::PATH_MAX as usize - 1;
pub const EXAMPLE_URL: &str = "file:///var/lib/tslock";
pub const HOW_TO_SHARE: &str = "run chmod -R a+rwX on it, or g+rwX if they share its group";

/// The folder that a URL's path names. `None` if that would depend on who is asking.
pub fn folder_in_url(path: &str) -> Option<PathBuf> {
    Some(path.into())
}

/// A spelling of `folder` under which every name is an ordinary file's.
pub fn literal(folder: &Path) -> PathBuf {
    folder.to_owned()
}

/// For reading. In a shared folder, someone may have put a link or a pipe in the file's place.
pub fn options() -> OpenOptions {
    let mut options = File::options();
    options.read(true).custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK);
    options
}

/// Whether only its owner can read it.
pub fn is_private(file: &Metadata) -> bool {
    file.mode() & 0o077 == 0
}

/// Makes a rename to `path` outlast a power cut.
pub fn sync_name(path: &Path) -> io::Result<()> {
    File::open(path.parent().unwrap_or(path))?.sync_all()
}

/// An open file, with an advisory lock that ends when this is dropped or the process dies.
pub struct Exclusive(File);

impl Exclusive {
    /// `WouldBlock` too if its last holder has removed or replaced it since it was opened.
    pub fn try_new(file: File, _path: &Path) -> Result<Self, TryLockError> {
        file.try_lock()?;
        let locked = Self(file);
        match locked.0.metadata().map_err(TryLockError::Error)?.nlink() {
            0 => Err(TryLockError::WouldBlock),
            _ => Ok(locked),
        }
    }

    pub fn file(&self) -> &File {
        &self.0
    }

    pub fn write_at_start(&self, bytes: &[u8]) -> io::Result<()> {
        self.0.write_all_at(bytes, 0)
    }

    /// Renames `draft` to `path`, which is this file's, or else removes it.
    pub fn replace(self, draft: &Path, path: &Path) -> io::Result<()> {
        fs::rename(draft, path).inspect_err(|_| _ = fs::remove_file(draft))
    }

    pub fn remove(&self, path: &Path) -> io::Result<()> {
        fs::remove_file(path)
    }
}

impl Drop for Exclusive {
    fn drop(&mut self) {
        // Closing is not enough: a child forked meanwhile shares the descriptor, and its lock.
        let _ = self.0.unlock();
    }
}
