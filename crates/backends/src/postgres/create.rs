//! Creates the two tables, or says how to.

use tslock_store::api::{Failure, FailureKind};

use super::catalog::Catalog;
use super::placement::{self, Place, Rivals};
use super::settings::Settings;
use super::table_name::TableName;
use super::wire::{Rows, Wire};
use super::{ddl, lock_sql, record_sql};

/// Clients take turns, or two with different search paths could each find no table and make one.
/// The number is "tslock" in ASCII.
const TAKE_TURNS: &str = "SET TRANSACTION ISOLATION LEVEL READ COMMITTED; \
    SET LOCAL lock_timeout = '1s'; SELECT pg_advisory_xact_lock(128039089300331)";

/// Finds the table of locks, or makes it if there has never been one.
pub fn find_or_make(wire: &mut Wire, settings: &Settings) -> Result<(TableName, Catalog), Failure> {
    let catalog = Catalog::read_primary(wire, &settings.table)?;
    match placement::locate(settings, &catalog)? {
        Place::Found(table) => Ok((table, catalog)),
        Place::Lost(table) => Err(placement::lost(&table)),
        // A schema that the URL names and the database lacks is more likely a slip than a wish.
        Place::New(table) => lock_table(wire, settings, &catalog, &table, table.is_in_own_schema()),
    }
}

/// `tslock init`: makes whatever is missing, even if it was lost.
pub fn everything(wire: &mut Wire, settings: &Settings) -> Result<Vec<String>, Failure> {
    let catalog = Catalog::read_primary(wire, &settings.table)?;
    let (had_locks, (locks, catalog)) = match placement::locate(settings, &catalog)? {
        Place::Found(table) => (true, (table, catalog)),
        Place::Lost(table) | Place::New(table) => {
            (false, lock_table(wire, settings, &catalog, &table, true)?)
        }
    };
    let records = locks.for_records();
    let had_records = catalog.table(&records).is_some();
    if !had_records {
        record_table(wire, &locks, &catalog)??;
    }
    markers(wire, &locks, &catalog)?;
    let line =
        |(table, had)| format!("{} the table {table}", if had { "found" } else { "created" });
    Ok([(locks, had_locks), (records, had_records)].map(line).into())
}

fn lock_table(
    wire: &mut Wire,
    settings: &Settings,
    catalog: &Catalog,
    table: &TableName,
    may_make_schema: bool,
) -> Result<(TableName, Catalog), Failure> {
    // With IF NOT EXISTS, it would still take the right to create one.
    let exists = "SELECT FROM pg_namespace WHERE nspname = $1";
    let makes_schema = may_make_schema
        && wire.query(exists, &[table.schema.as_deref().unwrap_or_default()])??.is_empty();
    let mut definition = Vec::from_iter(ddl::schema(table).filter(|_| makes_schema));
    definition.extend(ddl::table(table, lock_sql::COLUMNS));
    definition.extend(ddl::reserve(settings, table));
    let is_new = !catalog.homes(table).any(|home| home == *table);
    let guard = ddl::refuse_twin(table, Rivals::of(settings, catalog, table)).filter(|_| is_new);
    let made = run_alone(wire, guard.iter().chain(&definition))?;

    // Another client may have been first, and have made it elsewhere.
    let catalog = Catalog::read(wire, &settings.table)?;
    match (placement::locate(settings, &catalog)?, made) {
        (Place::Found(table), _) => Ok((table, catalog)),
        (_, Err(error)) if error.forbids_creating() => {
            let why = error.saying(&format!("has no table {table}, nor made one")).message;
            Err(Failure::new(format!("{why}; create it with: {}", definition.join("; ")))
                .kind(FailureKind::Denied)
                .hint(format!("then run: {}", ddl::grant(lock_sql::RIGHTS, table, &catalog.user))))
        }
        (_, Err(error)) => Err(error.into()),
        (_, Ok(_)) => Err(Failure::new(format!("does not show the table {table} that it made"))),
    }
}

/// The inner failure leaves the connection fit for use.
pub fn record_table(
    wire: &mut Wire,
    locks: &TableName,
    catalog: &Catalog,
) -> Result<Result<(), Failure>, Failure> {
    let (table, locks) = (&locks.for_records(), catalog.table(locks));
    let mut definition = Vec::from(ddl::table(table, record_sql::COLUMNS));
    // That is how Supabase's users keep a table out of its public API.
    if locks.is_some_and(|locks| locks.has_row_security) {
        definition.push(format!("ALTER TABLE {table} ENABLE ROW LEVEL SECURITY"));
    }
    if !locks.is_some_and(|locks| locks.may_create_beside) {
        let grant = ddl::grant(record_sql::RIGHTS, table, &catalog.user);
        return Ok(Err(Failure::new(format!("has no table {table}, and this user can't make it"))
            .kind(FailureKind::Denied)
            .hint(format!("have its administrator run: {}; {grant}", definition.join("; ")))));
    }
    Ok(match run_alone(wire, &definition)? {
        Err(error) if !error.is_duplicate() => Err(error.into()),
        _ => Ok(()),
    })
}

/// Gives a marker to each table that someone else made. A user who can't make one couldn't replace
/// a lost table either, so a refusal is no error.
pub fn markers(wire: &mut Wire, locks: &TableName, catalog: &Catalog) -> Result<(), Failure> {
    let needs_one = |name: &TableName| {
        catalog.table(name).is_some_and(|table| table.may_create_beside) && !catalog.is_marked(name)
    };
    let tables = [locks.clone(), locks.for_records()].into_iter().filter(needs_one);
    let statements: Vec<_> = tables.map(|table| ddl::marker(&table)).collect();
    if !statements.is_empty() && !catalog.is_read_only {
        drop(run_alone(wire, &statements)?);
    }
    Ok(())
}

/// One message is one transaction. It has no BEGIN, which PgBouncer's statement mode refuses.
fn run_alone<'a>(
    wire: &mut Wire,
    statements: impl IntoIterator<Item = &'a String>,
) -> Result<Rows, Failure> {
    wire.script(&statements.into_iter().fold(TAKE_TURNS.to_owned(), |all, it| all + "; " + it))
}
