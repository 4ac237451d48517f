//! Finding the primary.

use serde_json::json;

use crate::database::{connect, doctor, fails_with, locks};
use crate::support::Server;
use crate::{ask, details, nodes, primary};

#[test]
fn a_silent_or_dead_first_sentinel_is_passed_over() {
    let (server, other) = (Server::start("redis-sentinel"), Server::start("redis"));
    let url = server.url.replace("@127", &format!("@127.0.0.1:{},127", other.ports[0]));
    for fault in ["freeze", "kill"] {
        other.tell(fault);
        locks(&connect(&url));
    }
}

#[test]
fn the_sentinels_are_asked_once_and_each_mistake_is_named() {
    let server = Server::start("redis-sentinel");
    let (client, sentinel) = (connect(&server.url), json!(server.ports[0]));
    locks(&client);
    ask(&server, &sentinel, "ACL SETUSER app -sentinel");
    (0..20).for_each(|_| locks(&client));
    fails_with(&connect(&server.url), "+sentinel|get-master-addr-by-name");
    ask(&server, &sentinel, "ACL SETUSER app +sentinel");

    assert!(details(&server.url).contains(&format!("primary is 127.0.0.1:{}", primary(&server))));
    fails_with(&connect(&server.url.replace("/locks/", "/lokcs/")), "knows no service \"lokcs\"");
    fails_with(&connect(&server.url.replace("password=", "password=x")), "sentinel_password");
    let bare = server.url.replace("+sentinel", "").replace("/locks/2", "");
    fails_with(&connect(bare.split('&').next().unwrap()), "refused the request");
}

#[test]
fn doctor_names_a_failover_that_outlasts_the_default_lease() {
    let server = Server::start("redis-sentinel");
    assert_eq!(doctor(&server.url), (true, vec!["persistence", "slow_failover"]));
    ask(&server, &json!(server.ports[0]), "SENTINEL SET locks down-after-milliseconds 15000");
    assert_eq!(doctor(&server.url), (true, vec!["persistence"]));
}

#[test]
fn a_user_who_may_not_wait_for_the_replica_is_told_what_to_change() {
    let server = Server::start("redis-sentinel");
    ask(&server, &primary(&server), "ACL SETUSER app -info");
    locks(&connect(&server.url));
    ask(&server, &primary(&server), "ACL SETUSER app -wait");
    fails_with(&connect(&server.url), "+wait");
    ask(&server, &json!(server.ports[0]), "ACL SETUSER app -sentinel|master");
    fails_with(&connect(&server.url), "+sentinel|master");
    let careless = connect(&format!("{}&replicas=0", server.url));
    assert!(careless.acquire("other", &crate::database::hour()).unwrap().unlock().unwrap());
}

#[test]
fn a_replica_that_takes_writes_grants_nothing() {
    let server = Server::start("redis-sentinel");
    let (named, data) = (primary(&server), server.tell("nodes.data"));
    nodes(&server, "kill", json!([data[1]]));
    ask(&server, &named, "CONFIG SET replica-read-only no");
    ask(&server, &named, &format!("REPLICAOF 127.0.0.1 {}", data[1]));
    fails_with(&connect(&server.url), "replica");
}

#[test]
fn waiting_for_replicas_takes_no_round_trip() {
    let server = Server::start_with("redis", &["--repl-diskless-sync-delay", "0"]);
    let _replica =
        Server::start_with("redis", &["--replicaof", "127.0.0.1", &server.ports[0].to_string()]);
    let (client, careful) =
        (connect(&server.relay_url()), connect(&format!("{}?replicas=1", server.url)));
    crate::support::eventually("the replica is in step", || {
        careful.try_lock("first", &Default::default()).is_ok_and(|it| it.is_some())
    });
    locks(&client);
    let trips = || server.tell("relay.round_trips").as_u64().unwrap();
    let before = trips();
    locks(&client);
    assert_eq!(trips() - before, 2);
}
