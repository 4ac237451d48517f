//! Each operation on the table of locks.
//!
//! ShedLock's table usually takes `job`, `Job` and `job ` for one key. They share its row as long
//! as they are not held at once, which keeps each of them in step with ShedLock. One that finds the
//! row held under another spelling uses a spare row of its own.

use std::time::{Duration, SystemTime};

use jiff::Timestamp;
use tslock_store::api::{Answer, Entry, Failure, Op, Record, Reply, Request, digest, shorten};
use uuid::Uuid;

use super::lock_table::{LONGEST_NAME, LockTable};
use super::sql::{NOW, PAGE, after, bytes, text};
use super::wire::{Queried, ResultSet, Row, Wire, cell};

const SPARE_START: usize = 20;
/// The name as bytes, which no collation applies to.
const EXACT_NAME: &str = "CAST(CONVERT(name USING utf8mb4) AS BINARY)";
/// Only tslock ends a holder with a token.
const IS_OURS: &str = "CONVERT(locked_by USING utf8mb4) \
    REGEXP ':[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$'";
/// The rows of ticks and slots, whose names may have been cut short before the colon.
const IS_OTHER_KIND: &str = "CONVERT(name USING utf8mb4) \
    REGEXP '^[-A-Za-z0-9_.:/]+[+]((tick|slot):|(t|ti|tic|tick|s|sl|slo|slot)?#.{43}$)'";

/// ShedLock's rows have no env.
fn prefix(namespace: &str) -> String {
    if namespace == "default" { String::new() } else { format!("{namespace}:") }
}

pub fn row_name(namespace: &str, name: &str) -> String {
    shorten(prefix(namespace) + name, LONGEST_NAME, |_| 1)
}

pub fn inspect(wire: &mut Wire, table: &LockTable, requests: &[Request]) -> Queried<Vec<Answer>> {
    let selects = requests.iter().map(|request| Rows::new(table, &request.key.text).inspect());
    let answer = |result: &ResultSet| Ok(result.rows.first().map_or(Reply::Missing, held));
    let results = wire.query(&Vec::from_iter(selects).join("; "))?;
    Ok(results.map(|results| results.iter().map(answer).collect()))
}

/// `None` if a lock was refused, but its holder is gone already.
pub fn carry_out(wire: &mut Wire, table: &LockTable, request: &Request) -> Queried<Option<Reply>> {
    let rows = Rows::new(table, &request.key.text);
    let update = match &request.op {
        Op::Take { record, ttl } => return Ok(wire.query(&rows.take(record, *ttl))?.map(taken)),
        Op::Extend { token, record, ttl } => {
            let signature = rows.signature(record);
            let since = if *token == record.token { "locked_at" } else { NOW };
            let sign = format!(", locked_at = {since}, locked_by = {signature}");
            rows.update(*ttl, &sign, &has_token(token))
        }
        // The row stays, since ShedLock assumes that one which it has seen is still there.
        Op::Release { record, keep } => rows.update(*keep, "", &has_token(&record.token)),
        Op::Clear => rows.update(Duration::ZERO, "", &rows.is_this_lock),
        Op::List { namespace, prefix: start, cursor } => {
            let skipped = prefix(namespace).len();
            let live = format!("lock_until > {NOW}");
            let found = wire.rows(&page(table, namespace, start, cursor, &live))?;
            return Ok(found.map(|rows| {
                let names = rows.iter().filter_map(|row| cell(row, 0).get(skipped..));
                Some(Reply::Names { names: names.map(String::from).collect(), next: next(&rows) })
            }));
        }
        Op::Prune { namespace, cursor } => return prune(wire, table, namespace, cursor),
        _ => return Err(Failure::new("has no such operation")),
    };
    let is_done = |results: Vec<ResultSet>| results.iter().any(|it| it.matched > 0);
    let reply = |is_done| Some(if is_done { Reply::Done(None) } else { Reply::Missing });
    Ok(wire.query(&update)?.map(is_done).map(reply))
}

pub fn may_open_transaction(op: &Op) -> bool {
    matches!(op, Op::Take { .. } | Op::Extend { .. } | Op::Release { .. })
}

/// The two rows that a lock may be in.
struct Rows<'a> {
    table: &'a LockTable,
    usual: String,
    spare: String,
    /// Picks those of them that are held.
    are_live: String,
    /// ShedLock doesn't respell a row that it takes, so its hold counts for every spelling.
    is_this_lock: String,
}

impl<'a> Rows<'a> {
    fn new(table: &'a LockTable, name: &str) -> Self {
        let start = String::from_iter(name.chars().take(SPARE_START));
        let spare = format!("{}#{}", start.replace(|c: char| !c.is_ascii(), "?"), digest(name));
        let usual = if name.chars().all(table.fits_in_name) { name } else { &spare };
        let exact = format!("{EXACT_NAME} IN ({}, {})", bytes(usual), bytes(&spare));
        let (usual, spare) = (text(usual), text(&spare));
        Self {
            are_live: format!("name IN ({usual}, {spare}) AND lock_until > {NOW}"),
            is_this_lock: format!("({exact} OR NOT {IS_OURS})"),
            table,
            usual,
            spare,
        }
    }

    /// The first INSERT locks the usual row, so that takers of any spelling go one at a time.
    fn take(&self, record: &Record, ttl: Duration) -> String {
        let Self { table: LockTable { name: table, .. }, usual, spare, are_live, is_this_lock } =
            self;
        let (until, ended) = (self.until(ttl), self.until(Duration::ZERO));
        let signature = self.signature(record);
        let insert = format!("INSERT INTO {table} (name, lock_until, locked_at, locked_by)");
        let hold = format!("lock_until = {until}, locked_at = {NOW}, locked_by = {signature}");
        format!(
            "START TRANSACTION; \
             {insert} VALUES ({usual}, {ended}, {NOW}, {signature}) \
               ON DUPLICATE KEY UPDATE lock_until = lock_until; \
             SELECT COUNT(*), SUM({is_this_lock}) INTO @live, @held FROM {table} \
               WHERE {are_live} FOR UPDATE; \
             UPDATE {table} SET name = {usual}, {hold} \
               WHERE name = {usual} AND lock_until <= {NOW} AND @live = 0; \
             {insert} SELECT {spare}, {until}, {NOW}, {signature} FROM DUAL \
               WHERE @live > 0 AND @held = 0 ON DUPLICATE KEY UPDATE {hold}; \
             {}; COMMIT",
            self.inspect()
        )
    }

    /// A statement reads the clock before it waits for a row. So one that prolongs a lock gets the
    /// usual row first, or it could revive a spare row after a rival had taken the usual one.
    fn update(&self, ttl: Duration, more: &str, whose: &str) -> String {
        let Self { table: LockTable { name: table, .. }, usual, are_live, .. } = self;
        let until = self.until(ttl);
        let update =
            format!("UPDATE {table} SET lock_until = {until} {more} WHERE {are_live} AND {whose}");
        if ttl.is_zero() {
            return update;
        }
        format!(
            "START TRANSACTION; \
             SELECT 1 FROM {table} WHERE name = {usual} FOR UPDATE; {update}; COMMIT"
        )
    }

    fn inspect(&self) -> String {
        let micros = |column| format!("TIMESTAMPDIFF(MICROSECOND, '1970-01-01', {column})");
        let Self { table: LockTable { name: table, .. }, are_live, is_this_lock, .. } = self;
        format!(
            "SELECT LEFT(locked_by, 255), {}, {} FROM {table} WHERE {are_live} AND {is_this_lock}",
            micros("locked_at"),
            micros("lock_until"),
        )
    }

    /// MySQL rounds to the column's precision and MariaDB truncates. Neither may shorten a lock,
    /// or keep one that was released.
    fn until(&self, ttl: Duration) -> String {
        if ttl.is_zero() {
            format!("{NOW} - INTERVAL {} MICROSECOND", self.table.step.as_micros())
        } else {
            after(ttl + self.table.step)
        }
    }

    fn signature(&self, record: &Record) -> String {
        let holder = record.holder.replace(|c| !(self.table.fits_in_holder)(c), "?");
        text(format!("{holder}:{}", record.token))
    }
}

fn has_token(token: &Uuid) -> String {
    format!("RIGHT(locked_by, 37) = ':{token}'")
}

fn taken(results: Vec<ResultSet>) -> Option<Reply> {
    let [.., in_usual_row, in_spare_row, holders, _commit] = results.as_slice() else {
        return None;
    };
    if in_usual_row.matched + in_spare_row.matched > 0 {
        return Some(Reply::Done(None));
    }
    holders.rows.first().map(held)
}

fn held(row: &Row) -> Reply {
    let time = |column| -> Option<SystemTime> {
        Timestamp::from_microsecond(cell(row, column).parse().ok()?).ok()?.try_into().ok()
    };
    let holder = Entry::from_signature(cell(row, 0));
    Reply::Held(Entry { acquired_at: time(1), expires_at: time(2), ..holder })
}

fn page(
    table: &LockTable,
    namespace: &str,
    start: &str,
    cursor: &Option<String>,
    condition: &str,
) -> String {
    let start = prefix(namespace) + start;
    let kind = if namespace == "default" { format!("AND NOT {IS_OTHER_KIND}") } else { "".into() };
    let rest = cursor.as_ref().map(|last| format!("AND name > {}", text(last))).unwrap_or_default();
    format!(
        "SELECT name FROM {} WHERE LEFT({EXACT_NAME}, {}) = {} {kind} {rest} AND {condition} \
         AND CHAR_LENGTH(CONVERT(name USING utf8mb4)) <= {LONGEST_NAME} ORDER BY name LIMIT {PAGE}",
        table.name,
        start.len(),
        bytes(&start),
    )
}

fn next(rows: &[Row]) -> Option<String> {
    rows.get(PAGE - 1).map(|last| cell(last, 0).to_owned())
}

/// A DELETE that searched for its rows would lock every one that it passed.
fn prune(
    wire: &mut Wire,
    table: &LockTable,
    namespace: &str,
    cursor: &Option<String>,
) -> Queried<Option<Reply>> {
    let is_spent = format!("lock_until <= {NOW} AND {IS_OURS}");
    let rows = match wire.rows(&page(table, namespace, "", cursor, &is_spent))? {
        Ok(rows) if !rows.is_empty() => rows,
        none => return Ok(none.map(|_| Some(Reply::Pruned { count: 0, next: None }))),
    };
    let names = Vec::from_iter(rows.iter().map(|row| text(cell(row, 0)))).join(", ");
    let delete = format!("DELETE FROM {} WHERE name IN ({names}) AND {is_spent}", table.name);
    Ok(wire.query(&delete)?.map(|results| {
        let count = results.iter().map(|it| it.matched as u64).sum();
        Some(Reply::Pruned { count, next: next(&rows) })
    }))
}
