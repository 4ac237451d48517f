//! Finds or creates the table of locks, and learns how its columns treat what is stored in them.

use std::time::Duration;

use tslock_store::api::{Failure, FailureKind};

use super::errors::NO_SUCH_TABLE;
use super::settings::Settings;
use super::wire::{Row, Wire, cell};

pub const LONGEST_NAME: usize = 64;
const COLUMNS: &str = "name VARCHAR(64) NOT NULL PRIMARY KEY, lock_until DATETIME(3) NOT NULL, \
    locked_at DATETIME(3) NOT NULL, locked_by VARCHAR(255) NOT NULL";

pub struct LockTable {
    /// Quoted, ready for SQL.
    pub name: String,
    /// The precision of `lock_until`.
    pub step: Duration,
    /// Whether `lock_until` is a TIMESTAMP, which each session reads in its own zone.
    pub follows_zone: bool,
    pub fits_in_name: fn(char) -> bool,
    pub fits_in_holder: fn(char) -> bool,
}

impl LockTable {
    pub fn open(wire: &mut Wire, settings: &Settings) -> Result<Self, Failure> {
        let name = settings.lock_table();
        let describe = format!("SHOW FULL COLUMNS FROM {name}; SHOW INDEX FROM {name}");
        let results = match wire.query(&describe)? {
            Err(error) if error.code == NO_SUCH_TABLE || error.lacks_privilege() => {
                create(wire, settings)?;
                wire.query(&describe)??
            }
            results => results?,
        };
        let rows = |statement: usize| results.get(statement).map_or(&[][..], |it| &it.rows);
        let unfit = |why: &str| {
            Failure::new(format!("has a table {name} that can't keep locks: {why}"))
                .hint(format!("its columns should be: {COLUMNS}"))
        };
        // Gives the type, the number in its brackets, and the collation.
        let column = |wanted: &str| {
            let found = rows(0).iter().find(|row| cell(row, 0).eq_ignore_ascii_case(wanted));
            let row = found.ok_or_else(|| unfit(&format!("it has no column {wanted}")))?;
            let mut parts = cell(row, 1).split(['(', ')', ' ']);
            let (kind, size) = (parts.next(), parts.next().and_then(|it| it.parse().ok()));
            Ok::<(_, usize, _), Failure>((
                kind.unwrap_or_default(),
                size.unwrap_or(0),
                cell(row, 2),
            ))
        };
        let (key, until, holder) = (column("name")?, column("lock_until")?, column("locked_by")?);
        column("locked_at")?;
        // CHAR would drop a name's trailing spaces.
        if !key.0.starts_with("var") || key.1 < LONGEST_NAME {
            return Err(unfit("name is no VARCHAR of 64 or more"));
        }
        if !has_unique_name(rows(1)) {
            return Err(unfit("name is not its primary key"));
        }
        if !["datetime", "timestamp"].contains(&until.0) {
            return Err(unfit("lock_until is neither a DATETIME nor a TIMESTAMP"));
        }
        Ok(Self {
            step: Duration::from_secs(1) / 10u32.pow(until.1.min(6) as u32),
            follows_zone: until.0 == "timestamp",
            fits_in_name: repertoire(key.2),
            fits_in_holder: repertoire(holder.2),
            name,
        })
    }
}

/// `SHOW INDEX` has a row for each column of each index.
fn has_unique_name(parts: &[Row]) -> bool {
    let (non_unique, index, column, prefix_length) = (1, 2, 4, 7);
    parts.iter().any(|part| {
        cell(part, non_unique) == "0"
            && cell(part, column).eq_ignore_ascii_case("name")
            && cell(part, prefix_length).is_empty()
            && parts.iter().filter(|other| cell(other, index) == cell(part, index)).count() == 1
    })
}

/// The characters that a column is sure to keep. A binary one has no collation.
fn repertoire(collation: &str) -> fn(char) -> bool {
    match collation.split('_').next() {
        Some("utf8mb4" | "") => |_| true,
        Some("utf8mb3" | "utf8") => |c| c <= '\u{ffff}',
        Some("latin1") => |c| c <= '\u{ff}',
        _ => |c| c.is_ascii(),
    }
}

fn create(wire: &mut Wire, settings: &Settings) -> Result<(), Failure> {
    let table = settings.lock_table();
    // Locks in a second table would exclude none of those in the first.
    let tables = wire.rows("SHOW TABLES")??;
    let is_twin = |name: &&str| name.eq_ignore_ascii_case(&settings.table);
    let twins = Vec::from_iter(tables.iter().map(|row| cell(row, 0)).filter(is_twin));
    if let Some(twin) = twins.first().filter(|_| !twins.contains(&&*settings.table)) {
        return Err(Failure::new(format!("has no table {table}, but has {twin}"))
            .hint("letter case counts in ?table="));
    }
    // Each server's name for the collation in which trailing spaces count too.
    let is_mariadb = wire.rows("SELECT VERSION()")??.iter().any(|it| cell(it, 0).contains("Maria"));
    let collation = if is_mariadb { "utf8mb4_nopad_bin" } else { "utf8mb4_0900_bin" };
    let definition =
        format!("CREATE TABLE IF NOT EXISTS {table} ({COLUMNS}) ENGINE=InnoDB COLLATE={collation}");
    match wire.query(&definition)? {
        Err(error) if error.lacks_privilege() => {
            Err(Failure::new(format!("has no table {table} that this user may use or create"))
                .kind(FailureKind::Denied)
                .hint(format!(
                    "have its administrator run: {definition}; \
                     GRANT SELECT, INSERT, UPDATE ON {table} TO the user"
                )))
        }
        created => Ok(created.map(drop)?),
    }
}
