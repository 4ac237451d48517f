//! What is stored, and sharing it with ShedLock and TSLock.

use tslock::Options;

use crate::database::{connect, fails_with, hour, locks};
use crate::support::{Server, eventually, secs};
use crate::{KEY, Peer, large};

const SHEDLOCKS: &str =
    "ADDED:2024-01-02T03:04:05.678Z@java-1:7c9e6679-7425-40de-944b-e07fc1f90ae7";

#[test]
fn our_keys_and_shedlocks_exclude_each_other() {
    let server = Server::start("redis");
    let (mut peer, client) = (Peer::of(&server), connect(&server.url));
    let shedlock_takes = format!("SET {KEY} {SHEDLOCKS} NX PX 60000");
    assert!(peer.ask::<bool>(&shedlock_takes));
    assert_eq!(client.acquire("job", &hour()).unwrap_err().holder(), Some("java-1"));
    let status = client.status("job").unwrap().unwrap();
    assert!(status.acquired_at.is_some() && status.expires_at.is_some());
    peer.run(&format!("DEL {KEY}"));

    let lock = client.acquire("job", &hour()).unwrap();
    assert!(!peer.ask::<bool>(&shedlock_takes));
    let value: String = peer.ask(&format!("GET {KEY}"));
    assert!(value.starts_with("ADDED:20") && value.contains("Z@me:"), "{value}");

    peer.run(&format!("SET {KEY} {SHEDLOCKS}"));
    assert!(!lock.unlock().unwrap());
    assert_eq!(client.status("job").unwrap().unwrap().expires_at, None);
}

#[test]
fn a_listing_starts_again_after_a_broken_connection_since_a_restart_voids_its_cursor() {
    let server = Server::start("redis");
    let (mut peer, url) = (Peer::of(&server), format!("{}?timeout=20s", server.relay_url()));
    peer.run(&(0..20_000).fold("MSET".to_owned(), |line, key| line + &format!(" {key} x")));
    peer.run("CONFIG SET slowlog-log-slower-than 0 slowlog-max-len 10000");
    let mut cursors = || {
        type Logged = (u64, u64, u64, Vec<String>, String, String);
        let commands = peer.ask::<Vec<Logged>>("SLOWLOG GET -1").into_iter().map(|it| it.3);
        Vec::from_iter(commands.filter(|words| words[0] == "SCAN").map(|words| words[1].clone()))
    };
    server.send(serde_json::json!(["relay.delay_replies", 1]));
    std::thread::scope(|scope| {
        let listing = scope.spawn(|| connect(&url).check(None, &tslock::CheckOptions::new()));
        eventually("a second page is asked for", || cursors().len() > 1);
        server.tell("relay.drop_connections");
        server.tell("relay.heal");
        listing.join().unwrap().unwrap();
    });
    assert_eq!(cursors().iter().filter(|cursor| *cursor == "0").count(), 2);
}

#[test]
fn long_keys_and_tick_records_keep_their_format() {
    let server = Server::start("redis");
    let (mut peer, client) = (Peer::of(&server), connect(&format!("{}?env=prod", server.url)));
    let name = "x".repeat(1024);
    let _lock = client.acquire(&name, &Options::new().tick(secs(60))).unwrap();
    assert!(peer.ask::<String>(&format!("GET job-lock:prod:{name}")).contains("@me:"));
    assert!(peer.ask::<String>(&format!("GET job-lock:prod+tick:{name}")).contains("/me:"));
}

#[test]
fn a_key_that_is_no_lock_is_an_error_until_it_is_forced_away() {
    let server = Server::start("redis");
    let (mut peer, client) = (Peer::of(&server), connect(&server.url));
    for (damage, cause) in [
        (format!("RPUSH {KEY} x"), "something other than a lock"),
        (format!("SETRANGE {KEY} 1000000 x"), "too large to be a lock"),
    ] {
        let overwritten = client.acquire("job", &hour()).unwrap();
        peer.run(&format!("DEL {KEY}"));
        peer.run(&damage);
        assert!(!overwritten.unlock().unwrap());
        fails_with(&client, cause);
        assert!(client.force_unlock("job").unwrap());
        locks(&client);
    }
}

#[test]
fn a_large_value_fails_only_its_own_name() {
    let server = Server::start("redis");
    Peer::of(&server).run("SETRANGE job-lock:default:large 70000 x");
    large::only_its_own_name_fails(&connect(&server.url));
}

#[test]
fn tslocks_expiry_is_not_shown_as_the_time_of_taking() {
    let server = Server::start("redis");
    for (value, holder) in [
        ("ADDED:2999-01-02T03:04:05.678Z@node-1:7c9e6679-7425-40de-944b-e07fc1f90ae7", "node-1"),
        ("ADDED:2024-01-02T03:04:05.678Z@tslock:k3j2h1g0f9e", "tslock:k3j2h1g0f9e"),
    ] {
        Peer::of(&server).run(&format!("SET {KEY} {value} PX 60000"));
        let status = connect(&server.url).status("job").unwrap().unwrap();
        assert_eq!((status.holder.as_str(), status.acquired_at), (holder, None));
    }
}

#[test]
fn a_locks_count_of_slots_expires_unless_it_is_used() {
    let server = Server::start("redis");
    let (mut peer, client) = (Peer::of(&server), connect(&server.url));
    let (slots, count) = (hour().slots(3), "tslock:default+slots:job");
    let _first = client.acquire("job", &slots).unwrap();
    // As the last release left it, with no expiry.
    peer.run(&format!(r#"SET {count} {{"version":1,"revision":1,"count":3}}"#));
    let _second = client.acquire("job", &slots).unwrap();
    assert_eq!((peer.ask::<i64>(&format!("TTL {count}")) + 3600) / 86400, 30);
    assert_eq!(client.status("job").unwrap().unwrap().slots_held, 2);
}
