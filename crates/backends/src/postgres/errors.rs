//! What the server's errors mean. The codes are SQLSTATEs, from appendix A of its manual.

use std::io;

use fallible_iterator::FallibleIterator;
use postgres_protocol::message::backend::ErrorFields;
use tslock_store::api::{Failure, FailureKind};

pub const BLOCKED: &str =
    "if it is up, look for an open transaction that has locked the table or the lock's row";

const PROTOCOL_VIOLATION: &str = "08P01";
const STRING_TOO_LONG: &str = "22001";
const UNIQUE_VIOLATION: &str = "23505";
const READ_ONLY: &str = "25006";
const NO_SUCH_STATEMENT: &str = "26000";
const NOT_AUTHORIZED: &str = "28000";
const WRONG_PASSWORD: &str = "28P01";
const NO_SUCH_DATABASE: &str = "3D000";
const NO_SUCH_SCHEMA: &str = "3F000";
const SERIALIZATION_FAILURE: &str = "40001";
const DEADLOCK: &str = "40P01";
const NO_PRIVILEGE: &str = "42501";
const NO_SUCH_COLUMN: &str = "42703";
const DUPLICATE_OBJECT: &str = "42710";
const NO_SUCH_TABLE: &str = "42P01";
const DUPLICATE_TABLE: &str = "42P07";
const NO_SUCH_KEY: &str = "42P10";
const TOO_MANY_CONNECTIONS: &str = "53300";
const LOCK_TIMED_OUT: &str = "55P03";
const STARTING_UP: &str = "57P03";

#[derive(Default)]
pub struct ServerError {
    severity: String,
    code: String,
    message: String,
    routine: String,
}

impl ServerError {
    pub fn new(mut fields: ErrorFields) -> Self {
        let mut error = Self::default();
        while let Ok(Some(field)) = fields.next() {
            let value = String::from_utf8_lossy(field.value_bytes()).into_owned();
            match field.type_() {
                // The server sends it translated, and then plain. Poolers send only the first.
                b'S' | b'V' => error.severity = value,
                b'C' => error.code = value,
                b'M' => error.message = value,
                b'R' => error.routine = value,
                _ => {}
            }
        }
        error
    }

    /// A plain error only rolls its transaction back. Class 08 is how a pooler loses its server.
    pub fn ends_connection(&self) -> bool {
        matches!(&*self.severity, "FATAL" | "PANIC") || self.code.starts_with("08")
    }

    /// Cancelling the wait for a synchronous standby gives only this warning, and then success.
    pub fn is_unreplicated_commit(&self) -> bool {
        self.severity == "WARNING" && self.routine == "SyncRepWaitForLSN"
    }

    /// `IF NOT EXISTS` does not see a table that another client is still creating.
    pub fn is_duplicate(&self) -> bool {
        matches!(&*self.code, UNIQUE_VIOLATION | DUPLICATE_TABLE | DUPLICATE_OBJECT)
    }

    pub fn forbids_creating(&self) -> bool {
        matches!(&*self.code, NO_PRIVILEGE | NO_SUCH_SCHEMA)
    }

    pub fn is_wrong_shape(&self) -> bool {
        matches!(&*self.code, NO_SUCH_COLUMN | NO_SUCH_KEY | STRING_TOO_LONG)
    }

    /// Whether having TLS, or having none, could be why a login was refused. The first is how
    /// pg_hba.conf turns a client away, and the second how PgBouncer does.
    pub fn may_be_about_tls(&self) -> bool {
        self.code == NOT_AUTHORIZED || self.says("SSL required")
    }

    pub fn saying(&self, what: &str) -> Failure {
        Failure::saying(what, self.message.as_bytes())
    }

    /// Poolers have one code for every refusal, so their words have to tell.
    pub fn at_login(&self) -> Failure {
        let is_full = self.code == TOO_MANY_CONNECTIONS
            || self.says("no more connections allowed")
            || self.says("Max client connections reached");
        let pooler_denies = ["authentication failed", "no such ", "not allowed", "SSL required"];
        let refused = self.saying("refused the login");
        match &*self.code {
            _ if is_full => refused
                .kind(FailureKind::Full)
                .hint("give each client a lower ?max_connections=, or the server a higher limit"),
            STARTING_UP => self.saying("is not ready").kind(FailureKind::Busy),
            WRONG_PASSWORD => refused
                .kind(FailureKind::Denied)
                .hint("check the user, and the password in the URL, password_file, PGPASSWORD or ~/.pgpass"),
            NO_SUCH_DATABASE => refused
                .kind(FailureKind::Denied)
                .hint("name a database that exists, as in postgres://user@host/database"),
            NO_PRIVILEGE => {
                refused.kind(FailureKind::Denied).hint("grant this user CONNECT on the database")
            }
            NOT_AUTHORIZED => refused.kind(FailureKind::Denied),
            PROTOCOL_VIOLATION if pooler_denies.iter().any(|words| self.says(words)) => {
                refused.kind(FailureKind::Denied)
            }
            _ => refused,
        }
    }

    fn says(&self, words: &str) -> bool {
        self.message.contains(words)
    }
}

impl From<ServerError> for Failure {
    fn from(error: ServerError) -> Self {
        let refused = error.saying("refused the request");
        match &*error.code {
            // That can happen just after a commit.
            _ if error.ends_connection() => {
                error.saying("ended the connection").kind(FailureKind::Dropped).in_doubt()
            }
            _ if error.is_unreplicated_commit() => {
                error.saying("did not wait for its standby").in_doubt()
            }
            SERIALIZATION_FAILURE | DEADLOCK => refused.kind(FailureKind::Busy),
            LOCK_TIMED_OUT => {
                Self::new("kept the request waiting").kind(FailureKind::Busy).hint(BLOCKED)
            }
            // A new connection looks for the table again.
            NO_SUCH_TABLE => refused.kind(FailureKind::Dropped),
            NO_SUCH_STATEMENT => refused
                .kind(FailureKind::Dropped)
                .hint("if a connection pooler is in the way, add ?pgbouncer=true"),
            // After a failover, a new connection may lead to the new primary.
            READ_ONLY => standby().kind(FailureKind::Dropped),
            NO_PRIVILEGE => refused.kind(FailureKind::Denied),
            _ => refused,
        }
    }
}

pub fn standby() -> Failure {
    Failure::new("is read-only, as a standby is")
        .hint("give the primary's address, or list it with its standbys")
}

pub fn not_understood(error: io::Error) -> Failure {
    Failure::new(format!("could not be understood: {error}"))
        .kind(FailureKind::Dropped)
        .in_doubt()
        .caused_by(error)
}
