//! Asks the catalog which tables there are, and what this user may do with them. Trying them
//! instead would put an error in the server's log each time.

use std::collections::BTreeSet;
use std::time::Duration;

use tslock_store::api::Failure;

use super::errors::standby;
use super::table_name::{OWN_SCHEMA, TableName};
use super::wire::{Row, Wire};

/// One row for each table or marker of these names in any schema, or a row of nulls. Those that a
/// URL can mean come first, since a database with a schema for each tenant may have thousands.
const QUERY: &str = "\
SELECT pg_backend_pid(), current_user, current_schema(), pg_is_in_recovery(),
  current_setting('transaction_read_only')::bool, has_schema_privilege(current_schema(), 'CREATE'),
  coalesce((SELECT has_schema_privilege(oid, 'CREATE') FROM pg_namespace WHERE nspname = $6::name),
    has_database_privilege(current_database(), 'CREATE')),
  nspname, name, array_position(current_schemas(false), nspname) AS place, class.oid IS NULL,
  has_schema_privilege(namespace, 'USAGE') AND has_table_privilege(class.oid, 'SELECT')
    AND (NOT row_security_active(class.oid) OR EXISTS (
      SELECT FROM pg_policy, unnest(polroles) AS role WHERE polrelid = class.oid
        AND polcmd IN ('r', '*') AND (role = 0 OR pg_has_role(nullif(role, 0), 'USAGE')))),
  has_table_privilege(class.oid, 'INSERT') AND has_table_privilege(class.oid, 'UPDATE')
    AND has_table_privilege(class.oid, 'DELETE'),
  has_schema_privilege(namespace, 'CREATE'), relrowsecurity,
  relkind = 'r' AND has_function_privilege(to_regproc('pg_control_checkpoint')::oid, 'EXECUTE'),
  (SELECT string_agg((atttypid = 'timestamptz'::regtype) || ' ' || atttypmod, ' '
                     ORDER BY attname = 'locked_at')
   FROM pg_attribute WHERE attrelid = class.oid AND attname IN ('lock_until', 'locked_at')
     AND atttypid IN ('timestamp'::regtype, 'timestamptz'::regtype))
FROM (SELECT) AS always LEFT JOIN ((
    SELECT oid, relname AS name, relnamespace AS namespace, relrowsecurity, relkind FROM pg_class
    WHERE relname IN ($1::name, lower($1)::name, $3::name)
      AND relkind IN ('r', 'p', 'v', 'f') AND relpersistence <> 't'
    UNION ALL SELECT NULL, collname, collnamespace, NULL, NULL FROM pg_collation
    WHERE collname IN ($4::name, $5::name)
  ) AS class JOIN pg_namespace ON pg_namespace.oid = namespace
) ON true
ORDER BY place, nspname NOT IN ($2::name, $6::name), name <> $1::name LIMIT 200";

pub struct Catalog {
    pub has_pooler: bool,
    pub user: String,
    /// Where a table with no schema in its name would be created.
    pub default_schema: Option<String>,
    pub is_standby: bool,
    pub is_read_only: bool,
    pub may_create_in_default_schema: bool,
    pub may_create_in_own_schema: bool,
    /// Those that have something of ours, in order.
    search_path: Vec<String>,
    tables: Vec<Table>,
    markers: Vec<TableName>,
}

pub struct Table {
    /// With its schema.
    pub name: TableName,
    /// Row security with no policy for this user would show an empty table, which is no reading.
    pub may_read: bool,
    pub may_write: bool,
    pub may_create_beside: bool,
    pub has_row_security: bool,
    /// Whether this user can tell which rows were written since the last checkpoint.
    pub has_datable_rows: bool,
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
        let (schema, records) = (locks.schema.as_deref().unwrap_or_default(), locks.for_records());
        let markers = [locks.marker().name, records.marker().name];
        let values = [&locks.name, schema, &records.name, &markers[0], &markers[1], OWN_SCHEMA];
        let rows = wire.query(QUERY, &values)??;
        let first = rows.first().ok_or_else(|| Failure::new("did not show its catalog"))?;
        let on_path = rows.iter().filter(|row| row.text(9).is_some());
        Ok(Self {
            has_pooler: first.number(0) != Some(wire.announced_pid),
            user: first.text(1).unwrap_or_default().to_owned(),
            default_schema: first.text(2).map(str::to_owned),
            is_standby: first.is_true(3),
            is_read_only: first.is_true(4),
            may_create_in_default_schema: first.is_true(5),
            may_create_in_own_schema: first.is_true(6),
            search_path: on_path.filter_map(|row| name(row)?.schema).collect(),
            tables: rows.iter().filter(|row| !row.is_true(10)).filter_map(Table::new).collect(),
            markers: rows.iter().filter(|row| row.is_true(10)).filter_map(name).collect(),
        })
    }

    /// A standby may lag, so even what it lacks means nothing.
    pub fn read_primary(wire: &mut Wire, locks: &TableName) -> Result<Self, Failure> {
        Some(Self::read(wire, locks)?).filter(|it| !it.is_standby).ok_or_else(standby)
    }

    /// `name` has a schema.
    pub fn table(&self, name: &TableName) -> Option<&Table> {
        self.tables.iter().find(|table| table.name == *name)
    }

    pub fn is_marked(&self, name: &TableName) -> bool {
        self.markers.contains(&name.marker())
    }

    /// The tables of locks of this name, in any schema.
    pub fn twins(&self, locks: &TableName) -> impl Iterator<Item = TableName> {
        self.tables.iter().map(|table| table.name.clone()).filter(|it| it.name == locks.name)
    }

    /// The same, and then those that are gone but have left a marker or their side records.
    pub fn homes(&self, locks: &TableName) -> impl Iterator<Item = TableName> {
        let remains = [locks.marker().name, locks.for_records().name];
        let all = self.markers.iter().chain(self.tables.iter().map(|table| &table.name));
        let schemas = all.filter(|it| remains.contains(&it.name)).flat_map(|it| &it.schema);
        let lost = schemas.map(|it| locks.in_schema(it)).filter(|it| self.table(it).is_none());
        self.twins(locks).chain(BTreeSet::from_iter(lost))
    }

    /// The one of `homes` that the search path leads to.
    pub fn on_search_path(&self, locks: &TableName) -> Option<TableName> {
        let is_on_path = |it: &TableName| it.schema.iter().all(|it| self.search_path.contains(it));
        self.homes(locks).find(is_on_path)
    }

    /// After a refusal, so that the catalog is read again before the next try.
    pub fn doubt_rights(&mut self) {
        self.tables.iter_mut().for_each(|table| (table.may_read, table.may_write) = (false, false));
    }
}

fn name(row: &Row) -> Option<TableName> {
    Some(TableName { schema: Some(row.text(7)?.to_owned()), name: row.text(8)?.to_owned() })
}

impl Table {
    fn new(row: &Row) -> Option<Self> {
        let words: Vec<_> = row.text(16).unwrap_or_default().split(' ').collect();
        Some(Self {
            name: name(row)?,
            may_read: row.is_true(11),
            may_write: row.is_true(11) && row.is_true(12),
            may_create_beside: row.is_true(13),
            has_row_security: row.is_true(14),
            has_datable_rows: row.is_true(15),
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
