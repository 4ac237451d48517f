//! The two tables as one connection knows them: which statement a request is, and what its rows
//! mean.

use std::sync::Arc;

use tslock_store::api::{Answer, Failure, FailureKind, Kind, Op, Reply, Request, Taken};

use super::catalog::Catalog;
use super::ddl::grant;
use super::errors::{BLOCKED, ServerError};
use super::lock_sql::{self, LockSql};
use super::record_sql::{self, RecordSql};
use super::settings::Settings;
use super::statement::{PAGE, Sql, Statement, array};
use super::table_name::TableName;
use super::wire::{Row, Wire};
use super::{create, placement, zone};

pub struct Tables {
    /// With its schema, so that no later change of `search_path` leads to another.
    name: TableName,
    records_name: TableName,
    /// As it was last read.
    pub catalog: Catalog,
    locks: LockSql,
    records: RecordSql,
    notify: Arc<Sql>,
}

impl Tables {
    /// Finds the table of locks, or creates it.
    pub fn open(wire: &mut Wire, settings: &Settings) -> Result<Self, Failure> {
        let (name, catalog) = create::find_or_make(wire, settings)?;
        let Some(locks) = catalog.table(&name).and_then(LockSql::new) else {
            let message = format!("has a table {name} that is not for locks");
            return Err(Failure::new(message).hint(shape(lock_sql::COLUMNS)));
        };
        create::markers(wire, &name, &catalog)?;
        Ok(Self {
            locks,
            records: RecordSql::new(&name.for_records()),
            notify: Sql::new("notify", "SELECT true, pg_notify($1, $2)".to_owned()),
            catalog,
            records_name: name.for_records(),
            name,
        })
    }

    /// Whether its table is known to be there and to allow it.
    pub fn is_ready_for(&self, Request { key, op, .. }: &Request) -> bool {
        if key.kind.is_lock() || key.kind == Kind::Channel {
            return true;
        }
        let table = self.catalog.table(&self.records_name);
        table.is_some_and(|table| if op.is_read() { table.may_read } else { table.may_write })
    }

    /// Another client may have made the table of side records, or a grant, since we looked.
    pub fn look_again(&mut self, wire: &mut Wire) -> Result<(), Failure> {
        self.catalog = Catalog::read_primary(wire, &self.name)?;
        create::markers(wire, &self.name, &self.catalog)
    }

    /// After `look_again`, answers a request that its table is still not ready for. It gives `None`
    /// if it has made the table.
    pub fn settle(&mut self, wire: &mut Wire, op: &Op) -> Result<Option<Answer>, Failure> {
        let table = &self.records_name;
        if self.catalog.table(table).is_some() {
            let denied = Failure::new(format!("does not let this user keep records in {table}"));
            let hint = self.ask_for(record_sql::RIGHTS, table);
            return Ok(Some(Err(denied.kind(FailureKind::Denied).hint(hint))));
        }
        if self.catalog.is_marked(table) {
            return Ok(Some(Err(placement::lost(table))));
        }
        Ok(match op {
            Op::Replace { expected: None, value: Some(_), .. } => {
                let created = create::record_table(wire, &self.name, &self.catalog)?;
                if created.is_ok() {
                    self.look_again(wire)?;
                }
                created.err().map(Err)
            }
            Op::Replace { expected: None, value: None, .. } => Some(op.done(None)),
            _ => Some(answer(op, &[])),
        })
    }

    /// `requests` is one request, or any number for which `can_share_a_statement`.
    pub fn statement<'a>(
        &self,
        requests: impl Iterator<Item = &'a Request> + Clone,
    ) -> Option<Statement> {
        let Request { key, op, .. } = requests.clone().next()?;
        let names = || [array(requests.map(|request| &*request.key))];
        match op {
            Op::Inspect => Some(self.locks.inspect.with(names())),
            Op::Read => Some(self.records.read.with(names())),
            Op::Notify { message } => Some(self.notify.with([key.text.clone(), message.clone()])),
            _ if key.kind.is_lock() => self.locks.statement(key, op),
            _ => self.records.statement(key, op),
        }
    }

    pub fn explain(&mut self, error: ServerError, Request { key, op, .. }: &Request) -> Failure {
        let (is_wrong_shape, failure) = (error.is_wrong_shape(), Failure::from(error));
        if failure.kind == FailureKind::Denied {
            self.catalog.doubt_rights();
        }
        let (table, columns, rights) = match op {
            _ if !key.kind.is_lock() => {
                (&self.records_name, record_sql::COLUMNS, record_sql::RIGHTS)
            }
            Op::Prune { .. } => (&self.name, lock_sql::COLUMNS, "SELECT, UPDATE, DELETE"),
            _ => (&self.name, lock_sql::COLUMNS, lock_sql::RIGHTS),
        };
        match failure.kind {
            FailureKind::Denied => failure.hint(self.ask_for(rights, table)),
            _ if is_wrong_shape => failure.hint(shape(columns)),
            _ => failure,
        }
    }

    fn ask_for(&self, rights: &str, table: &TableName) -> String {
        let has_row_security = self.catalog.table(table).is_some_and(|it| it.has_row_security);
        let policy =
            if has_row_security { "give this user a row security policy, and " } else { "" };
        format!("have its administrator {policy}run: {}", grant(rights, table, &self.catalog.user))
    }
}

fn shape(columns: &str) -> String {
    format!("the table needs the columns {columns}")
}

pub fn can_share_a_statement(first: &Op, second: &Op) -> bool {
    matches!((first, second), (Op::Inspect, Op::Inspect) | (Op::Read, Op::Read))
}

/// Of the rows of a statement that `count` requests shared, each one's own.
pub fn share_out(rows: &[Row], count: usize) -> Vec<&[Row]> {
    let mut shares = vec![&rows[..0]; count];
    for row in rows.chunks(1) {
        let place = row[0].number::<usize>(0).and_then(|place| place.checked_sub(1));
        if let Some(share) = place.and_then(|place| shares.get_mut(place)) {
            *share = row;
        }
    }
    shares
}

/// A write gives a row if it was done.
pub fn answer(op: &Op, rows: &[Row]) -> Answer {
    let is_full_page = rows.len() == PAGE;
    Ok(match (op, rows.first()) {
        (Op::List { .. }, _) => Reply::List {
            names: rows.iter().filter_map(|row| row.text(0)).map(str::to_owned).collect(),
            next: rows
                .last()
                .filter(|_| is_full_page)
                .and_then(|row| Some(row.text(1)?.to_owned())),
        },
        (Op::Prune { .. }, _) => {
            Reply::Prune { count: rows.len() as u64, next: is_full_page.then(String::new) }
        }
        // A rival took it after the statement had looked, or is taking it.
        (Op::Take { .. }, None) => return Err(Failure::contended().hint(BLOCKED)),
        (Op::Take { .. }, Some(row)) if row.is_true(4) => {
            return Err(zone::refusal(&lock_sql::entry(row).holder));
        }
        (_, None) => op.unmatched()?,
        (Op::Take { .. }, Some(row)) if !row.is_true(0) => {
            Reply::Take(Taken::Held(lock_sql::entry(row)))
        }
        (Op::Inspect, Some(row)) => Reply::Inspect(Some(lock_sql::entry(row))),
        (Op::Read, Some(row)) => {
            let too_large = || {
                Failure::new("has a record too large to be tslock's")
                    .kind(FailureKind::Damaged)
                    .hint("erase it with `tslock forget NAME`")
            };
            Reply::record(row.text(1).ok_or_else(too_large)?.into())
        }
        (_, Some(_)) => op.done(None)?,
    })
}
