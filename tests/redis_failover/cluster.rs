//! Finding each key's node.

use futures_lite::future::block_on;
use futures_util::future::join_all;
use serde_json::json;
use tslock::Client;

use crate::database::{connect, doctor, fails_with, hour, locks};
use crate::support::{Server, eventually, secs};
use crate::{KEY, ask, details, nodes, primary};

/// A plain URL for the first node alone.
fn one_node(server: &Server) -> String {
    let others = format!(",127.0.0.1:{},127.0.0.1:{}", server.ports[1], server.ports[2]);
    server.url.replace("+cluster", "").replace(&others, "")
}

#[test]
fn one_nodes_address_leads_to_every_key_with_no_redirect_after_the_first() {
    let server = Server::start("redis-cluster");
    let (url, options) = (one_node(&server), hour());
    let mut names: Vec<_> = (0..200).map(|number| format!("job-{number}")).collect();
    names.extend(["{tag}a", "{}b", "c{", "日本語"].map(String::from));
    let client = connect(&url).to_async();
    let take_all = || block_on(join_all(names.iter().map(|name| client.acquire(name, &options))));
    let held: Vec<_> = take_all().into_iter().map(Result::unwrap).collect();

    let ports = || server.ports.iter().map(|port| json!(port));
    assert!(ports().all(|port| ask(&server, &port, "DBSIZE") != "0"));
    ports().for_each(|port| drop(ask(&server, &port, "CONFIG RESETSTAT")));
    assert!(take_all().iter().all(|it| it.as_ref().is_err_and(|error| error.holder().is_some())));
    assert!(ports().all(|port| !ask(&server, &port, "INFO errorstats").contains("MOVED")));

    // This client has met no redirect to tell it that there are other nodes.
    assert_eq!(connect(&url).list("").unwrap().len(), held.len());
}

#[test]
fn a_slot_moves_while_its_lock_is_held() {
    let server = Server::start("redis-cluster");
    let (lock, rival) =
        (connect(&server.url).acquire("job", &hour()).unwrap(), connect(&server.url));
    let is_still_ours = || {
        lock.extend(secs(3600)).unwrap();
        assert!(rival.try_lock("job", &hour()).unwrap().is_none());
        assert!(rival.status("job").unwrap().is_some());
    };
    nodes(&server, "start_moving", json!([KEY]));
    is_still_ours();
    assert_eq!(server.tell("nodes.move_key"), "OK");
    is_still_ours();
    server.tell("nodes.end_moving");
    is_still_ours();
    assert!(lock.unlock().unwrap());
}

#[test]
fn a_client_that_only_lists_learns_of_a_new_primary() {
    let server = Server::start("redis-cluster");
    let (_lock, watcher) =
        (connect(&server.url).acquire("job", &hour()).unwrap(), connect(&server.url));
    let sees_the_lock = || watcher.list("").unwrap().len() == 1;
    assert!(sees_the_lock());
    nodes(&server, "add_primary", json!([KEY]));
    assert!(server.ports.iter().all(|port| ask(&server, &json!(port), "DBSIZE") == "0"));
    eventually("the new primary is listed", sees_the_lock);
}

#[test]
fn a_silent_or_dead_node_fails_only_its_own_keys_even_as_the_first_seed() {
    let server = Server::start("redis-cluster");
    let failing = json!(server.ports[0]);
    let is_there = |name: &String| {
        nodes(&server, "primary", json!([format!("job-lock:default:{name}")])) == failing
    };
    let names = || (0..).map(|number| format!("job-{number}"));
    let (there, elsewhere) =
        (names().find(is_there).unwrap(), names().find(|it| !is_there(it)).unwrap());
    for fault in ["freeze", "kill"] {
        nodes(&server, fault, json!([failing]));
        let client = Client::builder().url(&server.url).timeout(secs(4)).connect_async().unwrap();
        let options = hour();
        let (stuck, healthy) =
            block_on(futures_lite::future::zip(client.try_lock(&there, &options), async {
                client.acquire(&elsewhere, &options).await?.unlock().await
            }));
        assert!(stuck.is_err() && healthy.unwrap(), "{fault}");
    }
    assert!(doctor(&server.url).1.contains(&"node_down"));
}

#[test]
fn doctor_names_a_node_timeout_that_outlasts_the_default_lease_or_is_hidden() {
    let server = Server::start_with("redis-cluster", &["failover"]);
    eventually("the map has replicas", || doctor(&server.url).1 == ["persistence", "unchecked"]);
    for port in server.ports.iter().map(|port| json!(port)) {
        ask(&server, &port, "ACL SETUSER app +config|get");
        ask(&server, &port, "CONFIG SET cluster-node-timeout 30000");
    }
    assert_eq!(doctor(&server.url).1, ["persistence", "slow_failover"]);
}

#[test]
fn a_node_that_hides_the_others_is_not_listed_as_if_it_were_all() {
    let server = Server::start("redis-cluster");
    ask(&server, &json!(server.ports[0]), "ACL SETUSER app -cluster");
    let error = connect(&one_node(&server)).list("").unwrap_err();
    assert!(error.to_string().contains("+cluster|slots"), "{error}");
}

#[test]
fn doctor_on_one_node_reports_what_locks_will_meet() {
    let server = Server::start("redis-cluster");
    let url = one_node(&server);
    assert_eq!(doctor(&url), (true, vec!["persistence"]));
    let shown = details(&url);
    assert!(server.ports.iter().all(|port| shown.contains(&port.to_string())), "{shown}");
    locks(&connect(&url));

    assert_ne!(primary(&server), server.ports[0]);
    ask(&server, &json!(server.ports[0]), "ACL SETUSER app -cluster");
    assert_eq!(doctor(&url).1, ["cluster"]);
    fails_with(&connect(&url), "+cluster|slots");

    let single = Server::start("redis");
    fails_with(&connect(&single.url.replace("redis:", "redis+cluster:")), "is no cluster");
}
