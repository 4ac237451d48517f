//! Spots a row in which another library wrote its local time, which we read as UTC.

use tslock_store::api::{Failure, FailureKind, Risk, printable};

use super::catalog::Table;
use super::wire::Wire;

/// Old releases' rows match this, and so may a few of ShedLock's.
const MAY_BE_OURS: &str =
    "coalesce(locked_by ~ ':[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$', false)";
/// In seconds: more than clocks drift, and less than any zone's offset.
const LEAST_OFFSET: u32 = 15 * 60;
const MOST_OFFSET: u32 = 13 * 3600;
const REMEDY: &str = "start ShedLock's JVM with -Duser.timezone=UTC, and then delete that row";

/// A condition on a row of the table of locks, which is called `this`.
///
/// East of UTC, a row was taken in the future. West of it, a row had ended before it was written.
/// Nothing says when that was, but its transaction id may show that it was after the last
/// checkpoint. Rows that one transaction wrote together are from a restore, and prove nothing.
pub fn is_off(table: &Table) -> String {
    let east =
        format!("date_part('epoch', locked_at) > date_part('epoch', now()) + {LEAST_OFFSET}");
    let ends = "date_part('epoch', lock_until)";
    let west = format!(
        "WHEN date_part('epoch', now()) - {ends} BETWEEN {LEAST_OFFSET} AND {MOST_OFFSET} \
         THEN (SELECT age(xmin) <= age(split_part(next_xid, ':', 2)::xid) \
           AND date_part('epoch', checkpoint_time) - {ends} > {LEAST_OFFSET} \
           FROM pg_control_checkpoint()) \
           AND NOT EXISTS (SELECT FROM {} AS other \
             WHERE other.xmin = this.xmin AND other.name <> this.name)",
        table.name
    );
    let west = if table.has_datable_rows { &west } else { "" };
    format!("CASE WHEN {MAY_BE_OURS} THEN false WHEN {east} THEN true {west} END")
}

pub fn refusal(holder: &str) -> Failure {
    Failure::new(format!(
        "has this lock's row from {holder:?} in local time instead of UTC, so both could hold it"
    ))
    .kind(FailureKind::Denied)
    .hint(REMEDY)
}

/// With time to read the whole table, our own rows serve to date the others too.
pub fn risk(wire: &mut Wire, table: &Table) -> Result<Option<Risk>, Failure> {
    let query = format!(
        "WITH rows AS (SELECT name, age(xmin), {MAY_BE_OURS} AS is_ours, {} AS is_off, \
           date_part('epoch', locked_at) AS taken, date_part('epoch', lock_until) AS ends \
           FROM {} AS this) \
         SELECT name FROM rows WHERE is_off OR NOT is_ours \
           AND (SELECT max(taken) FROM rows AS known WHERE is_ours AND known.age > rows.age) - ends \
             BETWEEN {LEAST_OFFSET} AND {MOST_OFFSET} LIMIT 1",
        is_off(table),
        table.name
    );
    Ok(wire.query(&query, &[])??.first().and_then(|row| row.text(0)).map(|name| {
        let problem = format!(
            "another library's row {:?} has times that seem to be off by a time zone, \
             so its locks and ours may overlap",
            printable(name.as_bytes())
        );
        Risk::new("time_zone", problem, REMEDY)
    }))
}
