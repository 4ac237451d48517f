//! Renews a lock while a backup has locked its table against writes.
//!
//! Reading is still allowed, so a session of its own takes a shared lock on the row. That keeps out
//! every writer, ShedLock too. It then sends the renewal, which waits on the server and is the
//! first write to the row when the backup ends. The server gives it up when the renewal would have
//! run out, so a holder that has died keeps the lock no longer than it would have.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::Duration;

use tslock_rules::Instant;
use tslock_runtime::{PerProcess, lock};
use tslock_store::api::{Failure, Written};
use uuid::Uuid;

use super::lock_rows::{Rows, has_token, session_lock};
use super::lock_table::LockTable;
use super::login::log_in;
use super::session::CONFIGURE;
use super::settings::Settings;
use super::wire::{ResultSet, Wire, cell, garbled};

/// The most that the server's timeouts can be.
const LONGEST_WAIT: Duration = Duration::from_secs(365 * 86_400);

/// The sessions that wait, by token, each with the time when it is of no more use.
pub struct QueuedRenewals(PerProcess<Mutex<HashMap<Uuid, (Wire, Instant)>>>);

impl QueuedRenewals {
    pub fn new() -> Self {
        Self(PerProcess::new())
    }

    /// Answers as `Op::Extend` does, or with `None` if it can't be done here.
    pub fn queue(
        &self,
        settings: &Settings,
        table: &LockTable,
        key: &str,
        token: Uuid,
        ttl: Duration,
        deadline: Instant,
    ) -> Result<Option<Written>, Failure> {
        if !table.has_row_locks || ttl >= LONGEST_WAIT {
            return Ok(None);
        }
        let (rows, seconds) = (Rows::new(table, key), ttl.as_secs() + 1);
        let (name, table) = (session_lock(&format!("'{token}'")), &table.name);
        let ours = format!("{} AND {}", rows.either, has_token(&token));
        let mut wire = log_in(settings, deadline)?;
        // A statement reads the clock before it waits for a row, so the second one judges it.
        let results = wire.query(&format!(
            "{CONFIGURE}; SET wait_timeout = {seconds}; START TRANSACTION; \
             SELECT 1 FROM {table} WHERE {} LOCK IN SHARE MODE; \
             SELECT 1 FROM {table} WHERE {ours} AND {} LOCK IN SHARE MODE; \
             SHOW GLOBAL STATUS LIKE 'Threads_connected'; \
             SELECT @@max_connections, CONNECTION_ID(), @last := IS_USED_LOCK({name})",
            rows.either,
            rows.table.is_held(),
        ))??;
        let [.., held, status, session] = results.as_slice() else { return Err(garbled()) };
        if held.rows.is_empty() {
            return Ok(Some(Written::Refused));
        }
        let follows_another = number(session, 2).is_some();
        // The last connections are left to the application.
        if !follows_another && number(status, 1) > number(session, 0).map(|most| most * 3 / 4) {
            return Ok(None);
        }
        // The other may have just ended by itself. A proxy would take a plain number for its own.
        let claim = format!("DO GET_LOCK({name}, 1)");
        if !follows_another || wire.query(&format!("KILL @last; {claim}"))?.is_err() {
            wire.query(&claim)??;
        }
        wire.send(&format!(
            "SET lock_wait_timeout = {seconds}, innodb_lock_wait_timeout = {seconds}, \
               wait_timeout = 1; \
             UPDATE {table} SET lock_until = {} WHERE {ours}; COMMIT; DO RELEASE_LOCK({name})",
            rows.until(ttl),
        ));
        // With a message unread, the server goes on waiting even if the connection is closed. A
        // proxy would act on that message at once.
        if number(session, 1) == Some(wire.connection_id.into()) {
            wire.quit();
        }
        wire.stream.send()?;

        let (mut sessions, now) = (lock(self.0.get(|_| Mutex::default())), tslock_runtime::now());
        sessions.retain(|_, (_, end)| now < *end);
        sessions.insert(token, (wire, now + Duration::from_secs(seconds)));
        Ok(Some(Written::Done(None)))
    }

    /// For when a later write has got through.
    pub fn forget(&self, token: Uuid) {
        lock(self.0.get(|_| Mutex::default())).remove(&token);
    }
}

fn number(result: &ResultSet, column: usize) -> Option<u64> {
    cell(result.rows.first()?, column).parse().ok()
}
