//! The names of the two tables.

use std::fmt;

use postgres_protocol::escape::escape_identifier;
use tslock_rules::Result;
use tslock_rules::names::quoted;
use tslock_store::api::shorten;
use tslock_store::url::invalid;

/// PostgreSQL would cut a longer one short without a word.
const LONGEST_IDENTIFIER: usize = 63;

pub const OWN_SCHEMA: &str = "tslock";

/// It is displayed quoted, ready for SQL.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct TableName {
    pub schema: Option<String>,
    pub name: String,
}

impl TableName {
    /// `table` is `TABLE` or `SCHEMA.TABLE`. Any part may be in double quotes already.
    pub fn parse(table: Option<&str>, schema: Option<&str>) -> Result<Self> {
        let text = table.unwrap_or("shedlock");
        let (schema, name) = match text.split_once('.') {
            Some((_, name)) if name.contains('.') => {
                return Err(invalid(format!(
                    "table is {}, but must be TABLE or SCHEMA.TABLE",
                    quoted(text)
                )));
            }
            Some((schema, name)) => (Some(identifier("table", schema)?), name),
            None => (schema.map(|schema| identifier("schema", schema)).transpose()?, text),
        };
        Ok(Self { schema, name: identifier("table", name)? })
    }

    pub fn in_schema(&self, schema: &str) -> Self {
        Self { schema: Some(schema.to_owned()), name: self.name.clone() }
    }

    /// The table of side records that goes with this table of locks.
    pub fn for_records(&self) -> Self {
        self.beside(format!("{}_tslock", self.name))
    }

    /// The name of what shows that this table was made.
    pub fn marker(&self) -> Self {
        self.beside(format!("tslock_expects_{}", self.name))
    }

    pub fn is_in_own_schema(&self) -> bool {
        self.schema.as_deref() == Some(OWN_SCHEMA)
    }

    /// The first few, for a message.
    pub fn list(tables: impl Iterator<Item = Self>) -> Option<String> {
        let names: Vec<_> = tables.take(5).map(|table| table.to_string()).collect();
        (!names.is_empty()).then(|| names.join(", "))
    }

    fn beside(&self, name: String) -> Self {
        Self {
            schema: self.schema.clone(),
            name: shorten(name, LONGEST_IDENTIFIER, char::len_utf8),
        }
    }
}

impl fmt::Display for TableName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.schema.iter().try_for_each(|schema| write!(f, "{}.", escape_identifier(schema)))?;
        f.write_str(&escape_identifier(&self.name))
    }
}

fn identifier(parameter: &str, text: &str) -> Result<String> {
    let text = text.trim();
    let inner = text.strip_prefix('"').and_then(|text| text.strip_suffix('"'));
    let name = inner.map_or_else(|| text.to_owned(), |inner| inner.replace("\"\"", "\""));
    if name.is_empty() || name.len() > LONGEST_IDENTIFIER || name.contains(char::is_control) {
        let rule = "a name must be 1 to 63 bytes, with no control characters";
        return Err(invalid(format!("{parameter} is {}, but {rule}", quoted(text))));
    }
    Ok(name)
}
