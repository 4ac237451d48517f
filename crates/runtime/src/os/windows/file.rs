//! Files that several processes, and several users, change in turn.
//!
//! A lock on the file itself would shut its readers out, and not every file system can replace a
//! file that is open. So each name has a byte in its folder's guard file, and that is locked instead.

use std::fs::{self, File, Metadata, OpenOptions, TryLockError};
use std::io::{self, Seek, Write};
use std::os::windows::fs::OpenOptionsExt;
use std::os::windows::io::AsRawHandle;
use std::path::{self, Path, PathBuf};
use std::thread;
use std::time::{Duration, SystemTime};

use windows_sys::Win32::Foundation::{ERROR_LOCK_VIOLATION, ERROR_SHARING_VIOLATION};
use windows_sys::Win32::Storage::FileSystem::{
    FILE_FLAG_OPEN_REPARSE_POINT, FILE_SHARE_READ, FILE_SHARE_WRITE, LockFile, UnlockFile,
};

pub const LONGEST_PATH: usize = 32_000;
pub const EXAMPLE_URL: &str = "file:///C:/ProgramData/tslock";
pub const HOW_TO_SHARE: &str = "give each of them the Modify permission on it";

const GUARD_FILE: &str = "tslock.guard";
/// A reader, or a virus scanner, keeps a file open for a moment.
const RENAME_TRIES: u32 = 20;

/// The folder that a URL's path names. `None` if that would depend on the caller's current drive.
pub fn folder_in_url(path: &str) -> Option<PathBuf> {
    let spellings = [path, path.strip_prefix('/').unwrap_or(path)].map(Path::new);
    path::absolute(spellings.into_iter().find(|path| path.is_absolute())?).ok()
}

/// A spelling of `folder` under which every name is an ordinary file's. Otherwise a job called `aux`
/// or `con` would open a device.
pub fn literal(folder: &Path) -> PathBuf {
    match folder.to_str() {
        Some(text) if text.get(1..3) == Some(r":\") => format!(r"\\?\{text}").into(),
        _ => folder.to_owned(),
    }
}

/// For reading. In a shared folder, someone may have put a link in the file's place.
pub fn options() -> OpenOptions {
    let mut options = File::options();
    options.read(true).custom_flags(FILE_FLAG_OPEN_REPARSE_POINT);
    options
}

/// Like libpq, this trusts the folders of a user's profile to be closed to others.
pub fn is_private(_file: &Metadata) -> bool {
    true
}

/// A new file inherits its folder's permissions.
pub fn share_file(_file: &File, _folder: &Path) {}

/// Makes `path` if it is missing, and `parent` too.
pub fn make_subfolder(path: &Path, _parent: &Path) -> io::Result<()> {
    fs::create_dir_all(path)
}

/// Makes a rename to `path` outlast a power cut.
pub fn sync_name(path: &Path) -> io::Result<()> {
    match options().write(true).open(path) {
        Ok(file) => file.sync_all(),
        // The next holder has it already, and is replacing or removing it.
        Err(_) => Ok(()),
    }
}

/// An open file, with an advisory lock that ends when this is dropped or the process dies.
pub struct Exclusive {
    // First, so that it is closed by the time that the next holder comes.
    file: File,
    guard: Guard,
}

impl Exclusive {
    /// `WouldBlock` too if its last holder has removed it since it was opened.
    pub fn try_new(file: File, path: &Path) -> Result<Self, TryLockError> {
        drop(file);
        let guard = Guard::try_lock(path).map_err(|error| match error.raw_os_error() {
            Some(code) if code as u32 == ERROR_LOCK_VIOLATION => TryLockError::WouldBlock,
            _ => TryLockError::Error(error),
        })?;
        // Only now is it certain which file has the name.
        let reopened = match options().write(true).open(path) {
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied => options().open(path),
            // A file that was missing may be made at any moment, and must not be opened only to read.
            opened => opened,
        };
        match reopened {
            Ok(file) => Ok(Self { file, guard }),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Err(TryLockError::WouldBlock),
            Err(error) => Err(TryLockError::Error(error)),
        }
    }

    pub fn file(&self) -> &File {
        &self.file
    }

    pub fn write_at_start(&self, bytes: &[u8]) -> io::Result<()> {
        self.file().rewind()?;
        self.file().write_all(bytes)
    }

    /// Renames `draft` to `path`, which is this file's, or else removes it.
    pub fn replace(self, draft: &Path, path: &Path) -> io::Result<()> {
        let Self { file, guard: _guard } = self;
        drop(file);
        rename(draft, path).inspect_err(|_| _ = fs::remove_file(draft))
    }

    /// It is moved aside first: a deleted file may keep its name until its last reader has gone.
    pub fn remove(&self, path: &Path) -> io::Result<()> {
        let unique = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos();
        let aside = path.with_extension(format!("{unique:x}.old"));
        rename(path, &aside)?;
        let _ = fs::remove_file(aside);
        Ok(())
    }
}

struct Guard {
    file: File,
    offset: u32,
}

impl Guard {
    fn try_lock(path: &Path) -> io::Result<Self> {
        let (guard, mut options) = (path.with_file_name(GUARD_FILE), options());
        // Nobody can delete it while it is open. Reading is enough to lock another user's.
        options.share_mode(FILE_SHARE_READ | FILE_SHARE_WRITE);
        let existing = options.open(&guard);
        let file = existing.or_else(|_| options.write(true).create(true).open(&guard))?;
        // FNV-1a, which every release must share. Names that collide only take turns.
        let name = path.file_name().unwrap_or_default().as_encoded_bytes();
        let mix = |hash: u32, byte: &u8| (hash ^ u32::from(*byte)).wrapping_mul(0x0100_0193);
        let offset = name.iter().fold(0x811c_9dc5, mix);
        // SAFETY: the handle is open, and the call takes no pointer.
        match unsafe { LockFile(file.as_raw_handle(), offset, 0, 1, 0) } {
            0 => Err(io::Error::last_os_error()),
            _ => Ok(Self { file, offset }),
        }
    }
}

impl Drop for Guard {
    fn drop(&mut self) {
        // Closing would do it too, but in the system's own time.
        // SAFETY: the handle is open, and the call takes no pointer.
        unsafe { UnlockFile(self.file.as_raw_handle(), self.offset, 0, 1, 0) };
    }
}

fn rename(from: &Path, to: &Path) -> io::Result<()> {
    let is_in_use = |error: &io::Error| {
        error.kind() == io::ErrorKind::PermissionDenied
            || error.raw_os_error() == Some(ERROR_SHARING_VIOLATION as i32)
    };
    for _ in 0..RENAME_TRIES {
        match fs::rename(from, to) {
            Err(error) if is_in_use(&error) => thread::sleep(Duration::from_millis(2)),
            renamed => return renamed,
        }
    }
    // Windows says that access is denied, which would be taken for a fault that never passes.
    Err(io::Error::new(io::ErrorKind::ResourceBusy, "another program has it open"))
}
