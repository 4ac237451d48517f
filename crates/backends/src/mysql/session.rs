//! Sets a session up, and learns what kind of server it is on.

use tslock_store::api::Failure;

use super::wire::{Row, Wire, cell};

/// A session that waits for a row does not notice its client leave, so with no limit, retries would
/// use up the server's connections. Strict mode refuses a value instead of changing it. The time
/// zone is left alone, since ShedLock's sessions read TIMESTAMP columns in the server's.
pub const CONFIGURE: &str = "SET NAMES utf8mb4, autocommit = 1, completion_type = 0, \
    innodb_lock_wait_timeout = 1, lock_wait_timeout = 1, sql_safe_updates = 0, \
    sql_mode = 'STRICT_ALL_TABLES,NO_ENGINE_SUBSTITUTION'; \
    SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ";
/// A variable that the server lacks gives no row, where a SELECT of it would fail.
pub const IDENTIFY: &str = "SHOW GLOBAL VARIABLES WHERE Variable_name IN ('version', 'wsrep_on', \
    'group_replication_group_name', 'group_replication_single_primary_mode', \
    'group_replication_consistency')";

#[derive(Clone, Copy)]
pub struct Server {
    pub is_mariadb: bool,
    /// Whether other nodes take writes too. A row lock then holds only on this one, and a
    /// transaction may be undone for another node's.
    pub is_multi_primary: bool,
}

/// Takes the rows of `IDENTIFY`. In a cluster, it has each statement wait until this node has all
/// that any node had committed.
pub fn join(wire: &mut Wire, variables: &[Row]) -> Result<Server, Failure> {
    let value = |name| variables.iter().find(|row| cell(row, 0) == name).map(|row| cell(row, 1));
    let is_galera = value("wsrep_on") == Some("ON");
    let is_group = value("group_replication_group_name").is_some_and(|name| !name.is_empty());
    if is_galera {
        // The engine retries a conflict. The server's own retry would reuse the statement's time.
        wire.query("SET wsrep_sync_wait = 15, wsrep_retry_autocommit = 0")??;
    } else if is_group && value("group_replication_consistency").is_some() {
        wire.query("SET group_replication_consistency = 'BEFORE'")??;
    } else if is_group {
        return Err(Failure::new("has a Group Replication whose reads can't be kept up to date")
            .hint("upgrade it to MySQL 8.0.14 or later"));
    }
    Ok(Server {
        is_mariadb: value("version").is_some_and(|version| version.contains("MariaDB")),
        is_multi_primary: is_galera
            || is_group && value("group_replication_single_primary_mode") == Some("OFF"),
    })
}
