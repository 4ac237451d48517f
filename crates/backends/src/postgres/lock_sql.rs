//! One statement for each operation on the table of locks.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use jiff::Timestamp;
use tslock_store::api::{Entry, Key, Op, env_prefix, shorten};

use super::catalog::{Table, TimeColumn};
use super::statement::{PAGE, Sql, Statement, after, micros, rows_named};
use super::wire::Row;
use super::zone;
use crate::shedlock::days_before_pruning;

pub const COLUMNS: &str = "name varchar(64) PRIMARY KEY, lock_until timestamp NOT NULL, \
    locked_at timestamp NOT NULL, locked_by varchar(255) NOT NULL";
pub const RIGHTS: &str = "SELECT, INSERT, UPDATE";

/// ShedLock's holder may end in a UUID too, such as a pod's, but not in one of version 8.
const IS_OURS: &str =
    "locked_by ~ ':[0-9a-f]{8}-[0-9a-f]{4}-8[0-9a-f]{3}-[0-9a-f]{4}-[0-9a-f]{12}$'";
const LONGEST_NAME: usize = 64;
/// The rows of ticks and slots, whose names may have been cut short before the colon.
const OTHER_KINDS: &str =
    r"^[-A-Za-z0-9_.:/]+[+]((tick|slot):|(t|ti|tic|tick|s|sl|slo|slot)?#.{43}$)";

pub struct LockSql {
    take: Arc<Sql>,
    extend: Arc<Sql>,
    release: Arc<Sql>,
    clear: Arc<Sql>,
    pub inspect: Arc<Sql>,
    list: Arc<Sql>,
    prune: Arc<Sql>,
    step: Duration,
}

pub fn row_name(namespace: &str, name: &str) -> String {
    shorten(env_prefix(namespace) + name, LONGEST_NAME, |_| 1)
}

impl LockSql {
    /// `None` if the table lacks the columns of time.
    pub fn new(table: &Table) -> Option<Self> {
        let ([lock_until, locked_at], is_off) = (table.time_columns?, zone::is_off(table));
        let table = &table.name;
        let (now, started) = (clock(lock_until), clock(locked_at));
        let until = after(now);
        let entry = "left(locked_by, 255), date_part('epoch', locked_at), \
            date_part('epoch', lock_until)";
        // Looking first lets a refusal write nothing and wait for nobody. A retry that finds its
        // own row writes it again, since the first wait for a standby may have been cut short.
        // A row that another transaction has locked is skipped, since callers who waited for it
        // would take up the connections that other names need.
        let take = format!(
            "WITH seen AS (SELECT false, {entry}, {is_off} AS is_off, lock_until > {now} AS is_live \
               FROM {table} AS this WHERE name = $1), \
             held AS (SELECT * FROM seen WHERE is_live OR is_off), \
             taken AS (INSERT INTO {table} AS old (name, lock_until, locked_at, locked_by) \
               SELECT $1, {until}, {started}, $3 WHERE CASE WHEN EXISTS (TABLE held) THEN false \
                 WHEN EXISTS (TABLE seen) THEN EXISTS (SELECT FROM {table} WHERE name = $1 \
                   FOR NO KEY UPDATE SKIP LOCKED) ELSE true END \
               ON CONFLICT (name) DO UPDATE SET lock_until = excluded.lock_until, \
                 locked_at = excluded.locked_at, locked_by = excluded.locked_by \
               WHERE (old.lock_until > {now}) IS NOT TRUE RETURNING true), \
             repeated AS (UPDATE {table} AS target SET locked_by = $3 \
               WHERE name = $1 AND locked_by = $3 AND EXISTS (TABLE held)) \
             TABLE held UNION ALL SELECT true, NULL, NULL, NULL, NULL, NULL FROM taken"
        );
        // The row is locked before the clock is read. A plain UPDATE reads it first, and so could
        // revive a lock that ran out while it waited.
        let update = |whose: &str, more: &str| {
            format!(
                "WITH locked AS (SELECT name, lock_until FROM {table} \
                   WHERE name = $1 {whose} FOR NO KEY UPDATE) \
                 UPDATE {table} AS target SET lock_until = {until} {more} \
                 WHERE name = (SELECT name FROM locked WHERE lock_until > {now}) RETURNING true"
            )
        };
        let mine = "AND right(locked_by, 37) = $3";
        let sign = format!(
            ", locked_by = $4, locked_at = CASE locked_by WHEN $4 THEN locked_at ELSE {started} END"
        );
        let inspect =
            format!("SELECT place, {entry} FROM {} WHERE lock_until > {now}", rows_named(table));
        // `$1` is the namespace's prefix, and `$2` what the name starts with.
        let named = format!(
            "FROM {table} WHERE left(name, length($2)) = $2 AND length(name) <= {LONGEST_NAME} \
             AND ($1 <> '' OR name !~ '{OTHER_KINDS}')"
        );
        let list = format!(
            "SELECT substr(name, length($1) + 1), name {named} \
             AND name > $3 AND lock_until > {now} ORDER BY name LIMIT {PAGE}"
        );
        let prune = format!(
            "DELETE FROM {table} AS target WHERE name = ANY (ARRAY(SELECT name {named} \
               AND lock_until <= {now} - make_interval(days => $3::text::int) AND {IS_OURS} \
               LIMIT {PAGE} FOR UPDATE SKIP LOCKED)) \
             RETURNING true"
        );
        Some(Self {
            take: Sql::new("take", take),
            extend: Sql::new("extend", update(mine, &sign)),
            release: Sql::new("release", update(mine, "")),
            clear: Sql::new("clear", update("", "")),
            inspect: Sql::new("inspect", inspect),
            list: Sql::new("list", list),
            prune: Sql::new("prune", prune),
            step: lock_until.step,
        })
    }

    /// For any but `Inspect`, of which many share a statement.
    pub fn statement(&self, key: &Key, op: &Op) -> Option<Statement> {
        let name = key.text.clone();
        Some(match op {
            Op::Take { record, ttl } => {
                self.take.with([name, self.micros(*ttl), record.signature()])
            }
            Op::Extend { token, record, ttl } => {
                self.extend.with([name, self.micros(*ttl), format!(":{token}"), record.signature()])
            }
            // The row stays, since ShedLock assumes that one which it has seen is still there.
            Op::Release { record, keep } => {
                self.release.with([name, self.micros(*keep), format!(":{}", record.token)])
            }
            Op::Clear => self.clear.with([name, self.micros(Duration::ZERO)]),
            Op::List { namespace, prefix: start, cursor } => {
                let cursor = cursor.clone().unwrap_or_default();
                self.list.with([env_prefix(namespace), env_prefix(namespace) + start, cursor])
            }
            Op::Prune { namespace, .. } => {
                let days = days_before_pruning(namespace).to_string();
                self.prune.with([env_prefix(namespace), env_prefix(namespace), days])
            }
            _ => return None,
        })
    }

    /// The column's rounding must neither shorten a lock nor keep one that was released.
    fn micros(&self, ttl: Duration) -> String {
        let rounding = self.step.as_micros().div_ceil(2) as i64;
        if ttl.is_zero() { -rounding } else { micros(ttl).saturating_add(rounding) }.to_string()
    }
}

/// The database's time, in a form that the session's time zone has no effect on.
fn clock(column: TimeColumn) -> &'static str {
    if column.has_zone { "clock_timestamp()" } else { "timezone('UTC', clock_timestamp())" }
}

/// What holds the lock, from a row of `take` or `inspect`.
pub fn entry(row: &Row) -> Entry {
    let time = |column| moment(row.number(column)?);
    let holder = Entry::from_signature(row.text(1).unwrap_or_default());
    Entry { acquired_at: time(2), expires_at: time(3), ..holder }
}

/// `None` for `infinity`, and for other times that no calendar of a binding could show.
fn moment(seconds: f64) -> Option<SystemTime> {
    Timestamp::from_microsecond((seconds * 1e6).round() as i64).ok()?.try_into().ok()
}
