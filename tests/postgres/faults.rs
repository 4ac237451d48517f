//! Crashes, standbys, and other transactions in the way.

use std::{fs, thread};

use tslock::{Client, ErrorKind};

use crate::database::{connect, fails_with, hour, locks};
use crate::doctor;
use crate::psql::{Psql, folder, sql};
use crate::support::{Server, eventually, ms, secs};

const WAITING: &str = "SELECT count(*) FROM pg_locks WHERE NOT granted";

#[test]
fn every_write_survives_a_kill_even_where_commits_are_lazy() {
    let lazy = ["--synchronous_commit=off", "--wal_writer_delay=10s", "--bgwriter_delay=10s"];
    let server = Server::start_with("postgres", &lazy);
    let (client, rival) = (connect(&server.url), connect(&server.url));
    let lock = client.acquire("job", &hour()).unwrap();
    server.tell("restart");
    assert!(rival.try_lock("job", &hour()).unwrap().is_none());

    lock.extend(secs(7200)).unwrap();
    let extended = client.status("job").unwrap();
    server.tell("restart");
    assert_eq!(rival.status("job").unwrap(), extended);

    assert!(lock.unlock().unwrap());
    server.tell("restart");
    locks(&rival);
}

#[test]
fn a_write_that_waited_for_the_row_does_not_revive_a_lock_that_ran_out() {
    let server = Server::start("postgres");
    let (mut psql, client) = (Psql::open(&server), connect(&server.url));
    for extends in [true, false] {
        let lock = client.acquire("job", &hour().lock_at_least_for(secs(3600))).unwrap();
        // It ends after the write has started to wait, and before the wait's own limit.
        psql.run("UPDATE shedlock SET lock_until = timezone('utc', now()) + interval '60 ms'");
        psql.run("BEGIN; SELECT FROM shedlock FOR UPDATE");
        thread::scope(|scope| {
            scope.spawn(|| psql.run("SELECT pg_sleep(0.07); ROLLBACK"));
            if extends {
                assert_eq!(lock.extend(secs(3600)).unwrap_err().kind(), ErrorKind::Lost);
            }
            assert!(!lock.unlock().unwrap());
        });
        assert_eq!(client.status("job").unwrap(), None);
    }
}

#[test]
fn an_open_transaction_is_an_error_that_leaves_no_backends_waiting() {
    for obstacle in ["SELECT FROM shedlock FOR UPDATE", "LOCK TABLE shedlock"] {
        let server = Server::start("postgres");
        let client = Client::builder().url(&server.url).timeout(ms(700)).connect().unwrap();
        let mut psql = Psql::open(&server);
        connect(&server.url).acquire("job", &hour()).unwrap().unlock().unwrap();
        eventually("it has one connection", || client.status("job").is_ok());
        psql.run(&format!("BEGIN; {obstacle}"));
        for _ in 0..4 {
            fails_with(&client, "look for an open transaction");
        }
        eventually("the waits end", || psql.run(WAITING) == "0");
        psql.run("ROLLBACK");
        eventually("it locks again", || client.acquire("job", &hour()).is_ok());
    }
}

#[test]
fn callers_who_want_a_locked_row_hold_no_connection_up() {
    let server = Server::start_with("postgres", &["--log_lock_waits=on", "--deadlock_timeout=1ms"]);
    let (mut psql, client) = (Psql::open(&server), connect(&server.url));
    locks(&client);
    psql.run("BEGIN; SELECT FROM shedlock FOR UPDATE");
    thread::scope(|scope| {
        let callers = [(); 100].map(|()| scope.spawn(|| client.try_lock("job", &hour())));
        for _ in 0..20 {
            assert!(client.acquire("other", &hour()).unwrap().unlock().unwrap());
        }
        let log = fs::read_to_string(folder(&server).join("log")).unwrap();
        assert!(!log.contains("still waiting for ShareLock on transaction"), "{log}");
        psql.run("ROLLBACK");
        let results = callers.map(|caller| caller.join().unwrap());
        assert!(results.iter().flatten().flatten().count() <= 1);
    });
}

#[test]
fn a_refusal_waits_for_no_transaction() {
    let server = Server::start("postgres");
    let client = connect(&server.url);
    let _lock = client.acquire("job", &hour()).unwrap();
    let mut psql = Psql::open(&server);
    psql.run("BEGIN; SELECT FROM shedlock FOR UPDATE");
    assert_eq!(client.acquire("job", &hour()).unwrap_err().holder(), Some("me"));
}

#[test]
fn a_take_that_loses_a_race_names_the_winner_at_any_isolation_level() {
    for level in ["read committed", "repeatable read", "serializable"] {
        let setting = format!("--default_transaction_isolation={level}");
        let server = Server::start_with("postgres", &[&setting, "--log_statement=all"]);
        let (mut psql, client) = (Psql::open(&server), connect(&server.url));
        locks(&client);
        psql.run("BEGIN; UPDATE shedlock SET lock_until = 'infinity', locked_by = 'winner'");
        thread::scope(|scope| {
            let take = scope.spawn(|| client.acquire("job", &hour()));
            let log = folder(&server).join("log");
            let takes = || fs::read_to_string(&log).unwrap().matches("execute take:").count();
            eventually("the take is tried again", || takes() > 2);
            psql.run("COMMIT");
            assert_eq!(take.join().unwrap().unwrap_err().holder(), Some("winner"), "{level}");
        });
    }
}

#[test]
fn a_standby_is_an_error() {
    let server = Server::start_with("postgres", &["--fsync=on"]);
    let client = connect(&server.url);
    locks(&client);
    fs::write(folder(&server).join("data/standby.signal"), "").unwrap();
    server.tell("restart");
    fails_with(&client, "is read-only, as a standby is");
    assert_eq!(doctor(&server.url), (false, vec!["replica"]));
    assert!(client.status("job").unwrap_err().message().contains("standby"));
    assert!(client.history("job").unwrap_err().message().contains("standby"));
}

#[test]
fn a_standby_that_takes_a_primarys_place_behind_a_pooler_is_an_error() {
    let server = Server::start("postgres-pgbouncer");
    let client = connect(&server.url);
    locks(&client);
    fs::write(folder(&server).join("data/standby.signal"), "").unwrap();
    server.tell("restart");
    eventually("it says why", || client.status("job").unwrap_err().message().contains("standby"));
}

#[test]
fn a_primary_that_is_made_read_only_can_be_read_and_grants_nothing() {
    let server = Server::start("postgres");
    let _held = connect(&server.url).acquire("held", &hour()).unwrap();
    sql(&server, "ALTER ROLE app SET default_transaction_read_only = on");
    let client = connect(&server.url);
    assert!(client.status("held").unwrap().is_some());
    fails_with(&client, "is read-only");
}

#[test]
fn doctor_names_a_check_that_it_could_not_make() {
    let server = Server::start_with("postgres", &["--fsync=on"]);
    sql(&server, "REVOKE SELECT ON pg_stat_replication FROM PUBLIC");
    assert_eq!(doctor(&server.url), (true, vec!["unchecked"]));
    assert_eq!(doctor(&server.url.replace("pass@", "wrong@")), (false, vec!["unchecked"]));
}

#[test]
fn doctor_finds_what_could_forget_a_lock() {
    assert_eq!(doctor(&Server::start("postgres-pgbouncer").url), (true, vec!["persistence"]));

    let server = Server::start_with("postgres", &["--fsync=on"]);
    assert_eq!(doctor(&server.url), (true, vec![]));
    sql(&server, "ALTER TABLE shedlock SET UNLOGGED");
    assert_eq!(doctor(&server.url), (true, vec!["unlogged"]));

    let mut follower = Psql::open(&server);
    follower.run("\\connect -reuse-previous=on replication=database\n");
    assert_eq!(doctor(&server.url), (true, vec!["unlogged", "failover"]));
}
