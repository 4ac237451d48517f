//! The table of locks: its name, its creation, and how one that exists keeps time.

use std::fmt;
use std::time::Duration;

use tokio_postgres::error::SqlState;
use tokio_postgres::types::Type;
use tokio_postgres::{Client, Error, Row};

use super::link::Link;
use super::refusal;
use crate::Result;
use crate::store::api::Failure;
use crate::store::url::invalid;

/// PostgreSQL would cut a longer one short without a word.
const LONGEST_IDENTIFIER: usize = 63;

/// How long the server lets a statement wait behind another transaction. A backend that waits does
/// not notice its client leave, so with no limit, retries would use up the server's connections.
pub const LOCK_TIMEOUT: &str = "250ms";

const TIME_COLUMNS: &str = "\
SELECT atttypid = 'timestamptz'::regtype, atttypmod, pg_backend_pid() FROM pg_attribute
WHERE attrelid = to_regclass($1) AND attname IN ('lock_until', 'locked_at')
  AND atttypid IN ('timestamp'::regtype, 'timestamptz'::regtype)
ORDER BY attname = 'locked_at'";

/// A name that is quoted for SQL.
pub struct Table(String);

/// What a new connection finds.
pub struct Survey {
    pub lock_until: TimeColumn,
    pub locked_at: TimeColumn,
    pub backend_pid: i32,
}

/// ShedLock's users make their own tables, with every type of timestamp.
pub struct TimeColumn {
    pub has_zone: bool,
    /// What is stored is rounded to the nearest multiple of this.
    pub step: Duration,
}

impl Table {
    /// Reads `table` or `schema.table`. Either part may be in double quotes already.
    pub fn parse(text: &str) -> Result<Self> {
        let refuse = |why| invalid(format!("table is {text:?}, but {why}"));
        let quote = |part: &str| {
            let part = part.trim();
            let inner = part.strip_prefix('"').and_then(|part| part.strip_suffix('"'));
            let name = inner.map_or_else(|| part.to_owned(), |inner| inner.replace("\"\"", "\""));
            if name.is_empty() || name.len() > LONGEST_IDENTIFIER || name.contains(char::is_control)
            {
                return Err(refuse("each part must be 1 to 63 bytes, with no control characters"));
            }
            Ok(format!("\"{}\"", name.replace('"', "\"\"")))
        };
        match text.split('.').map(quote).collect::<Result<Vec<_>>>()? {
            parts if parts.len() > 2 => Err(refuse("must be TABLE or SCHEMA.TABLE")),
            parts => Ok(Self(parts.join("."))),
        }
    }

    /// Looks the table over, and creates it first if it is missing.
    pub fn prepare(&self, link: &mut Link, client: &Client) -> Result<Survey, Failure> {
        let mut columns = link.wait(self.time_columns(client))?;
        if columns.as_ref().is_err_and(|error| error.code() == Some(&SqlState::UNDEFINED_TABLE)) {
            self.create(link, client)?;
            columns = link.wait(self.time_columns(client))?;
        }
        let survey = match &columns.map_err(|error| refusal::of(&error))?[..] {
            [lock_until, locked_at] => Survey::read(lock_until, locked_at).ok(),
            _ => None,
        };
        survey.ok_or_else(|| {
            Failure::new(format!("has a table {self} that is not for locks")).hint(refusal::SHAPE)
        })
    }

    async fn time_columns(&self, client: &Client) -> Result<Vec<Row>, Error> {
        // A statement waits for its table before it can set a timeout, so a locked table must
        // hold up new connections here.
        client.batch_execute(&briefly(&format!("SELECT FROM {self} LIMIT 0"))).await?;
        client.query_typed(TIME_COLUMNS, &[(&self.0, Type::TEXT)]).await
    }

    fn create(&self, link: &mut Link, client: &Client) -> Result<(), Failure> {
        self.check_letter_case(link, client)?;
        let ddl = format!(
            "CREATE TABLE IF NOT EXISTS {self} (name varchar(64) PRIMARY KEY, \
             lock_until timestamp NOT NULL, locked_at timestamp NOT NULL, \
             locked_by varchar(255) NOT NULL)"
        );
        let Err(error) = link.wait(client.batch_execute(&briefly(&ddl)))? else { return Ok(()) };
        match error.code() {
            // `IF NOT EXISTS` does not see a table that another replica is still creating.
            Some(
                &SqlState::UNIQUE_VIOLATION
                | &SqlState::DUPLICATE_TABLE
                | &SqlState::DUPLICATE_OBJECT,
            ) => Ok(()),
            Some(&SqlState::INSUFFICIENT_PRIVILEGE | &SqlState::INVALID_SCHEMA_NAME) => {
                let why = refusal::saying(&format!("has no table {self}, nor made one"), &error);
                Err(Failure::new(format!("{}; create it with: {ddl}", why.message))
                    .hint("then grant this user SELECT, INSERT and UPDATE on it"))
            }
            _ => Err(refusal::of(&error)),
        }
    }

    /// ShedLock does not quote its table's name, so its `Locks` is `locks`. Locks in a second table
    /// would exclude none of its own.
    fn check_letter_case(&self, link: &mut Link, client: &Client) -> Result<(), Failure> {
        let folded = self.0.to_ascii_lowercase();
        if folded == self.0 {
            return Ok(());
        }
        let query = "SELECT WHERE to_regclass($1) IS NOT NULL";
        let found = link.wait(client.query_typed(query, &[(&folded, Type::TEXT)]))?;
        if found.is_ok_and(|rows| !rows.is_empty()) {
            return Err(Failure::new(format!("has no table {self}, but has {folded}"))
                .hint("letter case counts in ?table="));
        }
        Ok(())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl Survey {
    fn read(lock_until: &Row, locked_at: &Row) -> Result<Self, Error> {
        let column = |row: &Row| {
            // Unless the type says, there are six digits after the second.
            let digits = u32::try_from(row.try_get::<_, i32>(1)?).map_or(6, |digits| digits.min(6));
            let step = Duration::from_secs(1) / 10_u32.pow(digits);
            Ok::<_, Error>(TimeColumn { has_zone: row.try_get(0)?, step })
        };
        let backend_pid = lock_until.try_get(2)?;
        Ok(Self { lock_until: column(lock_until)?, locked_at: column(locked_at)?, backend_pid })
    }
}

fn briefly(statement: &str) -> String {
    format!("SET LOCAL lock_timeout = '{LOCK_TIMEOUT}'; {statement}")
}
