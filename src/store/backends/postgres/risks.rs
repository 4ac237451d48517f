//! What in a server's settings could cost a lock.

use tokio_postgres::types::Type;

use super::session::Session;
use super::table::Table;
use crate::store::api::{Failure, Risk};

/// Each condition in SQL, then the code, problem and remedy of its risk.
const CHECKS: [(&str, &str, &str, &str); 4] = [
    (
        "pg_is_in_recovery()",
        "replica",
        "it is a standby, which takes no locks",
        "give the primary's address",
    ),
    (
        "current_setting('fsync') = 'off'",
        "persistence",
        "fsync is off, so a power cut can forget a held lock",
        "set fsync = on",
    ),
    (
        "(SELECT relpersistence <> 'p' FROM pg_class WHERE oid = to_regclass($1))",
        "unlogged",
        "the table is unlogged, so a crash or a failover forgets every lock",
        "run ALTER TABLE … SET LOGGED",
    ),
    (
        "EXISTS (TABLE pg_stat_replication) AND (current_setting('synchronous_standby_names') = '' \
         OR current_setting('synchronous_commit') = 'local')",
        "failover",
        "commits do not wait for its standbys, so a failover can drop a held lock",
        "set synchronous_standby_names, or use a lease, so that holders find out",
    ),
];

pub fn find(session: &mut Session, table: &Table) -> Result<Vec<Risk>, Failure> {
    let query = format!("SELECT {}", CHECKS.map(|(condition, ..)| condition).join(", "));
    let Session { link, client, .. } = session;
    let Ok(row) = link.wait(client.query_typed_one(&query, &[(&table.as_str(), Type::TEXT)]))?
    else {
        let problem = "it does not show its settings, so durability and standbys can't be checked";
        return Ok(vec![Risk::new("no_stats", problem, "run doctor as a user with pg_monitor")]);
    };
    let found = CHECKS.into_iter().enumerate().filter(|(at, _)| row.try_get(at).unwrap_or(false));
    Ok(found.map(|(_, (_, code, problem, remedy))| Risk::new(code, problem, remedy)).collect())
}
