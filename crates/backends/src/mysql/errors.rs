//! What the server's errors mean. MySQL and MariaDB share these numbers, except where noted.

use tslock_store::api::{Failure, FailureKind};

use super::wire::ServerError;

pub const DUPLICATE_KEY: usize = 1062;
pub const NO_SUCH_TABLE: usize = 1146;
pub const LOCK_WAIT_TIMED_OUT: usize = 1205;
pub const DEADLOCK: usize = 1213;
pub const UNKNOWN_COLLATION: usize = 1273;
/// A table, or a procedure.
pub const ALREADY_EXISTS: [usize; 2] = [1050, 1304];

const TOO_MANY_CONNECTIONS: [usize; 3] = [1040, 1203, 1226];
const WRONG_LOGIN: [usize; 3] = [1045, 1130, 1698];
/// An expired password, or a locked account. The last is MariaDB's.
const UNUSABLE_ACCOUNT: [usize; 4] = [1820, 1862, 3118, 4151];
const NO_SUCH_DATABASE: usize = 1049;
const NO_PRIVILEGE: [usize; 3] = [1044, 1142, 1143];
/// MariaDB's, under `innodb_snapshot_isolation`.
const ROW_CHANGED: usize = 1020;
/// Group Replication's word for a write that lost to another node's.
const CONFLICT: usize = 3101;
const COMMIT_FAILED: usize = 1180;
/// MariaDB's, then MySQL's. Only the look at whether a table is locked has a time limit of ours.
const OUT_OF_TIME: [usize; 2] = [1969, 3024];
const READ_ONLY: [usize; 3] = [1290, 1792, 1836];
/// How every query fails on a server that is read-only.
const OVERFLOW: usize = 1690;
/// Galera's, then Group Replication's.
const OUT_OF_ITS_CLUSTER: [usize; 5] = [1047, 3100, 3796, 3797, 3798];
/// ProxySQL's.
const LOCKED_TO_A_HOSTGROUP: usize = 9006;
const USE_THE_PRIMARY: &str = "give the primary's address";
const INVALID_TIME: usize = 1292;
const TLS_REQUIRED: usize = 3159;
/// A shutdown, a `KILL`, or the end of `wait_timeout`.
const HANGING_UP: [usize; 4] = [1053, 1317, 1927, 4031];

impl ServerError {
    pub fn lacks_privilege(&self) -> bool {
        NO_PRIVILEGE.contains(&self.code)
    }

    pub fn is_table_locked(&self) -> bool {
        OUT_OF_TIME.contains(&self.code)
    }
}

impl From<ServerError> for Failure {
    fn from(error: ServerError) -> Self {
        let saying = |what, kind| Failure::saying(what, &error.message).kind(kind);
        match error.code {
            code if TOO_MANY_CONNECTIONS.contains(&code) => {
                saying("refused the connection", FailureKind::Full)
                    .hint("raise its max_connections, or the user's MAX_USER_CONNECTIONS")
            }
            code if WRONG_LOGIN.contains(&code) || UNUSABLE_ACCOUNT.contains(&code) => {
                saying("refused the login", FailureKind::Denied)
            }
            TLS_REQUIRED => saying("refused the login", FailureKind::Denied)
                .hint("leave ssl-mode=DISABLED out of the URL"),
            NO_SUCH_DATABASE => saying("refused the login", FailureKind::Denied)
                .hint("create the database, or correct its name in the URL"),
            _ if error.lacks_privilege() => saying("refused the request", FailureKind::Denied)
                .hint("grant the user SELECT, INSERT, UPDATE, DELETE and CREATE on the database"),
            LOCK_WAIT_TIMED_OUT | DEADLOCK | ROW_CHANGED => saying("is busy", FailureKind::Busy)
                .hint("look for a backup, or an open transaction that has locked the lock's row"),
            CONFLICT => saying("is busy", FailureKind::Busy),
            COMMIT_FAILED => saying("failed to commit", FailureKind::Busy).in_doubt(),
            _ if error.is_table_locked() => Failure::new("has the table locked against writes")
                .kind(FailureKind::Busy)
                .hint("if that is mysqldump, give it --single-transaction, which locks nothing"),
            code if OUT_OF_ITS_CLUSTER.contains(&code) => {
                saying("is not in step with its cluster", FailureKind::Dropped).in_doubt()
            }
            LOCKED_TO_A_HOSTGROUP => saying("failed", FailureKind::Other)
                .hint("have ProxySQL send all of this user's queries to the writer"),
            // After a failover, a new connection may lead to the new primary.
            code if READ_ONLY.contains(&code) => {
                saying("is read-only", FailureKind::Dropped).hint(USE_THE_PRIMARY)
            }
            OVERFLOW => {
                Failure::new("is read-only").kind(FailureKind::Dropped).hint(USE_THE_PRIMARY)
            }
            INVALID_TIME => saying("can't store this time", FailureKind::Other)
                .hint("change the table's TIMESTAMP columns to DATETIME(3)"),
            // A new connection finds out whether it may be made again.
            NO_SUCH_TABLE => saying("has lost a table", FailureKind::Dropped),
            code if HANGING_UP.contains(&code) => {
                saying("closed the connection", FailureKind::Dropped).in_doubt()
            }
            _ => saying("failed", FailureKind::Other).in_doubt(),
        }
    }
}
