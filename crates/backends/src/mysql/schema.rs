//! Creates each table once, and never again unless `tslock init` asks.
//!
//! An empty table in place of a dropped one would free every lock and repeat every job. So each
//! table gets a marker, of a kind that schema tools leave alone. On MariaDB that is a sequence, for
//! which the right to create tables is enough. On MySQL it is an empty procedure.

use tslock_store::api::{Failure, FailureKind, shorten};

use super::errors::{ALREADY_EXISTS, UNKNOWN_COLLATION};
use super::session::Server;
use super::settings::Settings;
use super::sql::{identifier, text};
use super::wire::{Queried, ResultSet, Wire, cell};

pub const LOCK_COLUMNS: &str = "name VARCHAR(64) NOT NULL PRIMARY KEY, \
    lock_until DATETIME(3) NOT NULL, locked_at DATETIME(3) NOT NULL, \
    locked_by VARCHAR(255) NOT NULL";
const RECORD_COLUMNS: &str = "name VARBINARY(3000) NOT NULL PRIMARY KEY, \
    value MEDIUMBLOB NOT NULL, expires_at DATETIME(3) NULL";
/// Every server has it, but it ignores trailing spaces.
const USUAL_COLLATION: &str = "utf8mb4_bin";
const LONGEST_IDENTIFIER: usize = 64;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Table {
    Locks,
    Records,
}

impl Table {
    pub const ALL: [Self; 2] = [Self::Locks, Self::Records];

    pub fn name(self, settings: &Settings) -> String {
        match self {
            Self::Locks => settings.table.clone(),
            Self::Records => settings.record_table(),
        }
    }

    /// With its database, ready for SQL.
    pub fn quoted(self, settings: &Settings) -> String {
        format!("{}.{}", identifier(&settings.database), identifier(&self.name(settings)))
    }

    fn marker(self, settings: &Settings) -> String {
        shorten(format!("tslock_made_{}", self.name(settings)), LONGEST_IDENTIFIER, |_| 1)
    }

    fn definition(self, settings: &Settings, collation: &str) -> String {
        let start = format!("CREATE TABLE IF NOT EXISTS {}", self.quoted(settings));
        match self {
            Self::Locks => format!("{start} ({LOCK_COLUMNS}) ENGINE=InnoDB COLLATE={collation}"),
            Self::Records => format!("{start} ({RECORD_COLUMNS}) ENGINE=InnoDB ROW_FORMAT=DYNAMIC"),
        }
    }

    /// What an administrator runs to make it, with `gap` between the statements.
    pub fn script(self, settings: &Settings, gap: &str) -> String {
        format!(
            "{};{gap}GRANT SELECT, INSERT, UPDATE, DELETE ON {} TO {}@'%';",
            self.definition(settings, USUAL_COLLATION),
            self.quoted(settings),
            identifier(&settings.login.user),
        )
    }

    pub fn lost(self, settings: &Settings) -> Failure {
        Failure::new(format!("has lost the table {}", self.quoted(settings)))
            .kind(FailureKind::Denied)
            .hint(
                "restore it from a backup; or run `tslock init` for an empty one, \
                 in which no lock is held and no job is done",
            )
    }
}

/// Which of the tables and their markers exist.
pub struct Survey {
    markers: Vec<String>,
    /// Each name, with its engine.
    tables: Vec<(String, String)>,
}

impl Survey {
    pub const STATEMENTS: usize = 3;

    /// A marker is made after its table and looked for before it, so one that is seen alone has
    /// lost its table.
    pub fn statements(settings: &Settings) -> String {
        let list = |name: fn(Table, &Settings) -> String| {
            Table::ALL.map(|table| text(name(table, settings))).join(", ")
        };
        let (markers, tables) = (list(Table::marker), list(Table::name));
        let among = "FROM information_schema.tables WHERE table_schema = DATABASE() AND table_name";
        format!(
            "SELECT routine_name FROM information_schema.routines \
               WHERE routine_schema = DATABASE() AND routine_name IN ({markers}); \
             SELECT table_name {among} IN ({markers}); \
             SELECT table_name, engine {among} IN ({tables})"
        )
    }

    pub fn new(results: &[ResultSet]) -> Self {
        let rows =
            |statement| results.get(statement).into_iter().flat_map(|it: &ResultSet| &it.rows);
        Self {
            markers: rows(0).chain(rows(1)).map(|row| cell(row, 0).to_lowercase()).collect(),
            tables: rows(2).map(|row| (cell(row, 0).to_lowercase(), cell(row, 1).into())).collect(),
        }
    }

    pub fn take(wire: &mut Wire, settings: &Settings) -> Result<Self, Failure> {
        Ok(Self::new(&wire.query(&Self::statements(settings))??))
    }

    /// `None` if there is no such table.
    pub fn engine(&self, table: Table, settings: &Settings) -> Option<&str> {
        let name = table.name(settings).to_lowercase();
        self.tables.iter().find(|(found, _)| *found == name).map(|(_, engine)| engine.as_str())
    }

    pub fn is_marked(&self, table: Table, settings: &Settings) -> bool {
        self.markers.contains(&table.marker(settings).to_lowercase())
    }
}

pub struct Schema<'a> {
    pub wire: &'a mut Wire,
    pub settings: &'a Settings,
    pub server: Server,
}

impl Schema<'_> {
    /// For a table that was found missing.
    pub fn create_if_new(&mut self, table: Table) -> Result<(), Failure> {
        let settings = self.settings;
        let others = self.other_tables(table)?;
        let survey = Survey::take(self.wire, settings)?;
        let exists = |table| survey.engine(table, settings).is_some();
        if exists(table) {
            return Ok(());
        }
        // The table of records is never made first.
        if survey.is_marked(table, settings) || exists(Table::Records) {
            return Err(table.lost(settings));
        }
        if others > 0 && !self.may_mark()? {
            let name = table.quoted(settings);
            return Err(Failure::new(format!("has no table {name}, and may have lost it"))
                .kind(FailureKind::Denied)
                .hint(format!(
                    "if this is its first use, run `tslock init`, or have its administrator run: {}",
                    table.script(settings, " ")
                )));
        }
        self.create(table)
    }

    pub fn init(&mut self) -> Result<Vec<String>, Failure> {
        let survey = Survey::take(self.wire, self.settings)?;
        let mut lines = Vec::new();
        for table in Table::ALL {
            self.other_tables(table)?;
            let is_new = survey.engine(table, self.settings).is_none();
            if is_new {
                self.create(table)?;
            }
            let verb = if is_new { "created" } else { "found" };
            lines.push(format!("{verb} the table {}", table.quoted(self.settings)));
        }
        self.mark_all(&survey)?;
        Ok(lines)
    }

    /// Marks the tables that an administrator, ShedLock or an older release made.
    pub fn mark_all(&mut self, survey: &Survey) -> Result<(), Failure> {
        let settings = self.settings;
        let is_unmarked = |&table: &Table| {
            survey.engine(table, settings).is_some() && !survey.is_marked(table, settings)
        };
        for table in Table::ALL.into_iter().filter(is_unmarked) {
            if self.mark(&table.marker(settings))?.is_err() {
                break;
            }
        }
        Ok(())
    }

    /// Counts the tables that are not tslock's.
    fn other_tables(&mut self, table: Table) -> Result<usize, Failure> {
        let rows = self.wire.rows("SHOW TABLES")??;
        let names = Vec::from_iter(rows.iter().map(|row| cell(row, 0)));
        // Locks in a second table would exclude none of those in the first.
        let wanted = table.name(self.settings);
        let twin = names.iter().find(|name| name.eq_ignore_ascii_case(&wanted));
        if let Some(twin) = twin.filter(|_| !names.contains(&&*wanted)) {
            let table = table.quoted(self.settings);
            // With lower_case_table_names, it is the same one.
            if self.wire.query(&format!("SHOW COLUMNS FROM {table}"))?.is_err() {
                return Err(Failure::new(format!("has no table {table}, but has {twin}"))
                    .hint("letter case counts in ?table="));
            }
        }
        let ours = Table::ALL.map(|table| table.name(self.settings));
        Ok(names.iter().filter(|name| !ours.iter().any(|it| it.eq_ignore_ascii_case(name))).count())
    }

    fn create(&mut self, table: Table) -> Result<(), Failure> {
        let settings = self.settings;
        // Each server's name for the collation in which trailing spaces count too.
        let exact = if self.server.is_mariadb { "utf8mb4_nopad_bin" } else { "utf8mb4_0900_bin" };
        let created = match self.wire.query(&table.definition(settings, exact))? {
            Err(error) if error.code == UNKNOWN_COLLATION => {
                self.wire.query(&table.definition(settings, USUAL_COLLATION))?
            }
            created => created,
        };
        if created.as_ref().is_err_and(|error| error.lacks_privilege()) {
            let name = table.quoted(settings);
            return Err(Failure::new(format!(
                "has no table {name} that this user may use or create"
            ))
            .kind(FailureKind::Denied)
            .hint(format!("have its administrator run: {}", table.script(settings, " "))));
        }
        created?;
        self.mark(&table.marker(settings)).map(drop)
    }

    /// Whether a table that this user had made would have a marker.
    fn may_mark(&mut self) -> Result<bool, Failure> {
        if self.server.is_mariadb {
            return Ok(true);
        }
        match self.mark("tslock_trial")? {
            Err(error) if error.lacks_privilege() => return Ok(false),
            made => made?,
        }
        self.wire.query("DROP PROCEDURE tslock_trial").map(|_| true)
    }

    fn mark(&mut self, marker: &str) -> Queried<()> {
        let marker = identifier(marker);
        let comment = "COMMENT 'Tells tslock that its table has existed'";
        let statement = if self.server.is_mariadb {
            format!("CREATE SEQUENCE {marker} NOCACHE ENGINE=InnoDB {comment}")
        } else {
            format!("CREATE PROCEDURE {marker}() SQL SECURITY INVOKER {comment} DO 0")
        };
        Ok(match self.wire.query(&statement)? {
            Err(error) if !ALREADY_EXISTS.contains(&error.code) => Err(error),
            _ => Ok(()),
        })
    }
}
