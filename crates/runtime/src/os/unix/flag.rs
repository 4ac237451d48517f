//! A flag that an event loop can watch.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::{AsRawFd, IntoRawFd, OwnedFd};
use std::os::unix::fs::MetadataExt;

/// A pipe. It holds one byte while the flag is set and none otherwise, so it never blocks.
pub struct Flag {
    reader: Descriptor,
    writer: Descriptor,
}

impl Flag {
    pub fn new() -> io::Result<Self> {
        let (reader, writer) = io::pipe()?;
        let (reader, writer) = (Descriptor::new(reader.into())?, Descriptor::new(writer.into())?);
        Ok(Self { reader, writer })
    }

    pub fn fileno(&self) -> i64 {
        self.reader.file().as_raw_fd().into()
    }

    pub fn set(&self) -> io::Result<()> {
        self.writer.file().write_all(&[0])
    }

    pub fn clear(&self) -> io::Result<()> {
        self.reader.file().read_exact(&mut [0])
    }
}

/// Is closed only if it is still ours. A daemon closes every descriptor and then opens its own,
/// which get the same numbers, and the garbage collector may come to this one long after that.
struct Descriptor {
    file: Option<File>,
    inode: (u64, u64),
}

impl Descriptor {
    fn new(descriptor: OwnedFd) -> io::Result<Self> {
        let file = File::from(descriptor);
        Ok(Self { inode: inode(&file)?, file: Some(file) })
    }

    fn file(&self) -> &File {
        self.file.as_ref().expect("only `drop` takes the file")
    }
}

impl Drop for Descriptor {
    fn drop(&mut self) {
        let anothers = self.file.take().filter(|file| inode(file).ok() != Some(self.inode));
        let _left_open = anothers.map(File::into_raw_fd);
    }
}

fn inode(file: &File) -> io::Result<(u64, u64)> {
    file.metadata().map(|about| (about.dev(), about.ino()))
}
