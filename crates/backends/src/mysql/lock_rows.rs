//! The statements about one lock.
//!
//! ShedLock's table usually takes `job`, `Job` and `job ` for one key. They share its row as long
//! as they are not held at once, which keeps each of them in step with ShedLock. One that finds the
//! row held under another spelling uses a spare row of its own.

use std::time::Duration;

use tslock_store::api::{Record, digest};
use uuid::Uuid;

use super::lock_table::LockTable;
use super::sql::{NOW, after, bytes, text};

const SPARE_START: usize = 20;
/// The name as bytes, which no collation applies to.
pub const EXACT_NAME: &str = "CAST(CONVERT(name USING utf8mb4) AS BINARY)";
/// tslock ends a holder with a token.
const HAS_A_TOKEN: &str = "CONVERT(locked_by USING utf8mb4) \
    REGEXP ':[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$'";

/// Whether another library took a row in the future, by more than clocks drift and less than any
/// zone's offset.
pub fn is_in_local_time() -> String {
    format!("locked_at > {NOW} + INTERVAL 15 MINUTE AND NOT {HAS_A_TOKEN}")
}

/// The name that a session locks while it waits to write the renewal for this token.
pub fn session_lock(token: &str) -> String {
    format!("CONCAT_WS(':', 'tslock', {token})")
}

impl LockTable {
    /// Whether a row is held, or has a renewal waiting for the end of a backup.
    pub fn is_held(&self) -> String {
        if !self.has_row_locks {
            return format!("(lock_until > {NOW})");
        }
        let name = session_lock("CONVERT(RIGHT(locked_by, 36) USING ascii)");
        format!("(lock_until > {NOW} OR IS_USED_LOCK({name}) IS NOT NULL)")
    }

    /// A statement that soon fails if a backup has locked the table. Each server reads one hint.
    fn is_writable(&self) -> String {
        format!(
            "/*M! SET STATEMENT max_statement_time = 0.25 FOR */ \
             SELECT /*+ MAX_EXECUTION_TIME(250) */ 1 FROM {} WHERE FALSE FOR UPDATE",
            self.name
        )
    }
}

/// The two rows that a lock may be in.
pub struct Rows<'a> {
    pub table: &'a LockTable,
    usual: String,
    spare: String,
    /// Picks both.
    pub either: String,
    /// Picks those of them that are held.
    are_live: String,
    /// ShedLock doesn't respell a row that it takes, so its hold counts for every spelling.
    pub is_this_lock: String,
}

impl<'a> Rows<'a> {
    pub fn new(table: &'a LockTable, name: &str) -> Self {
        let start = String::from_iter(name.chars().take(SPARE_START));
        let spare = format!("{}#{}", start.replace(|c: char| !c.is_ascii(), "?"), digest(name));
        let usual = if name.chars().all(table.fits_in_name) { name } else { &spare };
        let exact = format!("{EXACT_NAME} IN ({}, {})", bytes(usual), bytes(&spare));
        let (usual, spare) = (text(usual), text(&spare));
        let either = format!("name IN ({usual}, {spare})");
        Self {
            are_live: format!("{either} AND lock_until > {NOW}"),
            either,
            is_this_lock: format!("({exact} OR NOT {HAS_A_TOKEN})"),
            table,
            usual,
            spare,
        }
    }

    /// The first INSERT locks the usual row, so that takers of any spelling go one at a time.
    ///
    /// Galera may undo a transaction between two statements of a batch, and still run the next one,
    /// which then commits by itself. So in a cluster, each write checks that its own row is free,
    /// and only a look after the COMMIT says who has the lock.
    pub fn take(&self, record: &Record, ttl: Duration) -> String {
        let Self {
            table: LockTable { name: table, .. }, usual, spare, are_live, is_this_lock, ..
        } = self;
        let (until, ended) = (self.until(ttl), self.until(Duration::ZERO));
        let signature = self.signature(record);
        let insert = format!("INSERT INTO {table} (name, lock_until, locked_at, locked_by)");
        let hold = format!("lock_until = {until}, locked_at = {NOW}, locked_by = {signature}");
        let (check, look) = (self.table.is_writable(), self.inspect());
        let (hold_spare, end) = if self.table.is_multi_primary {
            // Each assignment sees those before it, so `lock_until` is the last.
            let new = [("locked_at", NOW), ("locked_by", &signature), ("lock_until", &until)];
            let if_free = |(it, value)| format!("{it} = IF(lock_until <= {NOW}, {value}, {it})");
            (&new.map(if_free).join(", "), ["COMMIT", &look])
        } else {
            (&hold, [&look, "COMMIT"])
        };
        format!(
            "{check}; START TRANSACTION; \
             {insert} VALUES ({usual}, {ended}, {NOW}, {signature}) \
               ON DUPLICATE KEY UPDATE lock_until = lock_until; \
             SELECT COUNT(*), SUM({is_this_lock}) INTO @live, @held FROM {table} \
               WHERE {are_live} FOR UPDATE; \
             UPDATE {table} SET name = {usual}, {hold} \
               WHERE name = {usual} AND lock_until <= {NOW} AND @live = 0; \
             {insert} SELECT {spare}, {until}, {NOW}, {signature} FROM DUAL \
               WHERE @live > 0 AND @held = 0 ON DUPLICATE KEY UPDATE {hold_spare}; \
             {}",
            end.join("; ")
        )
    }

    /// A statement reads the clock before it waits for a row. So one that prolongs a lock gets the
    /// usual row first, or it could revive a spare row after a rival had taken the usual one. In a
    /// cluster, the UPDATE must commit by itself for its count to be true.
    pub fn update(&self, ttl: Duration, more: &str, whose: &str) -> String {
        let Self { table: LockTable { name: table, .. }, usual, are_live, .. } = self;
        let until = self.until(ttl);
        let update =
            format!("UPDATE {table} SET lock_until = {until} {more} WHERE {are_live} AND {whose}");
        if ttl.is_zero() {
            return update;
        }
        let check = self.table.is_writable();
        let wait = format!("SELECT 1 FROM {table} WHERE name = {usual} FOR UPDATE");
        if self.table.is_multi_primary {
            return format!("{check}; {wait}; {update}");
        }
        format!("{check}; START TRANSACTION; {wait}; {update}; COMMIT")
    }

    pub fn inspect(&self) -> String {
        let micros = |column| format!("TIMESTAMPDIFF(MICROSECOND, '1970-01-01', {column})");
        let Self { table: LockTable { name: table, .. }, either, is_this_lock, .. } = self;
        format!(
            "SELECT LEFT(locked_by, 255), {}, {}, {} FROM {table} \
             WHERE {either} AND {} AND {is_this_lock}",
            micros("locked_at"),
            micros("lock_until"),
            is_in_local_time(),
            self.table.is_held(),
        )
    }

    /// MySQL rounds to the column's precision and MariaDB truncates. Neither may shorten a lock,
    /// or keep one that was released.
    pub fn until(&self, ttl: Duration) -> String {
        if ttl.is_zero() {
            format!("{NOW} - INTERVAL {} MICROSECOND", self.table.step.as_micros())
        } else {
            after(ttl + self.table.step)
        }
    }

    pub fn signature(&self, record: &Record) -> String {
        let holder = record.holder.replace(|c| !(self.table.fits_in_holder)(c), "?");
        text(format!("{holder}:{}", record.token))
    }
}

pub fn has_token(token: &Uuid) -> String {
    format!("RIGHT(locked_by, 37) = ':{token}'")
}
