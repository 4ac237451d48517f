//! A primary with a streaming standby, and the one taking over from the other.

use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::SeqCst};
use std::thread;

use tslock::{Client, ErrorKind, binding};

use crate::PAGE;
use crate::database::{connect, examples, fails_with, hour, locks};
use crate::doctor;
use crate::psql::{Psql, sql};
use crate::support::{Server, eventually, leased, ms, secs};

const KIND: &str = "postgres-replicated";
const ASYNCHRONOUS: &str = "--synchronous_standby_names=";

/// A client with the usual timeout, since these tests wait for it to run out.
fn impatient(url: &str) -> Client {
    Client::builder().url(url).holder("me").connect().unwrap()
}

fn url_of(ports: &[u16]) -> String {
    let hosts: Vec<_> = ports.iter().map(|port| format!("127.0.0.1:{port}")).collect();
    format!("postgres://app:s3cr%40t%2Fpass@{}/postgres", hosts.join(","))
}

fn details(url: &str) -> String {
    let client = binding::connect(Client::builder().url(url).timeout(secs(10))).unwrap();
    client.doctor().unwrap().remove(0).details.join("\n")
}

#[test]
fn each_way_of_listing_hosts_finds_the_primary_behind_a_standby_and_a_dead_host() {
    let server = Server::start_with(KIND, &["--fsync=on"]);
    let ([standby, primary], dead) = ([server.ports[0], server.ports[1]], server.tell("free_port"));
    let dead = dead.as_u64().unwrap() as u16;
    sql(&server, "ALTER ROLE app PASSWORD 'secret'");
    for example in examples(PAGE, "text").nth(1).unwrap().lines() {
        let url =
            example.replace("5432", &standby.to_string()).replace("5433", &primary.to_string());
        let url = url.replace("db-1", "127.0.0.1").replace("db-2", "127.0.0.1");
        locks(&connect(&url.replace("/billing", "/postgres")));
    }
    sql(&server, "ALTER ROLE app PASSWORD 's3cr@t/pass'");
    let url = url_of(&[dead, standby, primary, primary]);
    eventually("the standby has the password", || {
        details(&url).contains(&format!("{standby} is a standby"))
    });
    assert!(details(&url).contains(&format!("{primary} is the primary")));
    assert_eq!(doctor(&url), (true, vec!["host_down"]));
    assert_eq!(doctor(&server.url), (true, vec![]));

    let error = fails_with(&connect(&url_of(&[standby, dead])), "has no primary");
    assert!(error.contains("is a standby") && error.contains("can't be reached"), "{error}");
    let wrong = connect(&server.url.replace("pass@", "wrong@"));
    let error = wrong.acquire("job", &hour().wait_forever()).unwrap_err();
    assert!(error.message().contains("password authentication failed"), "{error}");
}

#[test]
fn two_unrelated_servers_are_refused() {
    let servers = [(); 2].map(|()| Server::start("postgres"));
    let url = url_of(&servers.each_ref().map(|server| server.ports[0]));
    // On a busy machine, the second may answer too late to be counted.
    eventually("both have answered", || {
        connect(&url).status("job").is_err_and(|error| error.message().contains("two servers"))
    });
}

#[test]
fn a_lease_and_its_history_outlast_the_killing_of_the_primary() {
    let server = Server::start(KIND);
    let (client, rival) = (impatient(&server.url), connect(&server.url));
    let options = leased(secs(20)).once("v1");
    let outcome = client.run("job", &options, |lock| {
        let before = rival.status("job").unwrap().unwrap().expires_at;
        server.tell("pair.kill_primary");
        fails_with(&rival, "has no primary");
        server.tell("pair.fail_over");
        assert_eq!(rival.acquire("job", &hour()).unwrap_err().holder(), Some("me"));
        eventually("it is renewed", || rival.status("job").unwrap().unwrap().expires_at > before);
        assert!(lock.is_held());
        Ok::<_, String>(())
    });
    assert!(outcome.is_ok_and(|outcome| outcome.executed && !outcome.lock_lost));
    assert!(!rival.run("job", &options, |_| Err::<(), _>("it ran again")).unwrap().executed);
}

#[test]
fn a_frozen_primary_that_comes_back_after_the_promotion_grants_nothing() {
    for arguments in [&[][..], &[ASYNCHRONOUS]] {
        let server = Server::start_with(KIND, arguments);
        let (new, old) = (server.ports[0], server.ports[1]);
        let url = url_of(&[old, new]);
        let (client, idle) = (impatient(&url), impatient(&url));
        eventually("both are connected", || {
            [&client, &idle].iter().all(|it| it.status("job").is_ok())
        });
        for step in ["catch_up", "freeze_primary", "promote_alone"] {
            server.tell(&format!("pair.{step}"));
        }
        let mut held = None;
        eventually("it follows", || {
            held = client.acquire("job", &hour().wait(secs(1))).ok();
            held.is_some()
        });

        server.tell("thaw");
        eventually("it is back", || details(&url).contains(&format!("{old} is a former primary")));
        assert!(doctor(&url).1.contains(&"two_primaries"));
        assert!(connect(&url).try_lock("job", &hour()).unwrap().is_none());
        // Only the wait for a standby stops a client that saw nothing, and is still connected.
        if arguments.is_empty() {
            assert!(!matches!(idle.try_lock("job", &hour()), Ok(Some(_))));
        }
        // Nor does a client go back to it when the new primary dies.
        server.tell("pair.kill_primary");
        eventually("it is refused", || {
            client.try_lock("other", &hour()).unwrap_err().message().contains("former primary")
        });
    }
}

#[test]
fn a_holder_whose_lock_was_not_replicated_is_told_at_its_next_renewal() {
    let server = Server::start_with(KIND, &[ASYNCHRONOUS]);
    let client = connect(&server.url);
    assert!(doctor(&server.url).1.contains(&"failover"));
    server.tell("pair.catch_up");
    server.tell("pair.kill_standby");
    assert!(doctor(&server.url).1.contains(&"failover"));
    let lock = client.acquire("job", &hour()).unwrap();
    server.tell("pair.fail_over");
    assert_eq!(lock.extend(secs(3600)).unwrap_err().kind(), ErrorKind::Lost);
}

#[test]
fn a_take_whose_wait_for_the_standby_was_cut_short_is_no_grant() {
    let server = Server::start(KIND);
    let mut psql = Psql::open(&server);
    psql.run("ALTER ROLE app SET client_min_messages = error");
    psql.run("ALTER ROLE app SET synchronous_commit = local");
    let client = Client::builder().url(&server.url).timeout(secs(4)).connect().unwrap();
    locks(&client);
    server.tell("pair.kill_standby");
    for function in ["pg_cancel_backend", "pg_terminate_backend"] {
        thread::scope(|scope| {
            let take = scope.spawn(|| client.try_lock(function, &hour()));
            let cut = format!(
                "SELECT {function}(pid) FROM pg_stat_activity
                 WHERE wait_event = 'SyncRep' AND query ~ 'INSERT'"
            );
            eventually("the take waits", || psql.run(&cut) == "t");
            assert_eq!(take.join().unwrap().unwrap_err().kind(), ErrorKind::Store, "{function}");
        });
    }
}

/// `make soak` runs this for longer.
#[test]
fn contenders_never_overlap_through_repeated_failovers() {
    let failovers = std::env::var("TSLOCK_FAILOVERS").map_or(3, |count| count.parse().unwrap());
    let server = Server::start(KIND);
    let (holders, wins, is_over) = (AtomicU32::new(0), AtomicU32::new(0), AtomicBool::new(false));
    let (overlaps, is_failing_over) = (AtomicU32::new(0), AtomicBool::new(false));
    let contend = || {
        let client = impatient(&server.url);
        while !is_over.load(SeqCst) {
            // Its limit is far off, so a second holder could only mean that a lock was forgotten.
            if let Ok(Some(lock)) = client.try_lock("job", &hour()) {
                overlaps.fetch_add(holders.fetch_add(1, SeqCst), SeqCst);
                wins.fetch_add(1, SeqCst);
                if is_failing_over.load(SeqCst) {
                    while is_failing_over.load(SeqCst) {
                        thread::sleep(ms(10));
                    }
                    thread::sleep(ms(300));
                }
                holders.fetch_sub(1, SeqCst);
                let _ = lock.unlock();
            }
            thread::sleep(ms(10));
        }
    };
    let goes_on = || {
        let before = wins.load(SeqCst);
        eventually("locks are granted", || wins.load(SeqCst) > before + 5);
    };
    thread::scope(|scope| {
        let _contenders = [(); 4].map(|()| scope.spawn(contend));
        let dealer = scope.spawn(|| {
            for number in 0..failovers {
                goes_on();
                // In turn, the primary fails under a held lock, and amid takes and releases.
                if number % 2 == 0 {
                    is_failing_over.store(true, SeqCst);
                    eventually("it is held", || holders.load(SeqCst) > 0);
                }
                server.tell(if number % 3 == 2 {
                    "pair.fail_over_frozen"
                } else {
                    "pair.fail_over"
                });
                is_failing_over.store(false, SeqCst);
            }
            goes_on();
        });
        let dealt = dealer.join();
        is_failing_over.store(false, SeqCst);
        is_over.store(true, SeqCst);
        dealt.unwrap();
    });
    assert_eq!(overlaps.into_inner(), 0);
}
