//! Lets every user who may write the folder use what is in it, whatever the umask of its maker.
//!
//! Only an owner may change a mode, so failures are ignored here. They show when a user is refused.

use std::fs::{self, File, Metadata, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt, fchown};
use std::path::Path;

const OTHERS_WRITE: u32 = 0o022;
const STICKY: u32 = 0o1000;

pub fn share_file(file: &File, folder: &Path) {
    let (Ok(own), Ok(folder)) = (file.metadata(), fs::metadata(folder)) else { return };
    // A second link could be from a file that is none of ours.
    if is_shared(&own, &folder) && own.nlink() == 1 {
        set_access(file, &own, &folder, 0o644 | folder.mode() & OTHERS_WRITE);
    }
}

/// Makes `path` if it is missing, and `parent` too.
pub fn make_subfolder(path: &Path, parent: &Path) -> io::Result<()> {
    fs::create_dir_all(path)?;
    let flags = libc::O_DIRECTORY | libc::O_NOFOLLOW;
    let subfolder = File::options().read(true).custom_flags(flags).open(path)?;
    let (own, parent) = (subfolder.metadata()?, fs::metadata(parent)?);
    if is_shared(&own, &parent) {
        set_access(&subfolder, &own, &parent, parent.mode() & 0o7777 & !STICKY);
    }
    // One run by root must not shut a folder's owner out.
    if own.uid() == 0 && parent.uid() != 0 {
        let _ = fchown(&subfolder, Some(parent.uid()), None);
    }
    Ok(())
}

fn is_shared(own: &Metadata, folder: &Metadata) -> bool {
    folder.mode() & OTHERS_WRITE != 0 || folder.uid() != own.uid()
}

fn set_access(file: &File, own: &Metadata, folder: &Metadata, mode: u32) {
    if own.gid() != folder.gid() {
        let _ = fchown(file, None, Some(folder.gid()));
    }
    if own.mode() & 0o7777 != mode {
        let _ = file.set_permissions(Permissions::from_mode(mode));
    }
}
