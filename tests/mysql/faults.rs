//! A database that is busy, full, read-only or changed under its clients.

use futures_lite::future::block_on;
use futures_util::future::join_all;
use tslock::Client;

use crate::admin::{Transaction, USER, sql};
use crate::database::{connect, fails_with, hour, locks};
use crate::support::{Server, ms, secs};

#[test]
fn a_row_that_a_transaction_has_locked_fails_alone() {
    let server = Server::start("mysql");
    // The server waits a second for the row, so the last try is still waiting when this time is up.
    let client = Client::builder().url(&server.url).timeout(ms(3500)).connect().unwrap();
    locks(&client);
    let other = client.acquire("other", &hour()).unwrap();
    let open =
        Transaction::begin(&server, "UPDATE shedlock SET locked_by = 'x' WHERE name = 'job'");
    std::thread::scope(|scope| {
        let blocked = scope.spawn(|| fails_with(&client, "open transaction"));
        while !blocked.is_finished() {
            other.extend(secs(3600)).unwrap();
            assert!(client.acquire("third", &hour()).unwrap().unlock().unwrap());
            std::thread::sleep(secs(1) / 10);
        }
    });
    drop(open);
    // That try lands now, and holds the lock for an hour unless its client sweeps it out.
    assert!(connect(&server.url).acquire("job", &hour().wait(secs(30))).unwrap().unlock().unwrap());
}

#[test]
fn a_renewal_that_waited_for_its_row_does_not_revive_a_lock_that_ended_meanwhile() {
    let server = Server::start("mysql");
    let client = Client::builder().url(&server.url).timeout(secs(20)).connect().unwrap();
    let lock = client.acquire("job", &hour()).unwrap();
    let open = Transaction::begin(&server, "UPDATE shedlock SET locked_at = '2020-01-01'");
    std::thread::scope(|scope| {
        let renewal = scope.spawn(|| lock.extend(secs(3600)));
        std::thread::sleep(secs(1) / 4);
        open.commit_after(
            "UPDATE shedlock SET lock_until = UTC_TIMESTAMP(3) - INTERVAL 0.01 SECOND",
        );
        assert_eq!(renewal.join().unwrap().unwrap_err().kind(), tslock::ErrorKind::Lost);
    });
}

#[test]
fn a_read_only_server_is_an_error_even_to_a_user_who_may_write() {
    let server = Server::start("mysql");
    sql(&server, &format!("GRANT ALL ON *.* TO {USER}"));
    let client = connect(&server.url);
    let held = client.acquire("held", &hour().fence(true)).unwrap();
    let rows =
        || sql(&server, "SELECT * FROM shedlock; SELECT * FROM shedlock_tslock; SHOW TABLES");
    let before = rows();
    sql(&server, "SET GLOBAL read_only = ON");
    for client in [&client, &connect(&server.url), &connect(&format!("{}?table=new", server.url))] {
        fails_with(client, "is read-only");
        assert!(client.status("job").is_err() && client.prune().is_err());
    }
    assert!(held.extend(secs(7200)).is_err());
    assert_eq!(rows(), before);
    sql(&server, "SET GLOBAL read_only = OFF");
    assert!(held.unlock().unwrap());
}

#[test]
fn a_full_table_is_an_error_and_not_a_skip() {
    let server = Server::start_with("mysql", &["--max-heap-table-size=16384"]);
    let columns = "name VARCHAR(64) PRIMARY KEY, lock_until DATETIME, locked_at DATETIME, \
        locked_by VARCHAR(255)";
    sql(&server, &format!("CREATE TABLE shedlock ({columns}) ENGINE=MEMORY"));
    let client = connect(&server.url);
    let error = (0..5000).find_map(|number| client.acquire(&format!("{number}"), &hour()).err());
    assert_eq!(error.unwrap().kind(), tslock::ErrorKind::Store);
}

#[test]
fn a_burst_makes_do_with_the_connections_that_the_user_may_have() {
    let server = Server::start("mysql");
    sql(&server, &format!("ALTER USER {USER} WITH MAX_USER_CONNECTIONS 2"));
    let (client, options) = (connect(&server.url).to_async(), hour());
    let names = Vec::from_iter((0..100).map(|number| format!("job-{number}")));
    let taken = block_on(join_all(names.iter().map(|name| client.acquire(name, &options))));
    taken.iter().for_each(|lock| assert!(lock.as_ref().unwrap().is_held()));
}

#[test]
fn the_servers_own_defaults_change_nothing() {
    let defaults =
        ["--autocommit=0", "--completion-type=1", "--transaction-isolation=SERIALIZABLE"];
    let server = Server::start_with("mysql", &[&defaults[..], &["--sql-mode=ANSI"]].concat());
    let (a, b) = (connect(&server.url), connect(&server.url));
    let lock = a.acquire("job", &hour()).unwrap();
    assert!(b.try_lock("job", &hour()).unwrap().is_none());
    assert!(lock.unlock().unwrap());
    locks(&b);
}
