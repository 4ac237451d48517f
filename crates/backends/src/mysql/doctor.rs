//! The server's settings that could cost a lock.

use tslock_store::api::{Failure, Risk};

use super::connection::MysqlConnection;
use super::settings::Settings;
use super::sql::text;
use super::wire::cell;

pub fn risks(connection: &mut MysqlConnection, settings: &Settings) -> Result<Vec<Risk>, Failure> {
    let rows = connection.wire.rows(&format!(
        "SELECT @@innodb_flush_log_at_trx_commit IN (0, 2), engine, \
           IF(@@time_zone = 'SYSTEM', @@system_time_zone, @@time_zone) \
         FROM information_schema.tables WHERE table_schema = DATABASE() AND table_name = {}",
        text(&settings.table)
    ))??;
    let tls = settings.tls.as_ref().filter(|_| settings.requires_tls);
    let mut risks = Vec::from_iter(tls.and_then(|tls| tls.risk()));
    let Some(row) = rows.first() else { return Ok(risks) };
    let (is_lazy, engine, zone) = (cell(row, 0) == "1", cell(row, 1), cell(row, 2));
    if is_lazy {
        let problem = "it confirms a commit before that is on disk, so a crash can lose a lock";
        risks.push(Risk::new("fsync", problem, "set innodb_flush_log_at_trx_commit = 1"));
    }
    if engine != "InnoDB" {
        let problem = format!("the table's engine is {engine}, so a crash can lose a lock");
        risks.push(Risk::new("engine", problem, "run ALTER TABLE with ENGINE=InnoDB"));
    }
    if connection.locks.follows_zone && !["UTC", "+00:00", "Etc/UTC"].contains(&zone) {
        let problem = format!(
            "lock_until is a TIMESTAMP and the time zone is {zone}, so a client in another zone \
             misjudges locks, and none can be taken in an hour that daylight saving skips"
        );
        let remedy = "change the table's TIMESTAMP columns to DATETIME(3)";
        risks.push(Risk::new("time_zone", problem, remedy));
    }
    Ok(risks)
}
