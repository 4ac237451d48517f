//! What is particular to MySQL and MariaDB. The conformance suite has the rest.

#![cfg(feature = "mysql")]

mod admin;
mod connecting;
#[path = "../support/database.rs"]
mod database;
mod faults;
mod shedlock;
#[path = "../support/mod.rs"]
mod support;
mod tables;

const MANUAL: &str = include_str!("../../docs/mysql.md");
