//! `file:`, for one machine. Each held lock and each side record is a file of its own, changed
//! under an OS file lock.

mod format;
mod listing;
mod locked_file;
mod locks;
mod records;
mod strangers;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use listing::Page;
use tslock_rules::Instant;
use tslock_rules::Result;
use tslock_runtime::os::file::{EXAMPLE_URL, LONGEST_PATH, folder_in_url, literal};
use tslock_runtime::os::places::state_folder;
use tslock_store::api::{Answer, Capabilities, Connection, Failure, Key, Kind, Op, Request};
use tslock_store::api::{Risk, Store, one_at_a_time};
use tslock_store::url::{Address, invalid};

/// The subfolder for side records. They are replaced by renaming, which the sticky bit of a shared
/// folder would allow only to the user who wrote them.
const RECORDS: &str = "records";

pub fn open(address: &Address) -> Result<Arc<dyn Store>> {
    if address.hosts.iter().any(|server| server.host != "localhost") || address.login.is_some() {
        return Err(invalid("file: takes a folder's absolute path, and no server")
            .with_hint(format!("write three slashes, as in {EXAMPLE_URL}")));
    }
    let folder = if address.path.is_empty() {
        let no_home =
            || invalid("this user has no home folder").with_hint("name one: file:///path");
        state_folder().ok_or_else(no_home)?.join("tslock")
    } else if address.path.len() > LONGEST_PATH {
        return Err(invalid(format!("its path of {} bytes is too long", address.path.len())));
    } else {
        let no_drive =
            || invalid("its path has no drive").with_hint(format!("write {EXAMPLE_URL}"));
        folder_in_url(&address.path).ok_or_else(no_drive)?
    };
    Ok(Arc::new(Folder(folder)))
}

struct Folder(PathBuf);

impl Store for Folder {
    fn servers(&self) -> Vec<String> {
        vec![format!("the folder {}", self.0.display())]
    }

    fn capabilities(&self) -> Capabilities {
        Capabilities {
            has_slow_writes: true,
            lists: true,
            needs_pruning: true,
            ..Capabilities::default()
        }
    }

    fn key(&self, kind: Kind, namespace: &str, name: &str) -> Result<Key> {
        Ok(Key::new(kind, name, format::file_name(kind, namespace, name)))
    }

    fn connect(&self, _: usize, _: Instant) -> Result<Box<dyn Connection>, Failure> {
        let folder = literal(&self.0);
        Ok(one_at_a_time(move |request, deadline| carry_out(&folder, request, deadline)))
    }

    fn risks(&self, _server: usize, _deadline: Instant) -> Result<Vec<Risk>, Failure> {
        let remedy = "to lock across machines, use memcached, Redis, PostgreSQL or Couchbase";
        Ok(vec![Risk::new(
            "one_machine",
            "these locks exclude processes on this machine only",
            remedy,
        )])
    }
}

fn carry_out(root: &Path, Request { key, op, .. }: &Request, deadline: Instant) -> Answer {
    let kind = key.kind;
    let folder = &if kind.is_lock() { root.to_owned() } else { root.join(RECORDS) };
    match op {
        Op::List { namespace, prefix, cursor } => {
            Page { folder, kind, namespace, cursor: cursor.as_deref(), deadline }.names(prefix)
        }
        Op::Prune { namespace, cursor } => {
            Page { folder, kind, namespace, cursor: cursor.as_deref(), deadline }.prune()
        }
        Op::Clear if locked_file::remove_link(&folder.join(&key.text)) => op.done(None),
        _ if kind.is_lock() => locks::apply(folder, key, op),
        _ => records::apply(root, folder, key, op),
    }
}
