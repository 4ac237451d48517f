//! Replicas and proxies, with a plain URL. `redis_failover` has Sentinel and Cluster.

use crate::database::{connect, doctor, fails_with, hour, locks};
use crate::support::{Server, eventually, ms};
use crate::{Peer, answering};

#[test]
fn a_proxys_error_after_the_write_landed_leaves_no_orphan() {
    let server = Server::start("redis");
    let client = connect(server.tell("twemproxy").as_str().unwrap());
    locks(&client);
    server.tell("relay.lose_next_reply");
    locks(&client);
    assert_eq!(server.tell("relay.connections"), 2, "the proxy lost its connection");
    assert_eq!(connect(&server.url).status("job").unwrap(), None);
}

#[test]
fn a_proxy_that_refuses_keys_of_two_slots_but_hides_its_nodes_is_one_server() {
    let server = Server::start_with("redis", &["--cluster-enabled", "yes"]);
    let mut peer = Peer::of(&server);
    peer.run("CLUSTER ADDSLOTSRANGE 0 16383");
    eventually("it serves", || peer.ask::<String>("CLUSTER INFO").contains("state:ok"));
    peer.run("ACL SETUSER default -cluster");
    let client = connect(&server.url);
    let _held = client.acquire("held", &hour()).unwrap();
    assert_eq!(client.list("").unwrap().len(), 1);
    locks(&client);
    assert_eq!(doctor(&server.url), (true, vec!["persistence"]));
}

/// A primary, and a replica that is in step with it.
fn replicated() -> (Server, Server) {
    let primary = Server::start_with("redis", &["--repl-diskless-sync-delay", "0"]);
    let port = primary.ports[0].to_string();
    let replica = Server::start_with("redis", &["--replicaof", "127.0.0.1", &port]);
    let mut peer = Peer::of(&primary);
    peer.run("SET other 1");
    eventually("the replica is in step", || peer.ask::<u32>("WAIT 1 100") == 1);
    (primary, replica)
}

#[test]
fn a_plain_url_waits_for_a_replica_but_not_for_ever() {
    let (primary, replica) = replicated();
    let (client, mut peer) = (connect(&primary.url), Peer::of(&primary));
    peer.run("CONFIG RESETSTAT");
    locks(&client);
    assert!(peer.ask::<String>("INFO commandstats").contains("cmdstat_wait:calls=2,"));
    for fault in ["freeze", "kill"] {
        replica.tell(fault);
        locks(&client);
    }
}

#[test]
fn a_replica_behind_a_proxy_or_an_acl_that_forbids_waiting_stops_nothing() {
    let (primary, _replica) = replicated();
    let client = connect(primary.tell("twemproxy").as_str().unwrap());
    (0..3).for_each(|_| locks(&client));
    Peer::of(&primary).run("ACL SETUSER default -wait");
    locks(&connect(&primary.url));
}

#[test]
fn with_no_replica_each_write_is_one_round_trip_from_the_first() {
    let server = Server::start("redis");
    let client = connect(&server.relay_url());
    locks(&client);
    // Long enough for it to look for replicas again.
    std::thread::sleep(ms(1100));
    locks(&client);
    assert_eq!(server.tell("relay.round_trips"), 4);
    assert!(!Peer::of(&server).ask::<String>("INFO commandstats").contains("cmdstat_wait"));
}

#[test]
fn a_replica_is_an_error_and_doctor_sees_both_ends() {
    let primary = Server::start_with("redis", &["--repl-diskless-sync-delay", "0"]);
    let replica = Server::start("redis");
    let client = connect(&replica.url);
    locks(&client);
    Peer::of(&replica).run(&format!("REPLICAOF 127.0.0.1 {}", primary.ports[0]));
    let held = connect(&primary.url).acquire("job", &hour()).unwrap();
    eventually("the lock is copied", || client.status("job").unwrap().is_some());
    fails_with(&client, "is a read-only replica");
    assert_eq!(doctor(&replica.url), (false, vec!["replica", "persistence"]));
    assert_eq!(doctor(&primary.url), (true, vec!["failover", "persistence"]));
    assert!(held.unlock().unwrap());
}

#[test]
fn a_demoted_primary_is_left_for_a_new_connection() {
    let client = answering(&["-READONLY no writes\r\n", "+OK\r\n"]);
    std::mem::forget(client.acquire("job", &hour()).unwrap());
}
