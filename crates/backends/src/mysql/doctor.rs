//! The server's settings that could cost a lock.

use tslock_store::api::{Failure, Risk, printable};

use super::connection::MysqlConnection;
use super::lock_rows::is_in_local_time;
use super::locks::USE_UTC;
use super::schema::Table;
use super::settings::Settings;
use super::wire::{Transport, cell};

pub fn risks(connection: &mut MysqlConnection, settings: &Settings) -> Vec<Risk> {
    let mut risks = Vec::from_iter(of_transport(connection.wire.transport, settings));
    for table in Table::ALL {
        if let Some(engine) = connection.survey.engine(table, settings).filter(|&it| it != "InnoDB")
        {
            let (name, engine) = (table.quoted(settings), printable(engine.as_bytes()));
            let problem = format!("the engine of {name} is {engine}, so a crash can lose a lock");
            risks.push(Risk::new("engine", problem, "run ALTER TABLE with ENGINE=InnoDB"));
        }
    }
    for (what, found) in [
        ("when commits reach the disk", of_commits(connection)),
        ("its time zones", of_zones(connection)),
    ] {
        risks.extend(Risk::checked(what, found));
    }
    risks
}

fn of_transport(transport: Transport, settings: &Settings) -> Option<Risk> {
    if transport != Transport::Plain {
        return settings.tls.as_ref().filter(|_| transport == Transport::Tls)?.risk();
    }
    let mut problem =
        String::from("the connection is not encrypted, so anyone on the way could grant any lock");
    if settings.may_fetch_key {
        problem += ", and learn the password by passing off a public key as the server's";
    }
    let remedy = "give the server TLS, and add ?ssl-mode=VERIFY_IDENTITY to the URL";
    Some(Risk::new("unencrypted", problem, remedy))
}

fn of_commits(connection: &mut MysqlConnection) -> Result<Option<Risk>, Failure> {
    let rows = connection.wire.rows("SELECT @@innodb_flush_log_at_trx_commit IN (0, 2)")??;
    let problem = "it confirms a commit before that is on disk, so a crash can lose a lock";
    let risk = Risk::new("fsync", problem, "set innodb_flush_log_at_trx_commit = 1");
    Ok(rows.iter().any(|row| cell(row, 0) == "1").then_some(risk))
}

fn of_zones(connection: &mut MysqlConnection) -> Result<Option<Risk>, Failure> {
    let rows = connection.wire.rows(&format!(
        "SELECT IF(@@time_zone = 'SYSTEM', @@system_time_zone, @@time_zone), MIN(name) \
         FROM {} WHERE {}",
        connection.locks.name,
        is_in_local_time(),
    ))??;
    let column = |at| rows.first().map_or(String::new(), |row| printable(cell(row, at).as_bytes()));
    let (zone, name) = (column(0), column(1));
    if !name.is_empty() {
        let problem = format!(
            "the row {name:?} is in local time instead of UTC, so its locks and ours may overlap"
        );
        return Ok(Some(Risk::new("time_zone", problem, USE_UTC)));
    }
    let problem = format!(
        "lock_until is a TIMESTAMP and the time zone is {zone}, so a client in another zone \
         misjudges locks, and none can be taken in an hour that daylight saving skips"
    );
    let remedy = "change the table's TIMESTAMP columns to DATETIME(3)";
    let is_utc = ["UTC", "+00:00", "Etc/UTC"].contains(&&*zone);
    Ok((connection.locks.follows_zone && !is_utc).then(|| Risk::new("time_zone", problem, remedy)))
}
