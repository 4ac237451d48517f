//! Finds a namespace's files. Each holds its name but not its namespace, so the digest decides.

use std::fs;
use std::io::{self, BufReader};
use std::path::{Path, PathBuf};

use tslock_store::api::{Answer, Failure, FailureKind, Kind, Reply};

use super::format::{Header, failed, file_name, read_line, start};
use super::locked_file::{LockedFile, open_to_read};

/// How many files are opened for one page.
const PAGE: usize = 2000;

pub struct Listing {
    found: Vec<Found>,
    next: Option<String>,
    /// Why a file can't be read that may be a job's history. To leave it out could hide a failure.
    unreadable: Option<Failure>,
}

struct Found {
    path: PathBuf,
    name: String,
    has_run_out: bool,
}

impl Listing {
    /// The cursor is the last file name of the page before.
    pub fn page(
        folder: &Path,
        kind: Kind,
        namespace: &str,
        prefix: &str,
        cursor: Option<&str>,
    ) -> Result<Self, Failure> {
        let start = start(prefix);
        let mut files = file_names(folder).map_err(|error| failed(folder, error))?;
        files.retain(|file| file.starts_with(&start) && Some(file.as_str()) > cursor);
        files.sort_unstable();
        let next = (files.len() > PAGE).then(|| files[PAGE - 1].clone());
        let (mut found, mut unreadable) = (Vec::new(), None);
        for file in files.iter().take(PAGE) {
            let path = folder.join(file);
            let header = header(&path);
            let (name, has_run_out) = match &header {
                Ok(Some(header)) => (header.name.clone(), header.has_run_out()),
                // A plain name shows in the file's own. Asking for it then tells what is wrong.
                other => (file.split('.').next().unwrap_or_default().to_owned(), other.is_ok()),
            };
            if name.starts_with(prefix) && file_name(kind, namespace, &name) == *file {
                found.push(Found { path, name, has_run_out });
            } else if let Err(failure) = header
                && failure.kind != FailureKind::Damaged
                && kind == Kind::Runs
            {
                unreadable = Some(failure);
            }
        }
        Ok(Self { found, next, unreadable })
    }

    pub fn names(self) -> Answer {
        self.unreadable.map_or(Ok(()), Err)?;
        let live = self.found.into_iter().filter(|found| !found.has_run_out);
        Ok(Reply::Names { names: live.map(|found| found.name).collect(), next: self.next })
    }

    pub fn prune(self) -> Answer {
        let mut count = 0;
        for found in self.found.iter().filter(|found| found.has_run_out) {
            match remove_if_run_out(&found.path) {
                Ok(was_removed) => count += u64::from(was_removed),
                Err(failure) if failure.kind == FailureKind::Other => return Err(failure),
                // It is in use again, or is another user's to remove.
                Err(_) => {}
            }
        }
        Ok(Reply::Pruned { count, next: self.next })
    }
}

fn file_names(folder: &Path) -> io::Result<Vec<String>> {
    let entries = match fs::read_dir(folder) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
        entries => entries?,
    };
    let names = entries.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned()));
    let mut names = names.collect::<io::Result<Vec<_>>>()?;
    names.retain(|name| name.ends_with(".lock") || name.ends_with(".record"));
    Ok(names)
}

fn header(path: &Path) -> Result<Option<Header>, Failure> {
    open_to_read(path)?.map_or(Ok(None), |file| read_line(BufReader::new(file), path))
}

/// An empty file goes too, but held nothing, so it doesn't count.
fn remove_if_run_out(path: &Path) -> Result<bool, Failure> {
    let Some(file) = LockedFile::open(path)? else { return Ok(false) };
    match read_line::<Header>(file.reader(), path)? {
        Some(header) if !header.has_run_out() => Ok(false),
        found => file.remove().map(|()| found.is_some()),
    }
}
