//! Three members, of which some fail.

use std::thread::sleep;

use serde_json::json;
use tslock::Client;

use crate::database::{connect, doctor, fails_with, hour, locks};
use crate::support::{Server, eventually, leased, secs};

fn signal(server: &Server, member: usize, signal: &str) {
    server.send(json!(["etcd.signal", member, signal]));
}

fn leader(server: &Server) -> usize {
    eventually("there is a leader", || server.tell("etcd.leader").is_u64());
    server.tell("etcd.leader").as_u64().unwrap() as usize
}

/// A URL that lists this member first.
fn starting_at(server: &Server, first: usize) -> String {
    let member = |offset| format!("127.0.0.1:{}", server.ports[(first + offset) % 3]);
    format!("etcd://{}", [0, 1, 2].map(member).join(","))
}

#[test]
fn a_lease_lives_through_the_loss_of_the_leader() {
    let server = Server::start_with("etcd", &["three"]);
    assert_eq!(doctor(&server.url), (true, vec![]));
    for fault in ["SIGKILL", "SIGSTOP"] {
        let leader = leader(&server);
        // One client talks to the leader, and one to a follower that passes its writes on.
        let clients = [leader, leader + 1].map(|first| connect(&starting_at(&server, first)));
        let held =
            [0, 1].map(|n| clients[n].acquire(&format!("job-{n}"), &leased(secs(9))).unwrap());
        sleep(secs(2) + secs(1) / 2);
        signal(&server, leader, fault);
        sleep(secs(10));
        let rival = connect(&starting_at(&server, leader));
        for lock in held {
            assert!(rival.try_lock(lock.name(), &hour()).unwrap().is_none());
            assert!(lock.unlock().unwrap(), "{} after {fault}", lock.name());
        }
        server.send(json!(["etcd.start", leader]));
    }
}

#[test]
fn without_a_quorum_even_a_held_lock_is_an_error_and_not_a_skip() {
    let server = Server::start_with("etcd", &["three"]);
    let holder = connect(&server.url);
    let lock = holder.acquire("job", &hour()).unwrap();
    let impatient = || Client::builder().url(&server.url).timeout(secs(3)).connect().unwrap();
    let connected = impatient();
    eventually("it is refused", || connected.try_lock("job", &hour()).is_ok());
    [1, 2].into_iter().for_each(|member| signal(&server, member, "SIGKILL"));
    for client in [connected, impatient()] {
        fails_with(&client, "most of its members");
    }
    server.send(json!(["etcd.start", 1]));
    assert!(lock.unlock().unwrap());
    locks(&holder);
}

#[test]
fn a_planned_election_neither_prolongs_a_minimum_nor_ends_it_early() {
    let server = Server::start_with("etcd", &["three"]);
    let (client, rival) = (connect(&server.url), connect(&server.url));
    let held = client.acquire("held", &hour()).unwrap();
    drop(client.acquire("long", &hour().lock_at_least_for(secs(600))).unwrap());
    drop(client.acquire("job", &hour().lock_at_least_for(secs(8))).unwrap());
    // Each election starts every lease again, so by itself the key would never run out.
    for _ in 0..7 {
        server.send(json!(["etcd.hand_over", leader(&server)]));
        sleep(secs(2));
    }
    assert_eq!(rival.status("job").unwrap(), None);
    locks(&rival);
    assert_eq!(rival.acquire("long", &hour()).unwrap_err().holder(), Some("me"));
    assert!(rival.try_lock("held", &hour()).unwrap().is_none());
    assert!(held.unlock().unwrap());
}
