//! Learns how the columns of the table of locks treat what is stored in them.

use std::time::Duration;

use tslock_store::api::Failure;

use super::schema::LOCK_COLUMNS;
use super::session::Server;
use super::wire::{ResultSet, Row, cell};

pub const LONGEST_NAME: usize = 64;

pub struct LockTable {
    /// Quoted, ready for SQL.
    pub name: String,
    /// The precision of `lock_until`.
    pub step: Duration,
    /// Whether `lock_until` is a TIMESTAMP, which each session reads in its own zone.
    pub follows_zone: bool,
    pub fits_in_name: fn(char) -> bool,
    pub fits_in_holder: fn(char) -> bool,
    /// Whether other nodes write it too.
    pub is_multi_primary: bool,
    /// Whether a session's lock on a row keeps every writer out.
    pub has_row_locks: bool,
}

impl LockTable {
    pub fn describe(name: &str) -> String {
        format!("SHOW FULL COLUMNS FROM {name}; SHOW INDEX FROM {name}")
    }

    /// Takes the results of `describe`.
    pub fn new(
        name: String,
        results: &[ResultSet],
        engine: Option<&str>,
        server: Server,
    ) -> Result<Self, Failure> {
        let rows = |statement: usize| results.get(statement).map_or(&[][..], |it| &it.rows);
        let unfit = |why: &str| {
            Failure::new(format!("has a table {name} that can't keep locks: {why}"))
                .hint(format!("its columns should be: {LOCK_COLUMNS}"))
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
        let is_innodb = engine == Some("InnoDB");
        if server.is_multi_primary && !is_innodb {
            return Err(unfit("a cluster keeps only InnoDB in step")
                .hint("run ALTER TABLE with ENGINE=InnoDB"));
        }
        Ok(Self {
            is_multi_primary: server.is_multi_primary,
            has_row_locks: is_innodb && !server.is_multi_primary,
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
