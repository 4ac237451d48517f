//! A primary is killed or frozen, and its replica takes over.

use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::SeqCst};
use std::thread;
use std::time::Instant;

use serde_json::json;
use tslock::{Client, Options};

use crate::database::{connect, doctor, fails_with, hour};
use crate::support::{Server, eventually, leased, ms, secs};
use crate::{KEY, ask, nodes, primary};

fn impatient(url: &str) -> Client {
    Client::builder().url(url).timeout(secs(2)).connect().unwrap()
}

fn a_lease_survives_a_killed_primary(kind: &str) {
    let server = Server::start_with(kind, &["failover"]);
    let replicated = format!("{}&replicas=1", server.url);
    assert_eq!(doctor(&server.url), (true, vec!["failover", "persistence"]));
    assert_eq!(doctor(&replicated), (true, vec!["persistence"]));

    let (lease, started, old) = (secs(20), Instant::now(), primary(&server));
    let lock = impatient(&server.url).acquire("job", &leased(lease)).unwrap();
    // This is in the same slot, so once it is on the replica, the first is too.
    let careful = impatient(&replicated).acquire(&format!("{{{KEY}}}"), &hour()).unwrap();
    let rival = impatient(&server.url);
    assert!(rival.try_lock("job", &hour()).unwrap().is_none());
    nodes(&server, "kill", json!([old]));
    nodes(&server, "await_successor", json!([KEY, old]));
    eventually("the rival follows", || {
        rival.try_lock("job", &hour()).inspect(|it| assert!(it.is_none())).is_ok()
    });

    // The new primary has no replica.
    eventually("a renewal falls short", || {
        careful.extend(secs(60)).unwrap_err().message().contains("1 of its replicas")
    });
    thread::sleep((lease + secs(1)).saturating_sub(started.elapsed()));
    assert!(lock.unlock().unwrap());
}

fn a_frozen_primary_comes_back_deposed(kind: &str) {
    let server = Server::start_with(kind, &["failover"]);
    let (holder, latecomer, old) = (impatient(&server.url), connect(&server.url), primary(&server));
    assert_eq!(latecomer.status("job").unwrap(), None);

    // The replica is cut off, so it never hears of this lock.
    nodes(&server, "cut_off_replica", json!([KEY]));
    fails_with(&impatient(&format!("{}&replicas=1", server.url)), "1 of its replicas");
    let lost = holder.acquire("job", &hour().wait(secs(20))).unwrap();
    nodes(&server, "freeze", json!([old]));
    nodes(&server, "await_successor", json!([KEY, old]));
    let mut taken = None;
    eventually("the new primary grants it", || {
        taken = impatient(&server.url).try_lock("job", &hour()).ok().flatten();
        taken.is_some()
    });
    eventually("the first holder is told", || lost.extend(secs(60)).is_err() && lost.is_lost());

    // The latecomer is still connected to the old primary, which would find `job` free.
    nodes(&server, "revive", json!([old]));
    ask(&server, &old, "FLUSHALL");
    assert!(latecomer.try_lock("job", &hour()).unwrap().is_none());
    assert!(taken.unwrap().unlock().unwrap());
}

/// `make soak-redis` asks for more failovers than one.
fn with_every_replica_awaited_holders_never_overlap(kind: &str) {
    let rounds = std::env::var("TSLOCK_FAILOVERS").map_or(1, |count| count.parse().unwrap());
    let server = Server::start_with(kind, &["failover"]);
    let (inside, grants, is_over) = (AtomicU32::new(0), AtomicU32::new(0), AtomicBool::new(false));
    let contend = || {
        let client = impatient(&format!("{}&replicas=1", server.url));
        let options = Options::new().lease(secs(5)).wait(secs(1)).retry_interval(ms(50));
        while !is_over.load(SeqCst) {
            let Ok(Some(lock)) = client.try_lock("job", &options) else {
                thread::sleep(ms(50));
                continue;
            };
            assert_eq!(inside.fetch_add(1, SeqCst), 0, "two holders");
            thread::sleep(ms(20));
            inside.fetch_sub(1, SeqCst);
            grants.fetch_add(1, SeqCst);
            drop(lock);
        }
    };
    let fail_over = |round: u32| {
        let (old, fault) = (primary(&server), ["freeze", "kill"][round as usize % 2]);
        let started = Instant::now();
        nodes(&server, fault, json!([old]));
        nodes(&server, "await_successor", json!([KEY, old]));
        println!("{kind}: {fault}: taken over in {:.1?}", started.elapsed());
        nodes(&server, "revive", json!([old]));
        nodes(&server, "settle", json!([]));
        let before = grants.load(SeqCst);
        eventually("locks are granted again", || grants.load(SeqCst) > before + 10);
    };
    thread::scope(|scope| {
        (0..3).for_each(|_| drop(scope.spawn(contend)));
        let faults = scope.spawn(|| {
            eventually("locks are granted", || grants.load(SeqCst) > 0);
            (0..rounds).for_each(fail_over);
        });
        let outcome = faults.join();
        is_over.store(true, SeqCst);
        outcome.unwrap();
    });
    println!("{kind}: {} grants", grants.load(SeqCst));
}

macro_rules! on_both {
    ($($test:ident),*) => {
        $(mod $test {
            #[test]
            fn sentinel() {
                super::$test("redis-sentinel");
            }

            #[test]
            fn cluster() {
                super::$test("redis-cluster");
            }
        })*
    };
}

on_both!(
    a_lease_survives_a_killed_primary,
    a_frozen_primary_comes_back_deposed,
    with_every_replica_awaited_holders_never_overlap
);
