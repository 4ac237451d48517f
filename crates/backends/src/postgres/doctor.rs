//! What about a server, or its table, could cost a lock.

use std::collections::HashSet;

use tslock_rules::Instant;
use tslock_store::api::{Failure, Risk, printable};

use super::catalog::{Catalog, Table};
use super::lock_sql::IS_OURS;
use super::primary::{Cluster, Role, primaries};
use super::security::Binding;
use super::wire::Wire;

/// Each condition in SQL, then the code, problem and remedy of its risk. `$1` is the table of
/// locks, `$2` that of side records, and `$3` whether the URL lists several hosts.
const CHECKS: [(&str, &str, &str, &str); 5] = [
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
        "($3::bool OR EXISTS (TABLE pg_stat_replication)) \
         AND (current_setting('synchronous_standby_names') = '' \
         OR current_setting('synchronous_commit') = 'local')",
        "failover",
        "commits do not wait for its standbys, so a failover can drop a held lock",
        "set synchronous_standby_names, or use a lease, so that holders find out",
    ),
    (
        "EXISTS (SELECT FROM pg_class AS class, pg_roles AS role \
           WHERE class.oid IN (to_regclass($1), to_regclass($2)) AND NOT relrowsecurity \
           AND rolname IN ('anon', 'authenticated') \
           AND has_schema_privilege(role.oid, relnamespace, 'USAGE') \
           AND has_table_privilege(role.oid, class.oid, 'SELECT, INSERT, UPDATE, DELETE'))",
        "exposed",
        "the role anon or authenticated may use tslock's tables, so on Supabase anyone can read or \
         take locks through the public API",
        "run ALTER TABLE … ENABLE ROW LEVEL SECURITY on both tables, or give a private ?schema=",
    ),
];

pub fn details(cluster: &Cluster, deadline: Instant) -> Result<Vec<String>, Failure> {
    let (settings, wire) = (&cluster.settings, &mut cluster.connect(deadline)?.0);
    let catalog = Catalog::read(wire, &settings.table)?;
    let table = catalog.find(&settings.table.name);
    let table = table.map(|table| format!("locks are in the table {}", table.name));
    let pooler = catalog.has_pooler.then(|| "it is behind a connection pooler".to_owned());
    let hosts = if settings.hosts.len() > 1 {
        cluster.describe(&cluster.survey(deadline))
    } else {
        Vec::new()
    };
    Ok(table.into_iter().chain(pooler).chain(hosts).collect())
}

pub fn risks(cluster: &Cluster, deadline: Instant) -> Result<Vec<Risk>, Failure> {
    let (settings, wire) = (&cluster.settings, &mut cluster.connect(deadline)?.0);
    let has_several_hosts = settings.hosts.len() > 1;
    let catalog = Catalog::read(wire, &settings.table)?;
    let table = catalog.find(&settings.table.name);
    let name = table.map_or(&settings.table, |table| &table.name);

    let query = format!("SELECT {}", CHECKS.map(|(condition, ..)| condition).join(", "));
    let rows = wire.query(
        &query,
        &[&name.to_string(), &name.for_records().to_string(), &has_several_hosts.to_string()],
    )?;
    let mut risks = Vec::new();
    if let Ok([row]) = rows.as_deref() {
        let found = CHECKS.into_iter().enumerate().filter(|&(column, _)| row.is_true(column));
        risks.extend(found.map(|(_, (_, code, problem, remedy))| Risk::new(code, problem, remedy)));
    } else {
        let problem = "it does not show its settings, so durability and standbys can't be checked";
        risks.push(Risk::new("no_stats", problem, "run doctor as a user with pg_monitor"));
    }
    if let Some(twins) = catalog.twins(&name.name).filter(|_| table.is_some()) {
        let problem = format!("locks in {name} exclude none that other clients take in {twins}");
        let remedy = "give every client the same ?schema=, and drop a table that is not in use";
        risks.push(Risk::new("twin_table", problem, remedy));
    }
    if let Some(table) = table.filter(|table| table.may_read) {
        risks.extend(zone_risk(wire, table)?);
    }
    // Channel binding proves who the server is, with no certificate to vouch for it.
    if wire.is_encrypted && settings.security.binding != Binding::Require {
        risks.extend(settings.security.tls.risk());
    }
    if has_several_hosts {
        risks.extend(topology_risks(&cluster.survey(deadline)));
    }
    Ok(risks)
}

fn topology_risks(roles: &[Result<Role, Failure>]) -> impl Iterator<Item = Risk> {
    let starts: HashSet<_> = primaries(roles).map(|primary| &primary.started_at).collect();
    let two_primaries = (starts.len() > 1).then(|| {
        let problem = "two servers take writes, and a client that reaches only the older may be \
            granted a lock that is held";
        Risk::new("two_primaries", problem, "stop the former primary, or make it a standby")
    });
    let host_down = roles.iter().any(Result::is_err).then(|| {
        let problem = "one of its hosts can't be used, so clients can't follow a failover to it";
        Risk::new("host_down", problem, "repair that host, or take it out of the URL")
    });
    two_primaries.into_iter().chain(host_down)
}

/// Without `usingDbTime`, ShedLock writes its JVM's local time, which we read as UTC.
///
/// East of UTC, a row was then taken in the future. West of it, a row had ended before it was
/// written. Nothing says when that was, but transaction ids show that it was after one of our rows
/// or the last checkpoint, whose times are right.
fn zone_risk(wire: &mut Wire, table: &Table) -> Result<Option<Risk>, Failure> {
    let checkpoint = "SELECT split_part(next_xid, ':', 2), date_part('epoch', checkpoint_time) \
        FROM pg_control_checkpoint()";
    let checkpoint = wire.query(checkpoint, &[])?.unwrap_or_default();
    let known = |column| checkpoint.first().and_then(|row| row.text(column)).unwrap_or_default();
    let query = format!(
        "WITH rows AS (SELECT name, age(xmin), coalesce({IS_OURS}, false) AS is_ours, \
           date_part('epoch', locked_at) AS taken, date_part('epoch', lock_until) AS ends \
           FROM {}), \
         known AS (SELECT age, taken FROM rows WHERE is_ours \
           UNION ALL SELECT age(nullif($1, '')::xid) + 1, nullif($2, '')::float8) \
         SELECT name FROM rows WHERE NOT is_ours AND (taken > date_part('epoch', now()) + 900 \
           OR (SELECT max(taken) FROM known WHERE known.age > rows.age) - ends \
             BETWEEN 900 AND 13 * 3600) LIMIT 1",
        table.name
    );
    let rows = wire.query(&query, &[known(0), known(1)])?.unwrap_or_default();
    Ok(rows.first().and_then(|row| row.text(0)).map(|name| {
        let problem = format!(
            "another library's row {:?} has times that seem to be off by a time zone, \
             so its locks and ours may overlap",
            printable(name.as_bytes())
        );
        Risk::new("time_zone", problem, "have ShedLock use the database's clock: usingDbTime()")
    }))
}
