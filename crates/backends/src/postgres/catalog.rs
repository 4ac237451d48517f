//! Asks the catalog which tables there are, and what this user may do with them. Trying them
//! instead would put an error in the server's log each time.

use std::time::Duration;

use tslock_store::api::Failure;

use super::table_name::TableName;
use super::wire::{Row, Wire};

/// One row for each table of these names in any schema, or a row of nulls.
const QUERY: &str = "\
SELECT pg_backend_pid(), current_user, current_schema(), nspname, relname,
  CASE $2 WHEN '' THEN pg_table_is_visible(class.oid) ELSE nspname = $2::name END,
  has_schema_privilege(relnamespace, 'USAGE') AND has_table_privilege(class.oid, 'SELECT')
    AND (NOT row_security_active(class.oid) OR EXISTS (
      SELECT FROM pg_policy, unnest(polroles) AS role WHERE polrelid = class.oid
        AND polcmd IN ('r', '*') AND (role = 0 OR pg_has_role(nullif(role, 0), 'USAGE')))),
  has_table_privilege(class.oid, 'INSERT') AND has_table_privilege(class.oid, 'UPDATE')
    AND has_table_privilege(class.oid, 'DELETE'),
  has_schema_privilege(relnamespace, 'CREATE'), relrowsecurity,
  (SELECT string_agg((atttypid = 'timestamptz'::regtype) || ' ' || atttypmod, ' '
                     ORDER BY attname = 'locked_at')
   FROM pg_attribute WHERE attrelid = class.oid AND attname IN ('lock_until', 'locked_at')
     AND atttypid IN ('timestamp'::regtype, 'timestamptz'::regtype))
FROM (SELECT) AS always LEFT JOIN (
  pg_class AS class JOIN pg_namespace ON pg_namespace.oid = relnamespace
) ON relname IN ($1::name, lower($1)::name, $3::name)
  AND relkind IN ('r', 'p', 'v', 'f') AND relpersistence <> 't'";

pub struct Catalog {
    pub has_pooler: bool,
    pub user: String,
    /// Where a table with no schema in its name would be created.
    pub default_schema: Option<String>,
    tables: Vec<Table>,
}

pub struct Table {
    /// With its schema.
    pub name: TableName,
    /// Whether the schema that was asked for, or else the `search_path`, leads to it.
    is_reached: bool,
    /// Row security with no policy for this user would show an empty table, which is no reading.
    pub may_read: bool,
    pub may_write: bool,
    pub may_create_beside: bool,
    pub has_row_security: bool,
    /// `lock_until` and `locked_at`.
    pub time_columns: Option<[TimeColumn; 2]>,
}

/// ShedLock's users make their own tables, with every type of timestamp.
#[derive(Clone, Copy)]
pub struct TimeColumn {
    pub has_zone: bool,
    /// What is stored is rounded to the nearest multiple of this.
    pub step: Duration,
}

impl Catalog {
    pub fn read(wire: &mut Wire, locks: &TableName) -> Result<Self, Failure> {
        let schema = locks.schema.as_deref().unwrap_or_default();
        let rows = wire.query(QUERY, &[&locks.name, schema, &locks.for_records().name])??;
        let first = rows.first().ok_or_else(|| Failure::new("did not show its catalog"))?;
        Ok(Self {
            has_pooler: first.number(0) != Some(wire.announced_pid),
            user: first.text(1).unwrap_or_default().to_owned(),
            default_schema: first.text(2).map(str::to_owned),
            tables: rows.iter().filter_map(Table::from_row).collect(),
        })
    }

    /// The table that this name leads to.
    pub fn find(&self, name: &str) -> Option<&Table> {
        self.tables.iter().find(|table| table.is_reached && table.name.name == name)
    }

    /// After a refusal, so that the catalog is read again before the next try.
    pub fn doubt_rights(&mut self) {
        self.tables.iter_mut().for_each(|table| (table.may_read, table.may_write) = (false, false));
    }

    /// Those of this name in other schemas, as a list for a message.
    pub fn twins(&self, name: &str) -> Option<String> {
        let twins = self.tables.iter().filter(|table| !table.is_reached && table.name.name == name);
        let names: Vec<_> = twins.take(5).map(|table| table.name.to_string()).collect();
        (!names.is_empty()).then(|| names.join(", "))
    }
}

impl Table {
    fn from_row(row: &Row) -> Option<Self> {
        let words: Vec<_> = row.text(10).unwrap_or_default().split(' ').collect();
        Some(Self {
            name: TableName {
                schema: Some(row.text(3)?.to_owned()),
                name: row.text(4)?.to_owned(),
            },
            is_reached: row.is_true(5),
            may_read: row.is_true(6),
            may_write: row.is_true(6) && row.is_true(7),
            may_create_beside: row.is_true(8),
            has_row_security: row.is_true(9),
            time_columns: match words.as_chunks().0 {
                [lock_until, locked_at] => Some([lock_until, locked_at].map(TimeColumn::new)),
                _ => None,
            },
        })
    }
}

impl TimeColumn {
    fn new([has_zone, digits]: &[&str; 2]) -> Self {
        // Unless the type says, there are six digits after the second.
        let digits = digits.parse().map_or(6, |digits: u32| digits.min(6));
        Self { has_zone: *has_zone == "true", step: Duration::from_secs(1) / 10_u32.pow(digits) }
    }
}
