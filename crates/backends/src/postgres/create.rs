//! Creates the two tables, or says how to.

use postgres_protocol::escape::escape_identifier;
use tslock_store::api::{Failure, FailureKind};

use super::catalog::Catalog;
use super::settings::Settings;
use super::table_name::TableName;
use super::wire::Wire;
use super::{lock_sql, record_sql};

/// Clients take turns, or two with different search paths could each find no table and make one.
/// The number is "tslock" in ASCII.
const BEGIN_ALONE: &str = "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL lock_timeout = '1s'; \
    SELECT pg_advisory_xact_lock(128039089300331)";

/// After a failure the connection must be dropped, which ends its transaction.
pub fn lock_table(wire: &mut Wire, settings: &Settings) -> Result<(), Failure> {
    wire.script(BEGIN_ALONE)??;
    let (wanted, catalog) = (&settings.table, Catalog::read(wire, &settings.table)?);
    if catalog.find(&wanted.name).is_none() {
        check_for_another(settings, &catalog)?;
        let table = match (&wanted.schema, &catalog.default_schema) {
            (None, Some(schema)) => &wanted.in_schema(schema),
            _ => wanted,
        };
        let definition = definition(table, lock_sql::COLUMNS);
        match wire.script(&definition)? {
            Err(error) if error.forbids_creating() => {
                let why = error.saying(&format!("has no table {table}, nor made one")).message;
                let grant = grant(lock_sql::RIGHTS, table, &catalog.user);
                return Err(Failure::new(format!("{why}; create it with: {definition}"))
                    .kind(FailureKind::Denied)
                    .hint(format!("then run: {grant}")));
            }
            Err(error) if !error.is_duplicate() => return Err(error.into()),
            _ => {}
        }
    }
    wire.script("COMMIT")??;
    Ok(())
}

/// Locks in a second table would exclude none of those in the first.
fn check_for_another(settings: &Settings, catalog: &Catalog) -> Result<(), Failure> {
    let table = &settings.table;
    // ShedLock does not quote its table's name, so its `Locks` is `locks`.
    if let Some(folded) = catalog.find(&table.name.to_ascii_lowercase()) {
        return Err(Failure::new(format!("has no table {table}, but has {}", folded.name))
            .hint("letter case counts in ?table="));
    }
    // The URL's search path counts only where it took effect: a pooler may have dropped it, or the
    // user may lack USAGE on its schema.
    let is_chosen = table.schema.is_some()
        || catalog.default_schema.as_ref().is_some_and(|it| settings.starts_search_path_with(it));
    match catalog.twins(&table.name) {
        Some(twins) if !is_chosen => {
            let message =
                format!("has no table {table} on this user's search_path, but has {twins}");
            Err(Failure::new(message).kind(FailureKind::Denied).hint(
                "add ?schema= to the URL: that table's schema to share its locks, with USAGE \
                 on it, or another to keep separate locks",
            ))
        }
        _ => Ok(()),
    }
}

/// The inner failure leaves the connection fit for use.
pub fn record_table(
    wire: &mut Wire,
    locks: &TableName,
    catalog: &Catalog,
) -> Result<Result<(), Failure>, Failure> {
    let table = &locks.for_records();
    let mut definition = definition(table, record_sql::COLUMNS);
    // That is how Supabase's users keep a table out of its public API.
    if catalog.find(&locks.name).is_some_and(|locks| locks.has_row_security) {
        definition += &format!("; ALTER TABLE {table} ENABLE ROW LEVEL SECURITY");
    }
    if !catalog.find(&locks.name).is_some_and(|locks| locks.may_create_beside) {
        let grant = grant(record_sql::RIGHTS, table, &catalog.user);
        return Ok(Err(Failure::new(format!("has no table {table}, and this user can't make it"))
            .kind(FailureKind::Denied)
            .hint(format!("have its administrator run: {definition}; {grant}"))));
    }
    Ok(match wire.script(&format!("SET LOCAL lock_timeout = '1s'; {definition}"))? {
        Err(error) if !error.is_duplicate() => Err(error.into()),
        _ => Ok(()),
    })
}

pub fn grant(rights: &str, table: &TableName, user: &str) -> String {
    let user = escape_identifier(user);
    let usage = |schema| format!("GRANT USAGE ON SCHEMA {} TO {user}; ", escape_identifier(schema));
    let usage = table.schema.as_deref().map(usage).unwrap_or_default();
    format!("{usage}GRANT {rights} ON {table} TO {user}")
}

fn definition(table: &TableName, columns: &str) -> String {
    format!("CREATE TABLE IF NOT EXISTS {table} ({columns})")
}
