//! One session, from its login to each request's answer.

use tslock_rules::Instant;
use tslock_store::api::{Answer, Failure, FailureKind, Op, Request};
use tslock_store::sequential::Exchange;

use super::lock_table::LockTable;
use super::login::log_in;
use super::settings::Settings;
use super::wire::{ServerError, Wire};
use super::{locks, records};

/// A session that waits for a row does not notice its client leave, so with no limit, retries would
/// use up the server's connections. Strict mode refuses a value instead of changing it. The time
/// zone is left alone, since ShedLock's sessions read TIMESTAMP columns in the server's.
const CONFIGURE: &str = "SET NAMES utf8mb4, autocommit = 1, completion_type = 0, \
    innodb_lock_wait_timeout = 1, lock_wait_timeout = 1, sql_safe_updates = 0, \
    sql_mode = 'STRICT_ALL_TABLES,NO_ENGINE_SUBSTITUTION'; \
    SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ";

pub struct MysqlConnection {
    pub wire: Wire,
    pub locks: LockTable,
    records: String,
}

impl MysqlConnection {
    pub fn open(settings: &Settings, deadline: Instant) -> Result<Self, Failure> {
        let mut wire = log_in(settings, deadline)?;
        wire.query(CONFIGURE)??;
        let locks = LockTable::open(&mut wire, settings)?;
        Ok(Self { wire, locks, records: settings.record_table() })
    }

    fn explain(&self, error: ServerError, request: &Request) -> Failure {
        let (locks, records) = (&self.locks.name, &self.records);
        if !error.lacks_privilege() {
            return error.into();
        }
        Failure::from(error).hint(match request.op {
            _ if !request.key.kind.is_lock() => format!(
                "have its administrator run: {}; \
                 GRANT SELECT, INSERT, UPDATE, DELETE ON {records} TO the user",
                records::definition(records)
            ),
            Op::Prune { .. } => format!("the user needs DELETE on {locks}"),
            _ => format!("the user needs SELECT, INSERT and UPDATE on {locks}"),
        })
    }
}

impl Exchange for MysqlConnection {
    fn read(&mut self, requests: &[Request], deadline: Instant) -> Result<Vec<Answer>, Failure> {
        self.wire.stream.set_deadline(deadline);
        let outcome = match requests[0].op {
            Op::Inspect => locks::inspect(&mut self.wire, &self.locks, requests)?,
            _ => records::read(&mut self.wire, &self.records, requests)?,
        };
        let fail_all = |error| vec![Err(self.explain(error, &requests[0])); requests.len()];
        Ok(outcome.unwrap_or_else(fail_all))
    }

    fn carry_out(&mut self, request: &Request, deadline: Instant) -> Result<Answer, Failure> {
        self.wire.stream.set_deadline(deadline);
        let outcome = if request.key.kind.is_lock() {
            let outcome = locks::carry_out(&mut self.wire, &self.locks, request)?;
            outcome.map(|reply| reply.ok_or_else(Failure::contended))
        } else {
            records::carry_out(&mut self.wire, &self.records, request)?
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
