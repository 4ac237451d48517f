//! Each operation on the table of locks.

use std::time::{Duration, SystemTime};

use jiff::Timestamp;
use tslock_store::api::{Answer, Entry, Failure, FailureKind, Op, Record, Reply, Request, Taken};
use tslock_store::api::{env_prefix, shorten};

use super::lock_rows::{EXACT_NAME, Rows, has_token};
use super::lock_table::{LONGEST_NAME, LockTable};
use super::sql::{NOW, PAGE, bytes, text};
use super::wire::{Queried, ResultSet, Row, Wire, cell, garbled};
use crate::shedlock::days_before_pruning;

pub const USE_UTC: &str = "make the table's times DATETIME(3), and add \
    connectionTimeZone=UTC&forceConnectionTimeZoneToSession=true to ShedLock's JDBC URL";
/// ShedLock's holder may end in a UUID too, such as a pod's, but not in one of version 8.
const IS_OURS: &str = "CONVERT(locked_by USING utf8mb4) \
    REGEXP ':[0-9a-f]{8}-[0-9a-f]{4}-8[0-9a-f]{3}-[0-9a-f]{4}-[0-9a-f]{12}$'";
/// The rows of ticks and slots, whose names may have been cut short before the colon.
const IS_OTHER_KIND: &str = "CONVERT(name USING utf8mb4) \
    REGEXP '^[-A-Za-z0-9_.:/]+[+]((tick|slot):|(t|ti|tic|tick|s|sl|slo|slot)?#.{43}$)'";

pub fn row_name(namespace: &str, name: &str) -> String {
    shorten(env_prefix(namespace) + name, LONGEST_NAME, |_| 1)
}

pub fn inspect(wire: &mut Wire, table: &LockTable, requests: &[Request]) -> Queried<Vec<Answer>> {
    let selects = requests.iter().map(|request| Rows::new(table, &request.key.text).inspect());
    let answer = |result: &ResultSet| Ok(Reply::Inspect(result.rows.first().map(holder)));
    let results = wire.query(&Vec::from_iter(selects).join("; "))?;
    Ok(results.map(|results| results.iter().map(answer).collect()))
}

pub fn carry_out(wire: &mut Wire, table: &LockTable, request: &Request) -> Queried<Answer> {
    let rows = Rows::new(table, &request.key.text);
    let update = match &request.op {
        Op::Take { record, ttl } => return take(wire, &rows, record, *ttl),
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
            let skipped = env_prefix(namespace).len();
            let found = wire.rows(&page(table, namespace, start, cursor, &table.is_held()))?;
            return Ok(found.map(|rows| {
                let names = rows.iter().filter_map(|row| cell(row, 0).get(skipped..));
                Ok(Reply::List { names: names.map(String::from).collect(), next: next(&rows) })
            }));
        }
        Op::Prune { namespace, cursor } => return prune(wire, table, namespace, cursor),
        _ => return Err(Failure::new("has no such operation")),
    };
    let is_done = |results: Vec<ResultSet>| results.iter().any(|it| it.matched > 0);
    Ok(wire.query(&update)?.map(|results| request.op.done_if(is_done(results))))
}

pub fn may_open_transaction(op: &Op) -> bool {
    matches!(op, Op::Take { .. } | Op::Extend { .. } | Op::Release { .. })
}

fn take(wire: &mut Wire, rows: &Rows, record: &Record, ttl: Duration) -> Queried<Answer> {
    let results = match wire.query(&rows.take(record, ttl))? {
        Ok(results) => results,
        Err(error) => return Ok(Err(error)),
    };
    let holders = match (results.as_slice(), rows.table.is_multi_primary) {
        ([.., holders], true) => &holders.rows,
        ([.., usual, spare, _, _], false) if usual.matched + spare.matched > 0 => {
            return Ok(Ok(Ok(Reply::Take(Taken::Granted(None)))));
        }
        ([.., holders, _commit], false) => &holders.rows,
        _ => return Err(garbled()),
    };
    let is_ours = |row: &Row| holder(row).token == Some(record.token);
    Ok(Ok(match holders.as_slice() {
        [row] if is_ours(row) => Ok(Reply::Take(Taken::Granted(None))),
        // Two nodes gave out one row each. At least one taker sees both, and steps back.
        rivals if rivals.iter().any(is_ours) => {
            wire.query(&rows.update(Duration::ZERO, "", &has_token(&record.token)))?
                .map_err(|error| Failure::from(error).in_doubt())?;
            Err(Failure::contended())
        }
        [row, ..] if cell(row, 3) == "1" => Err(Failure::new(format!(
            "has this lock's row from {:?} in local time instead of UTC, so both could hold it",
            holder(row).holder
        ))
        .kind(FailureKind::Denied)
        .hint(USE_UTC)),
        [row, ..] => Ok(Reply::Take(Taken::Held(holder(row)))),
        [] => Err(Failure::contended()),
    }))
}

fn holder(row: &Row) -> Entry {
    let time = |column| -> Option<SystemTime> {
        Timestamp::from_microsecond(cell(row, column).parse().ok()?).ok()?.try_into().ok()
    };
    let holder = Entry::from_signature(cell(row, 0));
    Entry { acquired_at: time(1), expires_at: time(2), ..holder }
}

fn page(
    table: &LockTable,
    namespace: &str,
    start: &str,
    cursor: &Option<String>,
    condition: &str,
) -> String {
    let start = env_prefix(namespace) + start;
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
) -> Queried<Answer> {
    let days = days_before_pruning(namespace);
    let is_spent = format!("lock_until <= {NOW} - INTERVAL {days} DAY AND {IS_OURS}");
    let is_free = format!("{is_spent} AND NOT {}", table.is_held());
    let rows = match wire.rows(&page(table, namespace, "", cursor, &is_free))? {
        Ok(rows) if !rows.is_empty() => rows,
        none => return Ok(none.map(|_| Ok(Reply::Prune { count: 0, next: None }))),
    };
    let names = Vec::from_iter(rows.iter().map(|row| text(cell(row, 0)))).join(", ");
    let delete = format!("DELETE FROM {} WHERE name IN ({names}) AND {is_spent}", table.name);
    Ok(wire.query(&delete)?.map(|results| {
        let count = results.iter().map(|it| it.matched as u64).sum();
        Ok(Reply::Prune { count, next: next(&rows) })
    }))
}
