//! What is particular to PostgreSQL. `psql` plays the administrator and the other libraries.

#![cfg(feature = "postgres")]

mod connecting;
#[path = "../support/database.rs"]
mod database;
mod failover;
mod faults;
mod psql;
mod records;
mod shedlock;
#[path = "../support/mod.rs"]
mod support;
mod table;
mod tls;
mod urls;

const PAGE: &str = include_str!("../../docs/postgres.md");
