//! What is stored, and in which tables.

use std::time::{Duration, SystemTime};

use tslock::Options;

use crate::MANUAL;
use crate::admin::{USER, sql};
use crate::database::{connect, doctor, examples, fails_with, hour, locks};
use crate::support::{Server, ms};

#[test]
fn rows_keep_their_format() {
    let server = Server::start("mysql");
    let client = connect(&format!("{}?env=prod", server.url));
    let _lock = client.acquire("job", &hour().fence(true).tick(Duration::from_secs(60))).unwrap();
    let plain = connect(&server.url);
    let _plain = plain.acquire("job", &hour()).unwrap();
    assert_eq!(
        sql(&server, "SELECT name FROM shedlock ORDER BY 1"),
        "job\nprod+tick:job\nprod:job"
    );
    let row = "SELECT locked_by REGEXP '^me:[-0-9a-f]{36}$', \
        TIMESTAMPDIFF(SECOND, locked_at, lock_until), \
        ABS(TIMESTAMPDIFF(MINUTE, locked_at, UTC_TIMESTAMP())) FROM shedlock WHERE name = 'prod:job'";
    assert_eq!(sql(&server, row), "1\t3600\t0");
    let record = "SELECT JSON_EXTRACT(CONVERT(value USING utf8mb4), '$.version'), \
        TIMESTAMPDIFF(DAY, UTC_TIMESTAMP() - INTERVAL 1 HOUR, expires_at) \
        FROM shedlock_tslock WHERE name = 'prod+fence:job'";
    assert_eq!(sql(&server, record), "1\t30");
}

#[test]
fn the_manuals_tables_and_grants_are_enough_and_each_missing_one_is_named() {
    let server = Server::start("mysql");
    sql(&server, &format!("REVOKE ALL ON app.* FROM {USER}; CREATE TABLE other (id INT)"));
    sql(&server, &format!("GRANT SELECT ON other TO {USER}"));
    let client = connect(&server.url);
    fails_with(&client, "CREATE TABLE IF NOT EXISTS `app`.`shedlock`");

    let scripts = Vec::from_iter(examples(MANUAL, "sql").map(|it| it.replace("'app'@'%'", USER)));
    sql(&server, &scripts[0]);
    locks(&client);
    let tick = Options::new().tick(Duration::from_secs(60));
    let refusal = client.execute_with_lock("tick", &tick, |_| ()).unwrap_err().to_string();
    assert!(refusal.contains("GRANT SELECT, INSERT, UPDATE, DELETE ON"), "{refusal}");
    let once = || client.run("job", &Options::new().once("v1"), |_| Ok::<_, ()>(()));
    let refusal = once().unwrap_err().to_string();
    assert!(refusal.contains("GRANT SELECT, INSERT, UPDATE, DELETE ON"), "{refusal}");
    let age = || sql(&server, "UPDATE shedlock SET lock_until = '2020-01-01'");
    age();
    assert!(client.prune().unwrap_err().to_string().contains("needs DELETE on"));

    sql(&server, &scripts[1]);
    assert!(once().unwrap().executed && !once().unwrap().executed);
    age();
    assert!(client.prune().unwrap() > 0);

    sql(&server, &format!("REVOKE UPDATE ON shedlock FROM {USER}"));
    fails_with(&client, "needs SELECT, INSERT and UPDATE");
}

#[test]
fn a_table_that_could_not_exclude_is_refused() {
    let server = Server::start("mysql");
    let rest = "locked_at DATETIME, locked_by VARCHAR(255)";
    for (columns, why) in [
        ("name VARCHAR(64), lock_until DATETIME", "not its primary key"),
        ("name VARCHAR(64), lock_until DATETIME, PRIMARY KEY (name, lock_until)", "primary key"),
        ("name VARCHAR(64), lock_until DATETIME, PRIMARY KEY (name(8))", "primary key"),
        ("name CHAR(64) PRIMARY KEY, lock_until DATETIME", "no VARCHAR of 64"),
        ("name VARCHAR(64) PRIMARY KEY, lock_until DATE", "neither a DATETIME"),
        ("name VARCHAR(64) PRIMARY KEY", "no column lock_until"),
    ] {
        sql(&server, &format!("CREATE TABLE shedlock ({columns}, {rest})"));
        fails_with(&connect(&server.url), why);
        sql(&server, "DROP TABLE shedlock");
    }
    sql(&server, "CREATE TABLE SHEDLOCK (id INT)");
    fails_with(&connect(&server.url), "but has SHEDLOCK");
    locks(&connect(&format!("{}?table=odd`;%20name", server.url)));
}

#[test]
fn whole_seconds_neither_shorten_a_lock_nor_keep_a_released_one() {
    let server = Server::start("mysql");
    let columns = "name VARCHAR(64) PRIMARY KEY, lock_until DATETIME, locked_at DATETIME, \
        locked_by VARCHAR(255)";
    sql(&server, &format!("CREATE TABLE shedlock ({columns}) ENGINE=MyISAM"));
    let client = connect(&server.url);
    for _ in 0..8 {
        let least = SystemTime::now() + Duration::from_secs(3600);
        let lock = client.acquire("job", &hour()).unwrap();
        assert!(client.status("job").unwrap().unwrap().expires_at.unwrap() >= least);
        assert!(lock.unlock().unwrap());
        std::thread::sleep(ms(130));
    }
    let risks = vec!["unencrypted", "engine", "fsync"];
    assert_eq!(doctor(&format!("{}?ssl=false", server.url)), (true, risks));
}

#[test]
fn long_lists_and_prunes_go_a_page_at_a_time() {
    let server = Server::start("mysql");
    let client = connect(&server.url);
    drop(client.acquire("job", &hour().fence(true)).unwrap());
    let rows = |row: fn(u32) -> String| Vec::from_iter((0..600).map(row)).join(", ");
    let locks = rows(|n| {
        format!("('job-{n}', '2999-01-01', '2020-01-01', 'a:00000000-0000-8000-8000-{n:012}')")
    });
    let records = rows(|n| format!("('default+fence:job-{n}', '{{}}', '2020-01-01')"));
    sql(
        &server,
        &format!("INSERT shedlock VALUES {locks}; INSERT shedlock_tslock VALUES {records}"),
    );
    assert_eq!(client.list("job-").unwrap().len(), 600);
    sql(&server, "UPDATE shedlock SET lock_until = '2020-01-01'");
    assert_eq!(client.prune().unwrap(), 1201);
}
