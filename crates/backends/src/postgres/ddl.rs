//! The statements that create the tables, and that grant their use.

use postgres_protocol::escape::{escape_identifier, escape_literal};

use super::placement::Rivals;
use super::settings::Settings;
use super::table_name::{OWN_SCHEMA, TableName};
use super::{lock_sql, record_sql};

/// What `tslock init --print` shows.
pub fn script(settings: &Settings) -> String {
    let wanted = &settings.table;
    let (locks, rivals) = match (&wanted.schema, settings.first_of_search_path()) {
        _ if settings.has_prismas_schema => (wanted.in_schema(OWN_SCHEMA), Rivals::All),
        (Some(_), _) => (wanted.clone(), Rivals::None),
        (None, Some(schema)) => (wanted.in_schema(schema), Rivals::None),
        (None, None) => (wanted.in_schema(OWN_SCHEMA), Rivals::All),
    };
    let (records, user) = (locks.for_records(), &settings.user);
    let mut statements = vec!["BEGIN".to_owned()];
    statements.extend(refuse_twin(&locks, rivals));
    statements.extend(schema(&locks));
    statements.extend(table(&locks, lock_sql::COLUMNS));
    statements.extend(table(&records, record_sql::COLUMNS));
    statements.extend(reserve(settings, &locks));
    statements.extend(usage(&locks, user));
    let rights = record_sql::RIGHTS;
    statements.push(format!("GRANT {rights} ON {locks}, {records} TO {}", escape_identifier(user)));
    statements.join(";\n") + ";\nCOMMIT;\n"
}

pub fn schema(table: &TableName) -> Option<String> {
    Some(format!("CREATE SCHEMA IF NOT EXISTS {}", escape_identifier(table.schema.as_ref()?)))
}

pub fn table(table: &TableName, columns: &str) -> [String; 2] {
    [format!("CREATE TABLE IF NOT EXISTS {table} ({columns})"), marker(table)]
}

/// It outlasts the table, and so shows that there was one. It is a collation because schema tools
/// leave those alone, and dumping one takes no rights.
pub fn marker(table: &TableName) -> String {
    format!("CREATE COLLATION IF NOT EXISTS {} FROM pg_catalog.\"C\"", table.marker())
}

/// If `table` is not where the URL says, takes the name there, so that an older release can't make
/// a second table. Schema tools leave a domain alone, and a user who can't make it can't make that.
pub fn reserve(settings: &Settings, table: &TableName) -> Option<String> {
    let name = &settings.table;
    let block = format!(
        "BEGIN CREATE DOMAIN {name} AS boolean; \
         COMMENT ON DOMAIN {name} IS 'tslock keeps this table in the schema {OWN_SCHEMA}'; \
         EXCEPTION WHEN duplicate_object OR insufficient_privilege OR invalid_schema_name \
         THEN NULL; END"
    );
    (settings.has_prismas_schema && table != name).then(|| format!("DO {}", escape_literal(&block)))
}

/// Fails as a duplicate if one of `rivals` has a table of this name.
pub fn refuse_twin(table: &TableName, rivals: Rivals) -> Option<String> {
    let schemas = match rivals {
        Rivals::All => format!("<> {}", escape_literal(table.schema.as_deref().unwrap_or(""))),
        Rivals::Own => format!("= '{OWN_SCHEMA}'"),
        Rivals::None => return None,
    };
    let block = format!(
        "BEGIN IF EXISTS (SELECT FROM pg_tables WHERE tablename = {} AND schemaname {schemas} \
         AND schemaname !~ '^pg_temp') THEN RAISE duplicate_table \
         USING MESSAGE = 'another schema has this table: name it in the URL, as ?table=SCHEMA.TABLE'; \
         END IF; END",
        escape_literal(&table.name)
    );
    Some(format!("DO {}", escape_literal(&block)))
}

pub fn grant(rights: &str, table: &TableName, user: &str) -> String {
    let usage = usage(table, user).map(|usage| usage + "; ").unwrap_or_default();
    format!("{usage}GRANT {rights} ON {table} TO {}", escape_identifier(user))
}

fn usage(table: &TableName, user: &str) -> Option<String> {
    let (schema, user) = (escape_identifier(table.schema.as_ref()?), escape_identifier(user));
    Some(format!("GRANT USAGE ON SCHEMA {schema} TO {user}"))
}
