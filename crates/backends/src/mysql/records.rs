//! Each operation on the table of side records.

use std::time::Duration;

use tslock_store::api::{Answer, LARGEST_SIDE_RECORD, Op, Reply, Request};
use tslock_store::damage::side_record;

use super::errors::DUPLICATE_KEY;
use super::sql::{NOW, PAGE, after, bytes};
use super::wire::{Queried, ResultSet, Wire, cell};

/// A record that is wanted for longer than this is kept for ever.
const LONGEST_TTL: Duration = Duration::from_secs(1000 * 365 * 86_400);

pub fn row_name(namespace: &str, name: &str) -> String {
    format!("{namespace}:{name}")
}

pub fn read(wire: &mut Wire, table: &str, requests: &[Request]) -> Queried<Vec<Answer>> {
    let selects = Vec::from_iter(requests.iter().map(|request| statements(table, request)));
    let results = wire.query(&selects.join("; "))?;
    Ok(results.map(|results| results.into_iter().map(|it| answer(&Op::Read, it)).collect()))
}

pub fn carry_out(wire: &mut Wire, table: &str, request: &Request) -> Queried<Answer> {
    Ok(match wire.query(&statements(table, request))? {
        Err(error) if error.code == DUPLICATE_KEY => Ok(request.op.unmatched()),
        outcome => {
            outcome.map(|mut results| answer(&request.op, results.pop().unwrap_or_default()))
        }
    })
}

fn statements(table: &str, Request { key, op, .. }: &Request) -> String {
    let (name, is_live) = (bytes(&key.text), format!("(expires_at <= {NOW}) IS NOT TRUE"));
    let this = format!("name = {name} AND {is_live}");
    // No UTF-8 has the byte that ends the range.
    let starting = |start: String| {
        format!(
            "name >= {} AND name < {}",
            bytes(&start),
            bytes([start.as_bytes(), &[0xff]].concat())
        )
    };
    match op {
        Op::Replace { expected, value: Some(value), ttl } => {
            let end = ttl.filter(|&ttl| ttl < LONGEST_TTL).map_or("NULL".into(), after);
            let set = format!("SET value = {}, expires_at = {end}", bytes(&**value));
            match expected {
                Some(old) => {
                    format!("UPDATE {table} {set} WHERE {this} AND value = {}", bytes(&**old))
                }
                None => format!(
                    "DELETE FROM {table} WHERE name = {name} AND expires_at <= {NOW}; \
                     INSERT INTO {table} {set}, name = {name}"
                ),
            }
        }
        Op::Replace { expected: Some(old), .. } => {
            format!("DELETE FROM {table} WHERE {this} AND value = {}", bytes(&**old))
        }
        Op::Clear => format!("DELETE FROM {table} WHERE {this}"),
        Op::List { namespace, prefix, cursor } => format!(
            "SELECT name FROM {table} WHERE {} AND name > {} AND {is_live} \
             ORDER BY name LIMIT {PAGE}",
            starting(row_name(namespace, prefix)),
            bytes(cursor.as_deref().unwrap_or_default()),
        ),
        Op::Prune { namespace, .. } => format!(
            "DELETE FROM {table} WHERE {} AND expires_at <= {NOW} ORDER BY name LIMIT {PAGE}",
            starting(row_name(namespace, "")),
        ),
        _ => format!("SELECT LEFT(value, {}) FROM {table} WHERE {this}", LARGEST_SIDE_RECORD + 1),
    }
}

pub fn answer(op: &Op, ResultSet { matched, rows }: ResultSet) -> Answer {
    Ok(match op {
        Op::Read => match rows.iter().flatten().next() {
            Some(value) => Reply::record(side_record(value)?),
            None => Reply::Read(None),
        },
        Op::Replace { expected: None, value: None, .. } => op.done_if(rows.is_empty())?,
        Op::List { namespace, .. } => {
            let names = rows.iter().filter_map(|row| cell(row, 0).get(namespace.len() + 1..));
            let last = rows.get(PAGE - 1).map(|last| cell(last, 0));
            let next = last.filter(|name| !name.is_empty()).map(String::from);
            Reply::List { names: names.map(String::from).collect(), next }
        }
        Op::Prune { .. } => {
            Reply::Prune { count: matched as u64, next: (matched == PAGE).then(String::new) }
        }
        _ => op.done_if(matched > 0)?,
    })
}
