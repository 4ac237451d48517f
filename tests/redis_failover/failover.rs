//! A primary is killed or frozen, and its replica takes over.

use std::thread;
use std::time::Instant;

use serde_json::json;
use tslock::Client;

use crate::database::{connect, doctor, fails_with, hour, locks};
use crate::support::{Server, eventually, leased, secs};
use crate::{KEY, ask, nodes, primary};

fn impatient(url: &str) -> Client {
    Client::builder().url(url).timeout(secs(2)).connect().unwrap()
}

fn a_lease_survives_a_killed_primary(kind: &str) {
    let server = Server::start_with(kind, &["failover"]);
    let replicated = format!("{}&replicas=1", server.url);
    assert!(!doctor(&server.url).1.contains(&"failover"));
    assert!(doctor(&format!("{}&replicas=0", server.url)).1.contains(&"failover"));

    let (lease, started, old) = (secs(20), Instant::now(), primary(&server));
    let lock = impatient(&server.url).acquire("job", &leased(lease)).unwrap();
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

fn a_silent_replica_is_done_without(kind: &str) {
    let server = Server::start_with(kind, &["failover"]);
    let patient = Client::builder().url(&server.url).timeout(secs(6));
    let (client, held) =
        (patient.connect().unwrap(), connect(&server.url).acquire("held", &hour()));
    locks(&client);
    let replica = nodes(&server, "replica", json!([KEY]));
    nodes(&server, "freeze", json!([replica]));
    (0..20).for_each(|_| locks(&client));
    locks(&connect(&server.url));
    assert!(held.unwrap().unlock().unwrap());

    // Now nobody can say that the replica has not taken over.
    nodes(&server, "kill_voters", json!([KEY]));
    assert!(client.try_lock("job", &hour()).is_err());
}

crate::on_both!(
    a_lease_survives_a_killed_primary,
    a_frozen_primary_comes_back_deposed,
    a_silent_replica_is_done_without
);
