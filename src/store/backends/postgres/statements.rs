//! One statement for each operation, and what its rows mean.
//!
//! They are unnamed and change no setting of the session, so a pooler may send each to any backend.

use std::time::{Duration, SystemTime};

use jiff::Timestamp;
use tokio_postgres::types::{ToSql, Type};
use tokio_postgres::{Client, Error, Row};

use super::refusal;
use super::table::{LOCK_TIMEOUT, Survey, Table, TimeColumn};
use crate::store::api::{Answer, Entry, Failure, Op, Record, Reply, Request};

/// In each, `$1` is the row's name and `$2` the microseconds from now until the lock ends.
pub struct Statements {
    take: String,
    extend: String,
    release: String,
    inspect: String,
    force_release: String,
    step: Duration,
}

impl Statements {
    pub fn new(table: &Table, survey: &Survey) -> Self {
        let (now, locked_at) = (clock(&survey.lock_until), clock(&survey.locked_at));
        let until = format!("{now} + $2 * interval '1 microsecond'");
        // Always true. For this transaction alone, it bounds the wait for the row, and makes the
        // commit durable without weakening a stricter setting.
        let set_up = format!(
            "set_config('lock_timeout', '{LOCK_TIMEOUT}', true) || \
             set_config('synchronous_commit', \
               replace(current_setting('synchronous_commit'), 'off', 'on'), true) IS NOT NULL"
        );
        let inspect = format!(
            "SELECT false, left(locked_by, 255), date_part('epoch', locked_at), \
             date_part('epoch', lock_until) FROM {table} WHERE name = $1 AND lock_until > {now}"
        );
        // Looking first lets a refusal write nothing and wait for nobody.
        let take = format!(
            "WITH held AS ({inspect}), taken AS (\
               INSERT INTO {table} AS old (name, lock_until, locked_at, locked_by) \
               SELECT $1, {until}, {locked_at}, $3 WHERE NOT EXISTS (TABLE held) AND {set_up} \
               ON CONFLICT (name) DO UPDATE SET lock_until = excluded.lock_until, \
                 locked_at = excluded.locked_at, locked_by = excluded.locked_by \
               WHERE (old.lock_until > {now}) IS NOT TRUE RETURNING true) \
             TABLE held UNION ALL SELECT true, NULL, NULL, NULL FROM taken"
        );
        // The row is locked before the clock is read. A plain UPDATE reads it first, and so could
        // revive a lock that ran out while it waited.
        let update = |whose: &str, more: &str| {
            format!(
                "WITH locked AS (SELECT name, lock_until FROM {table} \
                   WHERE name = $1 {whose} AND {set_up} FOR NO KEY UPDATE) \
                 UPDATE {table} AS target SET lock_until = {until} {more} \
                 WHERE name = (SELECT name FROM locked WHERE lock_until > {now}) RETURNING true"
            )
        };
        let mine = "AND right(locked_by, 37) = $3";
        let sign = format!(
            ", locked_by = $4, \
             locked_at = CASE locked_by WHEN $4 THEN locked_at ELSE {locked_at} END"
        );
        Self {
            take,
            extend: update(mine, &sign),
            release: update(mine, ""),
            force_release: update("", ""),
            inspect,
            step: survey.lock_until.step,
        }
    }

    pub async fn run(&self, client: &Client, request: &Request) -> Answer {
        let (statement, ttl, texts) = match &request.op {
            Op::Take { record, ttl } => (&self.take, *ttl, vec![signature(record)]),
            Op::Extend { token, record, ttl } => {
                (&self.extend, *ttl, vec![format!(":{token}"), signature(record)])
            }
            // The row stays, since ShedLock assumes that one which it has seen is still there.
            Op::Release { record, keep } => {
                (&self.release, *keep, vec![format!(":{}", record.token)])
            }
            Op::Clear => (&self.force_release, Duration::ZERO, Vec::new()),
            Op::Inspect => (&self.inspect, Duration::ZERO, Vec::new()),
            _ => return Err(Failure::new("keeps no side records")),
        };
        let micros = self.micros(ttl);
        let mut parameters: Vec<(&(dyn ToSql + Sync), _)> =
            vec![(&request.key.text, Type::TEXT), (&micros, Type::INT8)];
        parameters.extend(texts.iter().map(|text| (text as _, Type::TEXT)));

        let rows = client.query_typed(statement, &parameters).await;
        match rows.and_then(|rows| rows.first().map(reply).transpose()) {
            Ok(Some(reply)) => Ok(reply),
            // A rival took it after the statement had looked.
            Ok(None) if matches!(request.op, Op::Take { .. }) => Err(Failure::contended()),
            Ok(None) => Ok(Reply::Missing),
            Err(error) => Err(refusal::of(&error)),
        }
    }

    /// The column's rounding must neither shorten a lock nor keep one that was released.
    fn micros(&self, ttl: Duration) -> i64 {
        let rounding = self.step.as_micros().div_ceil(2) as i64;
        if ttl.is_zero() { -rounding } else { ttl.as_nanos().div_ceil(1000) as i64 + rounding }
    }
}

/// The database's time, in a form that the session's time zone has no effect on.
fn clock(column: &TimeColumn) -> &'static str {
    if column.has_zone { "clock_timestamp()" } else { "timezone('UTC', clock_timestamp())" }
}

fn signature(record: &Record) -> String {
    format!("{}:{}", record.holder, record.token)
}

/// A row is `true` for a write, or `false` and what holds the lock.
fn reply(row: &Row) -> Result<Reply, Error> {
    if row.try_get(0)? {
        return Ok(Reply::Done(None));
    }
    let holder = Entry::from_signature(row.try_get::<_, Option<_>>(1)?.unwrap_or_default());
    let time = |column| row.try_get::<_, Option<f64>>(column).map(|seconds| moment(seconds?));
    Ok(Reply::Held(Entry { acquired_at: time(2)?, expires_at: time(3)?, ..holder }))
}

/// `None` for `infinity`, and for other times that no calendar of a binding could show.
fn moment(seconds: f64) -> Option<SystemTime> {
    Timestamp::from_microsecond((seconds * 1e6).round() as i64).ok()?.try_into().ok()
}
