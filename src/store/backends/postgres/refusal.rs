//! The driver's and the server's errors, as failures.

use std::error::Error as _;

use tokio_postgres::Error;
use tokio_postgres::error::{Severity, SqlState};

use crate::store::api::{Failure, FailureKind};

pub const BLOCKED: &str =
    "if it is up, look for an open transaction that has locked the table or the lock's row";
const RIGHTS: &str =
    "the user needs SELECT, INSERT and UPDATE on the table, and USAGE on its schema";
pub const SHAPE: &str = "the table needs the columns name varchar(64) primary key, \
    lock_until timestamp, locked_at timestamp and locked_by varchar(255)";

pub fn of(error: &Error) -> Failure {
    let saying = |what| saying(what, error);
    let Some(refusal) = error.as_db_error() else {
        return saying("could not be understood").kind(FailureKind::Dropped).in_doubt();
    };
    // A plain error rolls its statement back. A session can end, or a pooler lose its server,
    // just after a commit.
    let is_rolled_back = refusal.parsed_severity() == Some(Severity::Error);
    if !is_rolled_back || refusal.code().code().starts_with("08") {
        return saying("ended the connection").kind(FailureKind::Dropped).in_doubt();
    }
    let refused = saying("refused the request");
    match *refusal.code() {
        SqlState::T_R_SERIALIZATION_FAILURE | SqlState::T_R_DEADLOCK_DETECTED => {
            refused.kind(FailureKind::Busy)
        }
        SqlState::LOCK_NOT_AVAILABLE => {
            Failure::new("kept the request waiting").kind(FailureKind::Busy).hint(BLOCKED)
        }
        // A new connection creates the table.
        SqlState::UNDEFINED_TABLE => refused.kind(FailureKind::Dropped),
        // After a failover, a new connection may lead to the new primary.
        SqlState::READ_ONLY_SQL_TRANSACTION => Failure::new("is read-only, as a standby is")
            .kind(FailureKind::Dropped)
            .hint("give the primary's address"),
        SqlState::INSUFFICIENT_PRIVILEGE => refused.hint(RIGHTS),
        SqlState::UNDEFINED_COLUMN
        | SqlState::INVALID_COLUMN_REFERENCE
        | SqlState::STRING_DATA_RIGHT_TRUNCATION => refused.hint(SHAPE),
        _ => refused,
    }
}

pub fn of_login(error: &Error) -> Failure {
    match error.code() {
        Some(&SqlState::CANNOT_CONNECT_NOW) => {
            saying("is not ready", error).kind(FailureKind::Busy)
        }
        Some(_) => saying("refused the login", error),
        None => saying("could not be logged in to", error),
    }
}

pub fn saying(what: &str, error: &Error) -> Failure {
    let words = match (error.as_db_error(), error.source()) {
        (Some(refusal), _) => refusal.message().to_owned(),
        (None, Some(cause)) => cause.to_string(),
        (None, None) => error.to_string(),
    };
    Failure::saying(what, words.as_bytes())
}
