//! Dumps, restores, and tools that drop the tables.

use std::thread::{scope, sleep};

use tslock::{Client, Options, RunResult, binding};

use crate::admin::{Transaction, USER, dump, is_oracles, sql};
use crate::database::{connect, fails_with, hour, locks};
use crate::shedlock::shedlock_tries;
use crate::support::{Server, eventually, leased, secs};

/// What a stock `mysqldump` does, and what one with `--lock-all-tables` does.
const BACKUPS: [&str; 2] = ["LOCK TABLES shedlock READ LOCAL", "FLUSH TABLES WITH READ LOCK"];
const HAS_RUN_OUT: &str = "SELECT lock_until < UTC_TIMESTAMP(3) FROM shedlock WHERE name = 'job'";
const WAITING: &str = "SELECT COUNT(*) FROM information_schema.processlist \
    WHERE info LIKE 'UPDATE%' AND state LIKE 'Waiting%'";

fn bills(client: &Client) -> Result<bool, String> {
    let outcome = client.run("bill", &Options::new().once("dec"), |_| Ok::<_, ()>(()));
    outcome.map(|it| it.executed).map_err(|error| error.to_string())
}

/// Starts a backup when the lock has only seconds left.
fn start_near_the_end(server: &Server, backup: &str) -> Transaction {
    let shorten = "UPDATE shedlock SET lock_until = UTC_TIMESTAMP(3) + INTERVAL 5 SECOND";
    Transaction::begin(server, &format!("{shorten}; COMMIT; {backup}"))
}

fn init(server: &Server) -> Vec<String> {
    binding::connect(Client::builder().url(&server.url).timeout(secs(20))).unwrap().init().unwrap()
}

#[test]
fn a_lock_is_renewed_while_a_backup_has_locked_its_table() {
    for backup in BACKUPS {
        let server = Server::start("mysql");
        let (holder, rival) = (connect(&server.relay_url()), connect(&server.url));
        let lock = holder.acquire("job", &hour()).unwrap();
        let backup = start_near_the_end(&server, backup);
        lock.extend(secs(600)).unwrap();
        eventually("the row has run out", || sql(&server, HAS_RUN_OUT) == "1");
        lock.extend(secs(600)).unwrap();
        eventually("only the last renewal waits", || sql(&server, WAITING) == "1");
        assert_eq!(rival.acquire("job", &hour()).unwrap_err().holder(), Some("me"));
        assert_eq!(rival.list("").unwrap().len(), 1);

        server.tell("relay.drop_connections");
        scope(|scope| {
            let shedlock = scope.spawn(|| shedlock_tries(&server, "job"));
            eventually("ShedLock waits too", || sql(&server, WAITING) == "2");
            // The server looks at a waiting session's connection every second.
            sleep(secs(2));
            drop(backup);
            assert!(!shedlock.join().unwrap(), "two holders");
        });
        eventually("the renewal has landed", || sql(&server, HAS_RUN_OUT) == "0");
        assert!(rival.try_lock("job", &hour()).unwrap().is_none());
        assert!(lock.unlock().unwrap());
        locks(&rival);
    }
}

#[test]
fn a_holder_that_goes_silent_during_a_backup_loses_its_lock() {
    let server = Server::start("mysql");
    let (holder, rival) = (connect(&server.url), connect(&server.url));
    let lock = holder.acquire("job", &hour()).unwrap();
    let backup = start_near_the_end(&server, BACKUPS[0]);
    lock.extend(secs(5)).unwrap();
    eventually("it is free", || rival.status("job").unwrap().is_none());
    assert!(lock.is_lost());
    drop(backup);
    locks(&rival);
}

#[test]
#[ignore = "make soak"]
fn a_job_outlasts_a_backup_that_is_longer_than_the_default_lease() {
    let server = Server::start("mysql");
    let client = Client::connect(&server.url).unwrap();
    for options in [Options::new(), leased(secs(6))] {
        let outcome = client.execute_with_lock("job", &options, |_| {
            let _backup = Transaction::begin(&server, BACKUPS[0]);
            sleep(secs(45));
        });
        assert!(!outcome.unwrap().lock_lost);
    }
}

#[test]
#[ignore = "make soak"]
fn a_result_outwaits_a_backup_that_is_longer_than_any_outage() {
    let server = Server::start("mysql");
    let client = Client::connect(&server.url).unwrap();
    scope(|scope| {
        let outcome = client.run("bill", &Options::new().once("dec"), |_| {
            let backup = Transaction::begin(&server, BACKUPS[1]);
            scope.spawn(|| {
                sleep(secs(140));
                drop(backup);
            });
            Ok::<_, ()>(())
        });
        assert!(outcome.unwrap().executed);
        // The command exits here.
        assert_eq!(client.history("bill").unwrap()[0].result, RunResult::Succeeded);
    });
}

#[test]
fn a_dropped_table_is_an_error_until_it_is_restored_or_made_again() {
    let server = Server::start("mysql");
    let running = connect(&server.url);
    assert_eq!(bills(&running), Ok(true));
    let backup = dump(&server);
    for tables in ["shedlock_tslock", "shedlock", "shedlock, shedlock_tslock"] {
        sql(&server, &format!("DROP TABLE {tables}"));
        for client in [&running, &connect(&server.url)] {
            let error = match tables {
                "shedlock" => fails_with(client, "`shedlock`"),
                _ => bills(client).unwrap_err(),
            };
            assert!(
                error.contains("has lost the table") && error.contains("tslock init"),
                "{error}"
            );
        }
        sql(&server, &backup);
        assert_eq!(bills(&running), Ok(false));
    }
    sql(&server, "DROP TABLE shedlock_tslock");
    let made = ["found the table `app`.`shedlock`", "created the table `app`.`shedlock_tslock`"];
    assert_eq!(init(&server), made);
    assert_eq!(bills(&running), Ok(true));
}

#[test]
fn tables_that_another_made_are_watched_too() {
    let server = Server::start("mysql");
    let core = binding::connect(Client::builder().url(&server.url)).unwrap();
    sql(&server, &core.init_script().unwrap().unwrap().replace("`app`@'%'", USER));
    locks(&connect(&server.url));
    sql(&server, "DROP TABLE shedlock, shedlock_tslock");
    fails_with(&connect(&server.url), "has lost the table");
}

#[test]
fn the_right_to_create_tables_alone_never_hides_a_loss() {
    let server = Server::start("mysql");
    sql(&server, &format!("REVOKE ALL ON app.* FROM {USER}"));
    sql(&server, &format!("GRANT SELECT, INSERT, UPDATE, DELETE, CREATE ON app.* TO {USER}"));
    assert_eq!(bills(&connect(&server.url)), Ok(true));
    sql(&server, "CREATE TABLE alembic_version (id INT); DROP TABLE shedlock, shedlock_tslock");
    let cause = if is_oracles() { "may have lost it" } else { "has lost the table" };
    fails_with(&connect(&server.url), cause);
    init(&server);
    assert_eq!(bills(&connect(&server.url)), Ok(true));
}

#[test]
fn clients_that_start_together_beside_other_tables_see_no_loss() {
    let server = Server::start("mysql");
    sql(&server, "CREATE TABLE invoices (id INT)");
    let options = Options::new().once("dec").wait(secs(60));
    let run = || connect(&server.url).run("bill", &options, |_| Ok::<_, ()>(())).unwrap().executed;
    let runs = scope(|scope| [(); 8].map(|()| scope.spawn(run)).map(|it| it.join().unwrap()));
    assert_eq!(runs.iter().filter(|&&ran| ran).count(), 1);
}
