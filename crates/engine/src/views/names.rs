//! Finds the names of locks and jobs.

use std::collections::BTreeSet;

use tslock_rules::error::Result;
use tslock_rules::names::check_name;
use tslock_store::api::{Failure, FailureKind, Kind, Op, Reply, Request};

use crate::job::index::indexed_names;
use crate::link::{Link, Retries};

/// A listing that takes more memory or pages than this is taken to have no end.
const MOST_BYTES: usize = 256 << 20;
const MOST_PAGES: usize = 1_000_000;
/// About what a name takes in a set, beside its text.
const BYTES_PER_NAME: usize = 64;

/// The jobs that have a run record, or recently had one.
pub async fn job_names(link: &Link, prefix: &str) -> Result<BTreeSet<String>> {
    if link.store.capabilities().lists {
        return names(link, Kind::Runs, prefix).await;
    }
    let mut names = indexed_names(link).await?;
    names.retain(|name| {
        name.starts_with(prefix)
            && check_name(name).is_ok()
            && link.keys.of(Kind::Lock, name).is_ok()
    });
    Ok(names)
}

/// The names of a kind that start with `prefix`, on a store that lists its keys.
pub async fn names(link: &Link, kind: Kind, prefix: &str) -> Result<BTreeSet<String>> {
    let (key, namespace) = (link.keys.of(kind, "")?, link.keys.namespace(kind));
    let (mut found, mut cursor, mut retries) = (BTreeSet::new(), None, Retries::new());
    let mut bytes = 0;
    for _ in 0..MOST_PAGES {
        let (is_later_page, mut was_resent) = (cursor.is_some(), false);
        let op = Op::List {
            namespace: namespace.to_string(),
            prefix: prefix.to_owned(),
            cursor: cursor.take(),
        };
        let page = link.call(Request::new(&key, op), link.deadline(), &mut was_resent).await;
        let (names, next) =
            page.and_then(Reply::listed).map_err(|failure| link.report(&key, failure))?;
        // Redis's cursor skips keys once the server has restarted or failed over.
        if is_later_page && was_resent {
            if retries.allow(&link.host, FailureKind::Dropped, link.deadline()).await {
                continue;
            }
            return Err(link.report(&key, Failure::dropped()));
        }
        bytes += names.iter().map(|name| name.len() + BYTES_PER_NAME).sum::<usize>();
        found.extend(names);
        cursor = next;
        if cursor.is_none() {
            return Ok(found);
        } else if bytes > MOST_BYTES {
            break;
        }
    }
    Err(link.report(&key, Failure::new("lists more names than tslock can take")))
}
