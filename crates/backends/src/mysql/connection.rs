//! One session, from its login to each request's answer.

use std::slice;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use tslock_rules::Instant;
use tslock_store::api::{Answer, Failure, FailureKind, Op, Reply, Request, Taken};
use tslock_store::sequential::Exchange;

use super::backup::QueuedRenewals;
use super::errors::{DEADLOCK, LOCK_WAIT_TIMED_OUT, NO_SUCH_TABLE};
use super::lock_table::LockTable;
use super::login::log_in;
use super::schema::{Schema, Survey, Table};
use super::session::{self, CONFIGURE, IDENTIFY, Server};
use super::settings::Settings;
use super::wire::{Queried, ResultSet, ServerError, Wire, garbled};
use super::{locks, records};

/// What a client's connections share.
pub struct Database {
    pub settings: Settings,
    renewals: QueuedRenewals,
    has_tried_marking: AtomicBool,
}

impl Database {
    pub fn new(settings: Settings) -> Self {
        Self { settings, renewals: QueuedRenewals::new(), has_tried_marking: false.into() }
    }

    pub fn init(&self, deadline: Instant) -> Result<Vec<String>, Failure> {
        let mut wire = log_in(&self.settings, deadline)?;
        let variables = wire.rows(&format!("{CONFIGURE}; {IDENTIFY}"))??;
        let server = session::join(&mut wire, &variables)?;
        Schema { wire: &mut wire, settings: &self.settings, server }.init()
    }
}

pub struct MysqlConnection {
    pub wire: Wire,
    pub locks: LockTable,
    pub survey: Survey,
    database: Arc<Database>,
    server: Server,
    records: String,
}

impl MysqlConnection {
    pub fn open(database: &Arc<Database>, deadline: Instant) -> Result<Self, Failure> {
        let settings = &database.settings;
        let mut wire = log_in(settings, deadline)?;
        let name = Table::Locks.quoted(settings);
        let look = format!("{}; {}", Survey::statements(settings), LockTable::describe(&name));
        let mut results = Vec::new();
        wire.send(&format!("{CONFIGURE}; {IDENTIFY}; {look}"));
        let outcome = wire.receive(&mut results)?;
        let [_, _, variables, seen @ ..] = results.as_slice() else {
            return Err(outcome.map_or_else(Failure::from, |()| garbled()));
        };
        let server = session::join(&mut wire, &variables.rows)?;

        let mut schema = Schema { wire: &mut wire, settings, server };
        let seen = match outcome {
            Err(error) if error.code == NO_SUCH_TABLE || error.lacks_privilege() => {
                schema.create_if_new(Table::Locks)?;
                &schema.wire.query(&look)??
            }
            Err(error) => return Err(error.into()),
            // Another client made the table between the survey and its description.
            Ok(())
                if Survey::new(seen).engine(Table::Locks, settings).is_none_or(str::is_empty) =>
            {
                &schema.wire.query(&look)??
            }
            Ok(()) => seen,
        };
        let (survey, description) =
            seen.split_at_checked(Survey::STATEMENTS).ok_or_else(garbled)?;
        let survey = Survey::new(survey);
        let locks =
            LockTable::new(name, description, survey.engine(Table::Locks, settings), server)?;
        if !database.has_tried_marking.swap(true, Ordering::Relaxed) {
            schema.mark_all(&survey)?;
        }
        let (database, records) = (database.clone(), Table::Records.quoted(settings));
        Ok(Self { wire, locks, survey, database, server, records })
    }

    fn change_lock(&mut self, request: &Request, deadline: Instant) -> Queried<Answer> {
        let Database { settings, renewals, .. } = &*self.database;
        let outcome = locks::carry_out(&mut self.wire, &self.locks, request)?;
        let is_blocked = outcome.as_ref().is_err_and(ServerError::is_table_locked);
        match &request.op {
            Op::Take { .. } if is_blocked => {
                let found = locks::inspect(&mut self.wire, &self.locks, slice::from_ref(request))?;
                if let Ok(Some(Ok(Reply::Inspect(Some(holder))))) = found.map(|mut it| it.pop()) {
                    return Ok(Ok(Ok(Reply::Take(Taken::Held(holder)))));
                }
            }
            Op::Extend { token, record, ttl } if is_blocked && *token == record.token => {
                let key = &request.key.text;
                if let Some(written) =
                    renewals.queue(settings, &self.locks, key, *token, *ttl, deadline)?
                {
                    return Ok(Ok(Ok(Reply::Extend(written))));
                }
            }
            Op::Extend { record, .. } | Op::Release { record, .. } if outcome.is_ok() => {
                renewals.forget(record.token);
            }
            _ => {}
        }
        Ok(outcome)
    }

    /// The table of records is made when the first is written.
    fn change_record(&mut self, request: &Request) -> Queried<Answer> {
        let outcome = records::carry_out(&mut self.wire, &self.records, request)?;
        if !outcome.as_ref().is_err_and(|error| error.code == NO_SUCH_TABLE) {
            return Ok(outcome);
        }
        if !matches!(request.op, Op::Replace { expected: None, value: Some(_), .. }) {
            return Ok(Ok(self.without_records(&request.op)));
        }
        let (settings, server) = (&self.database.settings, self.server);
        match (Schema { wire: &mut self.wire, settings, server }).create_if_new(Table::Records) {
            Err(failure) if failure.is_permanent() => return Ok(Ok(Err(failure))),
            created => created?,
        }
        self.survey = Survey::take(&mut self.wire, settings)?;
        records::carry_out(&mut self.wire, &self.records, request)
    }

    fn without_records(&self, op: &Op) -> Answer {
        let settings = &self.database.settings;
        if self.survey.is_marked(Table::Records, settings) {
            return Err(Table::Records.lost(settings));
        }
        records::answer(op, ResultSet::default())
    }

    fn explain(&self, error: ServerError, request: &Request) -> Failure {
        // A node that can't catch up with its cluster may say so after a commit. One that undid a
        // take may say so after it has committed the take's next write.
        let is_undone_take = error.code == DEADLOCK && matches!(request.op, Op::Take { .. });
        if self.server.is_multi_primary && (error.code == LOCK_WAIT_TIMED_OUT || is_undone_take) {
            return Failure::from(error).in_doubt();
        }
        if !error.lacks_privilege() {
            return error.into();
        }
        let locks = &self.locks.name;
        Failure::from(error).hint(match request.op {
            _ if !request.key.kind.is_lock() => format!(
                "have its administrator run: {}",
                Table::Records.script(&self.database.settings, " ")
            ),
            Op::Prune { .. } => format!("the user needs DELETE on {locks}"),
            _ => format!("the user needs SELECT, INSERT and UPDATE on {locks}"),
        })
    }
}

impl Exchange for MysqlConnection {
    fn read(&mut self, requests: &[Request], deadline: Instant) -> Result<Vec<Answer>, Failure> {
        self.wire.stream.set_deadline(deadline);
        let first = &requests[0];
        let outcome = match first.op {
            Op::Inspect => locks::inspect(&mut self.wire, &self.locks, requests)?,
            _ => records::read(&mut self.wire, &self.records, requests)?,
        };
        let for_all = |error: ServerError| match first.op {
            Op::Read if error.code == NO_SUCH_TABLE => self.without_records(&first.op),
            _ => Err(self.explain(error, first)),
        };
        Ok(outcome.unwrap_or_else(|error| vec![for_all(error); requests.len()]))
    }

    fn carry_out(&mut self, request: &Request, deadline: Instant) -> Result<Answer, Failure> {
        self.wire.stream.set_deadline(deadline);
        let outcome = if request.key.kind.is_lock() {
            self.change_lock(request, deadline)?
        } else {
            self.change_record(request)?
        };
        let failure = match outcome {
            Ok(answer) => return Ok(answer),
            Err(error) => self.explain(error, request),
        };
        // The error skipped the COMMIT. Ending the connection rolls back too.
        if failure.kind == FailureKind::Dropped
            || locks::may_open_transaction(&request.op)
                && !matches!(self.wire.query("ROLLBACK"), Ok(Ok(_)))
        {
            return Err(failure);
        }
        Ok(Err(failure))
    }

    fn is_alive(&mut self) -> bool {
        self.wire.stream.is_quiet()
    }
}
