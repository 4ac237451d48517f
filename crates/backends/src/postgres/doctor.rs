//! What about a server, or its table, could cost a lock.

use std::collections::HashSet;

use tslock_rules::Instant;
use tslock_store::api::{Failure, Risk};
use tslock_store::net::Endpoint;

use super::catalog::{Catalog, Table};
use super::placement::{self, Place};
use super::primary::{Cluster, Role, primaries};
use super::security::Binding;
use super::settings::Settings;
use super::table_name::TableName;
use super::wire::Wire;
use super::zone;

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
        "EXISTS (SELECT FROM pg_class \
           WHERE oid IN (to_regclass($1), to_regclass($2)) AND relpersistence <> 'p')",
        "unlogged",
        "a table is unlogged, so a crash or a failover forgets all that it holds",
        "run ALTER TABLE … SET LOGGED",
    ),
    (
        "($3::bool OR EXISTS (TABLE pg_stat_replication)) \
         AND current_setting('synchronous_standby_names') = ''",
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
    let table = lock_table(settings, &catalog);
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
    let table = lock_table(settings, &catalog);
    let name = table.map_or(&settings.table, |table| &table.name);

    let query = format!("SELECT {}", CHECKS.map(|(condition, ..)| condition).join(", "));
    let rows = wire.query(
        &query,
        &[&name.to_string(), &name.for_records().to_string(), &has_several_hosts.to_string()],
    )?;
    let mut risks = Vec::new();
    match rows {
        Ok(rows) => {
            let holds = |column| rows.iter().any(|row| row.is_true(column));
            let found = CHECKS.into_iter().enumerate().filter(|&(column, _)| holds(column));
            risks.extend(found.map(|(_, (_, code, what, remedy))| Risk::new(code, what, remedy)));
        }
        Err(error) => risks.push(Risk::unchecked("durability and standbys", &error.into())),
    }
    let twins = TableName::list(catalog.twins(name).filter(|twin| twin != name));
    if let Some(twins) = twins.filter(|_| table.is_some()) {
        let problem = format!("locks in {name} exclude none that other clients take in {twins}");
        let remedy = "give every client the same ?schema=, and drop a table that is not in use";
        risks.push(Risk::new("twin_table", problem, remedy));
    }
    if let Some(table) = table {
        let unchecked = |failure| Some(Risk::unchecked("other libraries' times", &failure));
        risks.extend(zone::risk(wire, table).unwrap_or_else(unchecked));
    }
    risks.extend(transport_risk(wire, settings));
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

fn lock_table<'a>(settings: &Settings, catalog: &'a Catalog) -> Option<&'a Table> {
    match placement::locate(settings, catalog) {
        Ok(Place::Found(name)) => catalog.table(&name),
        _ => None,
    }
}

fn transport_risk(wire: &Wire, settings: &Settings) -> Option<Risk> {
    if wire.is_encrypted {
        // Channel binding proves who the server is, with no certificate to vouch for it.
        return settings
            .security
            .tls
            .risk()
            .filter(|_| settings.security.binding != Binding::Require);
    }
    let exposed = if wire.has_sent_password { "read the password" } else { "read the traffic" };
    let problem = format!(
        "the connection is not encrypted, so anyone on the way could {exposed} and grant any lock"
    );
    let uses_network =
        settings.hosts.iter().any(|host| !matches!(host.endpoint, Endpoint::Unix(_)));
    uses_network.then(|| {
        Risk::new("unencrypted", problem, "give the server TLS, and add ?sslmode=verify-full")
    })
}
