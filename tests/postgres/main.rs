//! What is particular to PostgreSQL. `psql` plays the administrator and the other libraries.

#![cfg(feature = "postgres")]

mod command;
mod connecting;
#[path = "../support/database.rs"]
mod database;
mod failover;
mod faults;
mod psql;
mod records;
mod setup;
mod shedlock;
#[path = "../support/mod.rs"]
mod support;
mod table;
mod tls;
mod urls;
mod variables;

const PAGE: &str = include_str!("../../docs/postgres.md");

/// Leaves out the risk of plain text, which most of these servers have.
fn doctor(url: &str) -> (bool, Vec<&'static str>) {
    let (holds_locks, mut risks) = database::doctor(url);
    risks.retain(|&code| code != "unencrypted");
    (holds_locks, risks)
}
