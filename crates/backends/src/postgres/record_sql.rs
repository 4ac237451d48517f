//! One statement for each operation on the table of side records.

use std::sync::Arc;
use std::time::Duration;

use tslock_store::api::{Key, LARGEST_SIDE_RECORD, Op};

use super::statement::{PAGE, Sql, Statement, after, micros, rows_named};
use super::table_name::TableName;

/// In byte order, a namespace's rows are next to each other in the index.
pub const COLUMNS: &str =
    "name text COLLATE \"C\" PRIMARY KEY, value text NOT NULL, expires_at timestamptz";
pub const RIGHTS: &str = "SELECT, INSERT, UPDATE, DELETE";

/// A record that is wanted for longer than this is kept for ever.
const LONGEST_TTL: Duration = Duration::from_secs(1000 * 365 * 86_400);
const IS_LIVE: &str = "(expires_at IS NULL OR expires_at > clock_timestamp())";

pub struct RecordSql {
    pub read: Arc<Sql>,
    insert: Arc<Sql>,
    update: Arc<Sql>,
    delete: Arc<Sql>,
    confirm_missing: Arc<Sql>,
    clear: Arc<Sql>,
    list: Arc<Sql>,
    prune: Arc<Sql>,
}

pub fn row_name(namespace: &str, name: &str) -> String {
    format!("{namespace}:{name}")
}

impl RecordSql {
    pub fn new(table: &TableName) -> Self {
        let end = after("clock_timestamp()").replace("$2", "nullif($2, '')");
        let read = format!(
            "SELECT place, CASE WHEN octet_length(value) <= {LARGEST_SIDE_RECORD} THEN value END \
             FROM {} WHERE {IS_LIVE}",
            rows_named(table)
        );
        let insert = format!(
            "INSERT INTO {table} AS old (name, expires_at, value) VALUES ($1, {end}, $3) \
             ON CONFLICT (name) DO UPDATE SET expires_at = excluded.expires_at, value = $3 \
             WHERE old.expires_at <= clock_timestamp() RETURNING true"
        );
        let update = format!(
            "UPDATE {table} SET expires_at = {end}, value = $3 \
             WHERE name = $1 AND value = $4 AND {IS_LIVE} RETURNING true"
        );
        let delete = format!("DELETE FROM {table} WHERE name = $1 AND {IS_LIVE}");
        let confirm_missing = format!(
            "SELECT true WHERE NOT EXISTS (SELECT FROM {table} WHERE name = $1 AND {IS_LIVE})"
        );
        // `$1` is the namespace, and `;` comes just after `:`.
        let named = format!("FROM {table} WHERE name > $1 || ':' AND name < $1 || ';'");
        let list = format!(
            "SELECT substr(name, length($1) + 2), name {named} AND name >= $2 AND name > $3 \
             AND left(name, length($2)) = $2 AND {IS_LIVE} ORDER BY name LIMIT {PAGE}"
        );
        let prune = format!(
            "DELETE FROM {table} WHERE name = ANY (ARRAY(SELECT name {named} \
               AND NOT {IS_LIVE} LIMIT {PAGE} FOR UPDATE SKIP LOCKED)) RETURNING true"
        );
        Self {
            read: Sql::new("read_records", read),
            insert: Sql::new("insert_record", insert),
            update: Sql::new("update_record", update),
            delete: Sql::new("delete_record", format!("{delete} AND value = $2 RETURNING true")),
            confirm_missing: Sql::new("confirm_missing", confirm_missing),
            clear: Sql::new("clear_record", format!("{delete} RETURNING true")),
            list: Sql::new("list_records", list),
            prune: Sql::new("prune_records", prune),
        }
    }

    /// For any but `Read`, of which many share a statement.
    pub fn statement(&self, key: &Key, op: &Op) -> Option<Statement> {
        let name = key.text.clone();
        Some(match op {
            Op::Replace { expected, value, ttl } => {
                let ttl = ttl.filter(|&ttl| ttl < LONGEST_TTL);
                let ttl = ttl.map(|ttl| micros(ttl).to_string()).unwrap_or_default();
                match (expected.as_deref(), value.as_deref()) {
                    (None, Some(new)) => self.insert.with([name, ttl, new.into()]),
                    (Some(old), Some(new)) => self.update.with([name, ttl, new.into(), old.into()]),
                    (Some(old), None) => self.delete.with([name, old.into()]),
                    (None, None) => self.confirm_missing.with([name]),
                }
            }
            Op::Clear => self.clear.with([name]),
            Op::List { namespace, prefix, cursor } => {
                let cursor = cursor.clone().unwrap_or_default();
                self.list.with([namespace.clone(), row_name(namespace, prefix), cursor])
            }
            Op::Prune { namespace, .. } => self.prune.with([namespace.clone()]),
            _ => return None,
        })
    }
}
