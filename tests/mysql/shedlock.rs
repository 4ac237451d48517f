//! Sharing ShedLock's table, as its README defines it, with the statements that it runs.

use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use tslock::Options;

use crate::admin::{sql, try_sql};
use crate::database::{connect, doctor, fails_with, hour, locks};
use crate::support::{Server, ms, secs};

fn with_table(options: &str) -> Server {
    let server = Server::start("mysql");
    let columns = "name VARCHAR(64) NOT NULL, lock_until TIMESTAMP(3) NOT NULL, \
        locked_at TIMESTAMP(3) NOT NULL DEFAULT CURRENT_TIMESTAMP(3), \
        locked_by VARCHAR(255) NOT NULL, PRIMARY KEY (name)";
    sql(&server, &format!("CREATE TABLE shedlock ({columns}) {options}"));
    server
}

fn shedlock_takes(server: &Server, name: &str) -> bool {
    let (now, until) = ("UTC_TIMESTAMP(3)", "UTC_TIMESTAMP(3) + INTERVAL 1 HOUR");
    let counts = sql(
        server,
        &format!(
            "INSERT IGNORE INTO shedlock VALUES ('{name}', {until}, {now}, 'jvm'); \
             SELECT ROW_COUNT(); \
             UPDATE shedlock SET lock_until = {until}, locked_at = {now}, locked_by = 'jvm' \
               WHERE name = '{name}' AND lock_until <= {now}; \
             SELECT ROW_COUNT()"
        ),
    );
    counts.contains('1')
}

/// Its UPDATE alone, which it takes as refused if that fails.
pub fn shedlock_tries(server: &Server, name: &str) -> bool {
    let update = format!(
        "UPDATE shedlock SET lock_until = UTC_TIMESTAMP(3) + INTERVAL 1 HOUR, locked_by = 'jvm' \
         WHERE name = '{name}' AND lock_until <= UTC_TIMESTAMP(3); SELECT ROW_COUNT()"
    );
    try_sql(server, &update).is_ok_and(|count| count == "1")
}

fn shedlock_unlocks(server: &Server) {
    sql(server, "UPDATE shedlock SET lock_until = UTC_TIMESTAMP(3) WHERE locked_by = 'jvm'");
}

#[test]
fn each_excludes_the_other_however_the_row_was_last_spelled() {
    let server = with_table("COLLATE utf8mb4_general_ci");
    let client = connect(&server.url);
    for name in ["nightlyReport", "nightlyreport", "tâche"] {
        assert!(shedlock_takes(&server, name));
        assert_eq!(client.acquire(name, &hour()).unwrap_err().holder(), Some("jvm"));
        assert_eq!(client.status(name).unwrap().unwrap().holder, "jvm");
        shedlock_unlocks(&server);

        let lock = client.acquire(name, &hour()).unwrap();
        assert!(!shedlock_takes(&server, name));
        assert!(lock.unlock().unwrap());
    }
    assert!(doctor(&server.url).1.contains(&"time_zone"));
}

#[test]
fn names_stay_distinct_in_a_table_that_confuses_them_or_cannot_store_them() {
    let server = with_table("");
    let names = ["job", "Job", "job ", "jöb", "deploy-🚀", "deploy-🐢", "日本語"];
    for collation in ["utf8mb4_general_ci", "utf8mb3_general_ci", "latin1_swedish_ci"] {
        let charset = collation.split('_').next().unwrap();
        let convert = format!("CONVERT TO CHARACTER SET {charset} COLLATE {collation}");
        sql(&server, &format!("TRUNCATE shedlock; ALTER TABLE shedlock {convert}"));
        let builder = tslock::Client::builder().url(&server.url).timeout(secs(10));
        let (a, b) = (builder.holder("🐢").connect().unwrap(), connect(&server.url));
        let locks = names.map(|name| a.acquire(name, &hour()).unwrap());
        assert_eq!(b.list("").unwrap().len(), names.len(), "{collation}");
        // Once `job` is free, so is the row that `Job` would have had.
        for lock in locks {
            assert!(b.try_lock(lock.name(), &hour()).unwrap().is_none(), "{}", lock.name());
            lock.extend(secs(60)).unwrap();
            assert!(lock.unlock().unwrap(), "{collation}: {}", lock.name());
            assert_eq!(b.status(lock.name()).unwrap(), None);
        }
    }
    let spare = "SELECT name FROM shedlock WHERE name LIKE BINARY 'Job#%'";
    assert_eq!(sql(&server, spare), "Job#rWF6D91X4_S467J_b2BHC8RGiq3sKQ21fmEvdRdndF0");
}

#[test]
fn spellings_that_compete_for_one_row_never_have_two_holders() {
    let server = with_table("COLLATE utf8mb4_general_ci");
    let client = connect(&format!("{}?env=pruned", server.url));
    let spellings = ["job", "Job", "JOB"].map(|name| (name, AtomicBool::new(false)));
    let options = Options::new().wait(secs(120)).retry_interval(ms(5));
    let contend = |(name, inside): &(&str, AtomicBool)| {
        for _ in 0..15 {
            let task = |_: &tslock::Lock| {
                assert!(!inside.swap(true, Ordering::SeqCst), "two holders");
                client.prune().unwrap();
                inside.store(false, Ordering::SeqCst);
            };
            let outcome = client.execute_with_lock(name, &options, task).unwrap();
            assert!(outcome.executed && !outcome.lock_lost);
        }
    };
    thread::scope(|scope| {
        for spelling in spellings.iter().cycle().take(9) {
            scope.spawn(|| contend(spelling));
        }
    });
}

#[test]
fn prune_leaves_a_row_that_shedlock_may_count_on() {
    let server = with_table("");
    let (client, prod) = (connect(&server.url), connect(&format!("{}?env=prod", server.url)));
    [&client, &prod].into_iter().for_each(locks);
    assert_eq!(prod.prune().unwrap(), 1);
    for (days, pruned) in [(0, 0), (31, 0), (36, 1)] {
        let then = format!("UTC_TIMESTAMP() - INTERVAL {days} DAY");
        sql(&server, &format!("UPDATE shedlock SET lock_until = {then}"));
        assert_eq!(client.prune().unwrap(), pruned);
        assert_eq!(shedlock_tries(&server, "job"), pruned == 0);
        client.force_unlock("job").unwrap();
        locks(&client);
    }
}

#[test]
fn prune_leaves_a_row_whose_holder_only_looks_like_ours() {
    let server = with_table("");
    let holder = "pod:1b4e28ba-2fa1-41d2-883f-0016d3cca427";
    sql(
        &server,
        &format!("INSERT shedlock VALUES ('job', '2020-01-01', '2020-01-01', '{holder}')"),
    );
    assert_eq!(connect(&server.url).prune().unwrap(), 0);
}

#[test]
fn a_row_in_local_time_is_an_error_and_the_remedy_works() {
    let server = Server::start("mysql");
    let client = connect(&server.url);
    locks(&client);
    // As its jOOQ provider does, with the session's own clock.
    let jooq_takes = |zone: &str| {
        let hold =
            "lock_until = NOW(3) + INTERVAL 10 MINUTE, locked_at = NOW(3), locked_by = 'jvm'";
        let update = format!("UPDATE shedlock SET {hold} WHERE lock_until <= NOW(3)");
        sql(&server, &format!("SET time_zone = '{zone}'; {update}; SELECT ROW_COUNT()")) != "0"
    };
    assert!(jooq_takes("+01:00"));
    fails_with(&client, "forceConnectionTimeZoneToSession=true");
    assert!(doctor(&server.url).1.contains(&"time_zone"));

    assert!(client.force_unlock("job").unwrap());
    sql(&server, "DELETE FROM shedlock WHERE name <> 'job'");
    let lock = client.acquire("job", &hour()).unwrap();
    assert!(!jooq_takes("+00:00") && lock.unlock().unwrap() && jooq_takes("+00:00"));
    assert!(client.try_lock("job", &hour()).unwrap().is_none());
}
