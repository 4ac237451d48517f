//! What is particular to MySQL and MariaDB. The conformance suite has the rest.

#![cfg(all(feature = "mysql", feature = "cli"))]

mod admin;
mod backups;
mod cluster;
mod connecting;
#[path = "../support/database.rs"]
mod database;
mod faults;
mod logins;
mod shedlock;
#[path = "../support/mod.rs"]
mod support;
mod tables;

const MANUAL: &str = include_str!("../../docs/mysql.md");
