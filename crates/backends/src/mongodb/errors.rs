//! MongoDB's errors, as failures.

use bson::RawDocument;
use tslock_store::api::{Failure, FailureKind};

use super::wire::{elements, number};

pub const NO_MAJORITY: &str =
    "check that it is MongoDB, and that most of its members are up and can reach each other";
pub const LOGIN: &str = "check the user and password, and that authSource is the user's database";
const RIGHTS: &str =
    "give a user and password in the URL; `tslock init --print` shows the role that it needs";

const UNAUTHORIZED: i64 = 13;
const AUTHENTICATION_FAILED: i64 = 18;
const MAX_TIME_EXPIRED: i64 = 50;
const MECHANISM_UNAVAILABLE: i64 = 334;
/// Another writer got in first, and nothing was written.
const CONFLICTS: [i64; 2] = [112, 11000];
/// The member refused the command before it began.
const NOT_PRIMARY: [i64; 3] = [10107, 13435, 13436];
/// An election, a shutdown, or a `mongos` that can't reach a primary.
const INTERRUPTIONS: [i64; 13] = [6, 7, 64, 89, 91, 133, 134, 187, 189, 262, 9001, 11600, 11602];

pub fn garbled() -> Failure {
    Failure::new("did not answer as MongoDB does")
        .hint("tslock needs MongoDB 4.4 or later; for TLS, add ?tls=true")
        .in_doubt()
}

/// A write that no majority has confirmed is reported beside `ok: 1`, and may be rolled back.
pub fn of(reply: &RawDocument) -> Option<Failure> {
    if let Ok(error) = reply.get_document("writeConcernError") {
        return Some(explain(error).in_doubt());
    }
    match number(reply, "ok") {
        Some(1) => elements(reply, "writeErrors").first()?.as_document().map(explain),
        Some(_) => Some(explain(reply)),
        None => Some(garbled()),
    }
}

fn explain(error: &RawDocument) -> Failure {
    // What follows is the whole command, with any record in it.
    let words = error.get_str("errmsg").unwrap_or_default().split(" to execute command").next();
    let saying =
        |what, kind| Failure::saying(what, words.unwrap_or_default().as_bytes()).kind(kind);
    match number(error, "code").unwrap_or_default() {
        UNAUTHORIZED => saying("refused the request", FailureKind::Denied).hint(RIGHTS),
        AUTHENTICATION_FAILED | MECHANISM_UNAVAILABLE => {
            saying("refused the login", FailureKind::Denied).hint(LOGIN)
        }
        MAX_TIME_EXPIRED => Failure::timed_out().in_doubt(),
        code if CONFLICTS.contains(&code) => saying("is busy", FailureKind::Busy),
        code if NOT_PRIMARY.contains(&code) => saying("has no primary", FailureKind::Busy),
        code if INTERRUPTIONS.contains(&code) => {
            saying("is unavailable", FailureKind::Busy).hint(NO_MAJORITY).in_doubt()
        }
        _ => saying("failed", FailureKind::Other).in_doubt(),
    }
}
