//! A statement with its values, and the pieces of SQL that both tables use.

use std::sync::Arc;
use std::time::Duration;

use tslock_store::api::Key;

/// How many rows one statement lists or prunes.
pub const PAGE: usize = 1000;

/// What is prepared once on a direct connection.
pub struct Sql {
    pub name: &'static str,
    pub text: String,
}

pub struct Statement {
    pub sql: Arc<Sql>,
    pub values: Vec<String>,
}

impl Sql {
    pub fn new(name: &'static str, text: String) -> Arc<Self> {
        Arc::new(Self { name, text })
    }

    pub fn with(self: &Arc<Self>, values: impl Into<Vec<String>>) -> Statement {
        Statement { sql: self.clone(), values: values.into() }
    }
}

/// The time `$2` microseconds after `now`.
pub fn after(now: &str) -> String {
    format!("{now} + $2::int8 * interval '1 microsecond'")
}

pub fn micros(duration: Duration) -> i64 {
    duration.as_nanos().div_ceil(1000).try_into().unwrap_or(i64::MAX)
}

/// The rows whose names are in the array `$1`, each with its `place` there, counted from 1.
///
/// The subquery's limit makes it a look-up by index for each, however small the table seemed when
/// the statement was planned.
pub fn rows_named(table: &impl std::fmt::Display) -> String {
    format!(
        "unnest($1::text[]) WITH ORDINALITY AS wanted (key, place), \
         LATERAL (SELECT * FROM {table} WHERE name = wanted.key LIMIT 1) AS found"
    )
}

pub fn array<'a>(keys: impl Iterator<Item = &'a Key>) -> String {
    let quote = |key: &Key| format!("\"{}\"", key.text.replace('\\', "\\\\").replace('"', "\\\""));
    format!("{{{}}}", keys.map(quote).collect::<Vec<_>>().join(","))
}
