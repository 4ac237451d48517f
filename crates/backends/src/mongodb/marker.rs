//! Notices that the records are gone, where an empty collection would let finished work run again.
//!
//! Any write makes a collection, so each of the two has a marker. That of the records is written
//! first and is read along with them, so one that is seen alone among the locks shows a loss.

use std::sync::atomic::Ordering::Relaxed;

use bson::doc;
use tslock_store::api::{Failure, FailureKind, Kind};

use super::operations::Session;
use super::wire::found;

pub const ID: &str = "tslock+marker";

/// Follows each read of records, which `has_found` their marker or not.
pub fn check(session: &mut Session, has_found: bool) -> Result<(), Failure> {
    let is_expected = session.deployment.has_seen_marker.load(Relaxed) || has(session, Kind::Lock)?;
    if !is_expected {
        return match write(session) {
            // A user who may only look can't have run a job either.
            Err(failure) if failure.is_permanent() => Ok(()),
            written => written,
        };
    }
    if has_found {
        session.deployment.has_seen_marker.store(true, Relaxed);
        return Ok(());
    }
    if has(session, Kind::Runs)? {
        return Err(Failure::new("is being set up by another client").kind(FailureKind::Busy));
    }
    let records = &session.deployment.settings.records;
    Err(Failure::new(format!("has lost the collection {records}")).kind(FailureKind::Denied).hint(
        "restore it from a backup, or accept that what it recorded is forgotten and run `tslock init`",
    ))
}

pub fn write(session: &mut Session) -> Result<(), Failure> {
    let note = doc! {"$set": {"note": "Tells tslock that it has kept records in this database"}};
    [Kind::Runs, Kind::Lock].into_iter().try_for_each(|kind| {
        let upsert = doc! {"q": {"_id": ID}, "u": &note, "upsert": true};
        session.write(doc! {"update": session.collection(kind), "updates": [upsert]}).map(drop)
    })
}

fn has(session: &mut Session, kind: Kind) -> Result<bool, Failure> {
    Ok(!found(&session.find(kind, doc! {"filter": {"_id": ID}}, 1)?)?.is_empty())
}
