//! Finds a namespace's files. Each holds its name but not its namespace, so the digest decides.

use std::fs;
use std::io::{self, BufReader};
use std::path::Path;

use tslock_rules::Instant;
use tslock_store::api::{Answer, Failure, FailureKind, Kind, Reply};

use super::format::{Header, failed, file_name, read_line, start};
use super::locked_file::{LockedFile, open_to_read};
use super::strangers::Strangers;

/// One page of a namespace's files. It is as long as time allows, since each reads the whole folder's
/// names.
pub struct Page<'a> {
    pub folder: &'a Path,
    pub kind: Kind,
    pub namespace: &'a str,
    /// The last file name of the page before.
    pub cursor: Option<&'a str>,
    pub deadline: Instant,
}

enum Found<'a> {
    Live(String),
    RunOut(&'a Path),
    /// There is no telling which kind it is.
    Unreadable(Failure),
}

impl Page<'_> {
    pub fn names(&self, prefix: &str) -> Answer {
        let mut names = Vec::new();
        let next = self.visit(prefix, |found| {
            match found {
                Found::Live(name) => names.push(name),
                // To leave out a job's history could hide a failure.
                Found::Unreadable(failure) if self.kind == Kind::Runs => return Err(failure),
                _ => {}
            }
            Ok(())
        })?;
        Ok(Reply::List { names, next })
    }

    pub fn prune(&self) -> Answer {
        let mut count = 0;
        let next = self.visit("", |found| {
            let Found::RunOut(path) = found else { return Ok(()) };
            match remove_if_run_out(path) {
                Ok(was_removed) => count += u64::from(was_removed),
                Err(failure) if failure.kind == FailureKind::Other => return Err(failure),
                // It is in use again, or is another user's to remove.
                Err(_) => {}
            }
            Ok(())
        })?;
        Ok(Reply::Prune { count, next })
    }

    /// Gives the next page's cursor.
    fn visit(
        &self,
        prefix: &str,
        mut each: impl FnMut(Found) -> Result<(), Failure>,
    ) -> Result<Option<String>, Failure> {
        let Self { folder, kind, namespace, cursor, deadline } = *self;
        let (start, mut strangers) = (start(prefix), Strangers::to(kind, namespace));
        let began = tslock_runtime::now();
        let mut files = file_names(folder).map_err(|error| failed(folder, error))?;
        files.retain(|file| file.starts_with(&start) && Some(file.as_str()) > cursor);
        files.sort_unstable();
        let now = tslock_runtime::now();
        // However late it is, the work must outweigh reading the names, or the pages would not end.
        let end = now + (now.until(deadline) / 2).max(began.until(now) * 2);
        for file in files {
            if !strangers.include(&file) {
                let path = folder.join(&file);
                let header = header(&path);
                let (name, has_run_out) = match &header {
                    Ok(Some(header)) => (header.name.clone(), header.has_run_out()),
                    // A plain name shows in the file's own. Asking for it then tells what is wrong.
                    other => (file.split('.').next().unwrap_or_default().to_owned(), other.is_ok()),
                };
                let is_ours = file_name(kind, namespace, &name) == file;
                match header {
                    _ if is_ours && !name.starts_with(prefix) => {}
                    _ if is_ours && has_run_out => each(Found::RunOut(&path))?,
                    _ if is_ours => each(Found::Live(name))?,
                    Ok(_) => strangers.learn(&file, &name),
                    Err(failure) if failure.kind == FailureKind::Damaged => {}
                    Err(failure) => each(Found::Unreadable(failure))?,
                }
            }
            if tslock_runtime::now() >= end {
                return Ok(Some(file));
            }
        }
        Ok(None)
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

#[cfg(test)]
mod tests {
    use super::super::format::{VERSION, to_line};
    use super::*;

    #[test]
    fn with_no_time_left_each_page_still_moves_on() {
        let (folder, kind, namespace) = (tempfile::tempdir().unwrap(), Kind::Runs, "a+runs");
        for name in ["x", "y", "z"].map(String::from) {
            let path = folder.path().join(file_name(kind, namespace, &name));
            fs::write(path, to_line(&Header { version: VERSION, name, expires_at_ms: None }))
                .unwrap();
        }
        let (folder, deadline, mut last) = (folder.path(), Instant::default(), None);
        let mut listed = Vec::new();
        for _ in 0..4 {
            let page = Page { folder, kind, namespace, cursor: last.as_deref(), deadline };
            let Ok(Reply::List { names, next }) = page.names("") else { panic!() };
            listed.extend(names);
            last = next;
            if last.is_none() {
                break;
            }
        }
        assert_eq!(listed, ["x", "y", "z"]);
        assert_eq!(last, None);
    }
}
