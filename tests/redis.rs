//! What is particular to Redis. The `redis` crate's own client plays the other libraries.

#![cfg(feature = "redis")]

#[path = "support/database.rs"]
mod database;
#[path = "support/large.rs"]
mod large;
mod support;

use database::{canned, connect, doctor, examples, fails_with, hour, is_refused, locks};
use redis::{Connection, FromRedisValue};
use support::{Server, eventually, secs};
use tslock::Options;

const PAGE: &str = include_str!("../docs/redis.md");
const KEY: &str = "job-lock:default:job";
const SHEDLOCKS: &str =
    "ADDED:2024-01-02T03:04:05.678Z@java-1:7c9e6679-7425-40de-944b-e07fc1f90ae7";

struct Peer(Connection);

impl Peer {
    fn of(server: &Server) -> Self {
        Self(redis::Client::open(server.url.as_str()).unwrap().get_connection().unwrap())
    }

    #[track_caller]
    fn ask<T: FromRedisValue>(&mut self, line: &str) -> T {
        redis::Cmd::new()
            .arg(line.split_whitespace().collect::<Vec<_>>())
            .query(&mut self.0)
            .unwrap()
    }

    #[track_caller]
    fn run(&mut self, line: &str) {
        self.ask(line)
    }
}

/// It answers each batch of commands once, so the client is told not to ask for the replicas.
fn answering(replies: &[&str]) -> tslock::Client {
    let port = canned(replies.iter().map(|reply| reply.as_bytes().to_vec()).collect());
    connect(&format!("redis://127.0.0.1:{port}?replicas=0"))
}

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
fn the_pages_urls_lead_to_their_database() {
    let folder = tempfile::tempdir().unwrap();
    let socket = folder.path().join("redis.sock").display().to_string();
    let server = Server::start_with("redis", &["--unixsocket", &socket]);
    let mut peer = Peer::of(&server);
    let rights = examples(PAGE, "redis").next().unwrap();
    peer.run(rights);

    let here = format!("127.0.0.1:{}", server.ports[0]);
    let urls =
        examples(PAGE, "text").next().unwrap().lines().filter(|url| url.starts_with("redis:"));
    let database_of = |url: &str| {
        let url = url.replace("cache:6379", &here).replace("/run/redis/redis.sock", &socket);
        let _lock = connect(&url).acquire("job", &hour()).unwrap();
        (0..16).find(|number| {
            peer.run(&format!("SELECT {number}"));
            peer.ask(&format!("EXISTS {KEY}"))
        })
    };
    assert_eq!(urls.map(database_of).collect::<Vec<_>>(), [Some(0), Some(2), Some(1)]);
    fails_with(&connect(&format!("{}/16", server.url)), "refused database 16");
}

#[test]
fn a_bad_url_is_refused_with_its_cause() {
    for (url, cause) in [
        ("redis://", "names no Redis server"),
        ("redis:///0", "names no Redis server"),
        ("redis://:s3cret@a.invalid,b.invalid", "redis+cluster://"),
        ("redis+cluster://a.invalid/1", "only the database 0"),
        ("redis+sentinel://a.invalid?sentinel_password=s3cret", "their service"),
        ("sentinel://a.invalid", "redis+sentinel://"),
        ("redis://a.invalid?replicas=all", "must be a number"),
        ("redis://a.invalid/locks", "must be a number"),
        ("redis://a.invalid/-1", "must be a number"),
        ("redis://a.invalid/1?db=2", "database twice"),
        ("redis://a.invalid?ca_file=ca.pem", "does not use TLS"),
        ("rediss:///none.sock", "takes no TLS"),
        ("redis://a.invalid?socket_timeuot=3", "unknown parameter \"socket_timeuot\""),
        ("redis://a.invalid?ssl_cert_reqs=none", "does not use TLS"),
        ("rediss://a.invalid?ssl=false", "TLS twice"),
        ("rediss://a.invalid?ssl_cert_reqs=nope", "must be required or"),
        ("rediss://a.invalid?ssl_password=s3cret", "ssl_password is not supported"),
        ("rediss://a.invalid?ssl_ciphers=HIGH", "ssl_ciphers is not supported"),
        ("rediss://a.invalid?ssl_cert_reqs=required&skip_verify=true", "verification twice"),
        ("redis://a.invalid?master_name=main", "master_name is not supported"),
        ("redis://a.invalid?addr=b.invalid:7000", "addr is not supported"),
        ("redis://:s3cret@a.invalid?password=s3cret2", "password twice"),
        ("unix://a.invalid/redis.sock", "has no host"),
        ("redis+ssh://a.invalid", "unknown scheme"),
    ] {
        is_refused(url, cause);
    }
}

#[test]
fn a_long_part_of_a_url_is_shortened_in_its_error() {
    let server = Server::start("redis");
    let host = format!("127.0.0.1:{}", server.ports[0]);
    for length in [20_000, 10_000_000] {
        let shapes = "*://H redis+*://H redis://* redis://H/* redis://H?*=1 redis://H?timeout=* \
            rediss://H?ssl_cert_reqs=* redis:///* memcached://H?hash=* couchbase://a:b@H/*";
        for shape in shapes.split(' ') {
            let url = shape.replace('H', &host).replace('*', &"x".repeat(length));
            let error = tslock::Client::connect(&url).and_then(|it| it.status("job")).unwrap_err();
            assert!(error.to_string().len() < 1000, "{shape}");
        }
    }
}

#[test]
fn other_clients_urls_lead_where_they_lead_those_clients() {
    let folder = tempfile::tempdir().unwrap();
    let socket = folder.path().join("redis.sock").display().to_string();
    let server = Server::start_with("redis", &["--unixsocket", &socket]);
    let (mut peer, host) = (Peer::of(&server), format!("127.0.0.1:{}", server.ports[0]));
    peer.run("ACL SETUSER app on >s3cret ~* +@all");
    peer.run("CONFIG SET requirepass s3cret");
    peer.run("SELECT 2");
    for (url, prefix) in [
        ("valkey://:s3cret@HOST/2", ""),
        ("unix://app:s3cret@SOCKET?db=2", ""),
        ("unix://SOCKET?db=2&password=s3cret", ""),
        ("redis+socket://:s3cret@SOCKET?virtual_host=2", ""),
        ("redis://HOST/2?db=2&username=app&password=s3cret&max_connections=1&timeout=7.5", ""),
        ("redis://:s3cret@HOST/2?socket_timeout=5&health_check_interval=30&protocol=3", ""),
        ("redis://:s3cret@HOST/2?dial_timeout=3s&pool_size=20&max_retries=2", ""),
        ("redis://:s3cret@HOST/2?family=0&maxRetriesPerRequest=3&keyPrefix=app:", "app:"),
    ] {
        let client = connect(&url.replace("HOST", &host).replace("SOCKET", &socket));
        let _lock = client.acquire("job", &hour()).unwrap();
        assert!(peer.ask::<bool>(&format!("EXISTS {prefix}{KEY}")), "{url}");
    }
}

#[test]
fn only_the_url_turns_verification_off_and_doctor_says_so() {
    let server = Server::start("redis-tls");
    let (url, authority) = server.url.split_once("?ca_file=").unwrap();
    for query in ["ssl_cert_reqs=none", "ssl_cert_reqs=CERT_NONE", "skip_verify=true"] {
        let checkup = doctor(&format!("{url}?{query}"));
        assert_eq!(checkup, (true, vec!["persistence", "unverified"]));
    }
    for query in [
        "ssl_cert_reqs=required",
        "ssl_cert_reqs=optional",
        "ssl_check_hostname=False",
        "skip_verify=false",
    ] {
        fails_with(&connect(&format!("{url}?{query}")), "failed the TLS handshake");
        locks(&connect(&format!("{url}?{query}&ssl_ca_certs={authority}")));
    }
    locks(&connect(&format!(
        "{}&ssl=True&ssl_min_version=772",
        server.url.replace("rediss", "redis")
    )));
}

#[test]
fn a_client_certificate_is_presented() {
    let server = Server::start_with("redis-tls", &["yes"]);
    fails_with(&connect(&server.url), "CertificateRequired");
    let file = |name| server.url.split_once("ca_file=").unwrap().1.replace("ca.pem", name);
    let (certificate, key) = (file("server.pem"), file("server.key"));
    locks(&connect(&format!("{}&ssl_certfile={certificate}&ssl_keyfile={key}", server.url)));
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
    std::thread::sleep(support::ms(1100));
    locks(&client);
    assert_eq!(server.tell("relay.round_trips"), 4);
    assert!(!Peer::of(&server).ask::<String>("INFO commandstats").contains("cmdstat_wait"));
}

#[test]
fn a_full_server_is_quoted_and_shared() {
    let server = Server::start("redis");
    let (mut peer, early) = (Peer::of(&server), connect(&server.url));
    locks(&early);
    peer.run("CONFIG SET maxclients 2");
    for url in [server.url.clone(), server.url.replace("//", "//:s3cret@")] {
        fails_with(&connect(&url), "max number of clients reached");
        // Or else its connection could be closed as idle.
        locks(&early);
    }
    std::thread::scope(|scope| {
        for _ in 0..8 {
            scope.spawn(|| (0..50).for_each(|_| assert_eq!(early.status("job").unwrap(), None)));
        }
    });
}

#[test]
fn calls_share_an_old_connection_while_new_ones_are_refused() {
    let server = Server::start("redis");
    let mut peer = Peer::of(&server);
    peer.run("ACL SETUSER app on >s3cret ~* +@all");
    let client = connect(&server.relay_url().replace("//", "//app:s3cret@"));
    locks(&client);
    peer.run("ACL SETUSER app <s3cret >other");
    server.send(serde_json::json!(["relay.delay_replies", 0.01]));
    std::thread::scope(|scope| {
        for _ in 0..8 {
            scope.spawn(|| (0..10).for_each(|_| assert_eq!(client.status("job").unwrap(), None)));
        }
    });
    assert!(peer.ask::<String>("INFO errorstats").contains("WRONGPASS"), "it tried for more");
}

#[test]
fn a_release_that_is_denied_is_not_tried_for_ever() {
    let server = Server::start("redis");
    let (mut peer, client) = (Peer::of(&server), connect(&server.url));
    let lock = client.acquire("job", &hour()).unwrap();
    peer.run("ACL SETUSER default -eval");
    lock.unlock().unwrap_err();
    drop(lock);
    client.close();
    let mut denials = || peer.ask::<String>("INFO errorstats");
    let before = denials();
    std::thread::sleep(secs(2));
    assert!(before.contains("NOPERM") && denials() == before, "{before}");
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

#[test]
fn protected_mode_is_quoted() {
    // It spares only 127.0.0.1 and ::1, so the client is played what 127.0.0.2 is told.
    let server = Server::start_with("redis", &["--protected-mode", "yes"]);
    let greeting = server.tell("greeting_for_strangers");
    fails_with(&answering(&[greeting.as_str().unwrap()]), "running in protected mode");
}

#[test]
fn a_wrong_login_or_a_missing_right_is_named_and_shows_no_password() {
    let server = Server::start("redis");
    let mut peer = Peer::of(&server);
    let with = |login: &str| connect(&server.url.replace("//", &format!("//{login}@")));
    fails_with(&with(":s3cret"), "it has no password");

    peer.run("CONFIG SET requirepass s3cret");
    locks(&with(":s3cret"));
    assert!(doctor(&server.url.replace("//", "//:s3cret@")).1.contains(&"unencrypted"));
    fails_with(&connect(&server.url), "wants a login");
    for login in [":s3cret-not", "s3cret", "nobody:s3cret"] {
        fails_with(&with(login), "refused the login");
    }

    peer.run("ACL SETUSER narrow on >s3cret ~other:* +@all");
    fails_with(&with("narrow:s3cret"), "the user needs ~job-lock:*");
}

#[test]
fn a_lock_that_could_not_be_released_is_never_taken() {
    let refuses = |server: &Server, command: &str| {
        let message = fails_with(&connect(&server.url), "refused the request");
        let (problem, _hint) = message.split_once("hint:").unwrap();
        assert!(problem.to_uppercase().contains(command), "{message}");
        eventually("nothing is left", || !Peer::of(server).ask::<bool>(&format!("EXISTS {KEY}")));
    };
    let server = Server::start("redis");
    for command in ["EVAL", "DEL", "PEXPIRE", "GET"] {
        Peer::of(&server).run(&format!("ACL SETUSER default +@all -{command}"));
        refuses(&server, command);
        refuses(&Server::start_with("redis", &["--rename-command", command, ""]), command);
    }
}

#[test]
fn a_server_that_repeats_the_login_back_does_not_get_it_shown() {
    let server = Server::start_with("redis", &["--rename-command", "AUTH", ""]);
    fails_with(&connect(&server.url.replace("//", "//:s3cret@")), "refused the login");
}

#[test]
fn tls_verifies_the_server_and_its_absence_gets_a_hint() {
    let server = Server::start("redis-tls");
    let untrusting = server.url.split('?').next().unwrap();
    fails_with(&connect(untrusting), "failed the TLS handshake");
    fails_with(&connect(&untrusting.replace("rediss", "redis")), "use rediss://");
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

#[test]
fn a_reply_outside_the_protocol_is_an_error() {
    let (deep, endless) = ("*1\r\n".repeat(10_000), format!("*{}\r\n", i64::MAX));
    for (reply, cause) in [
        ("HTTP/1.1 400 Bad Request\r\n\r\n", "not in Redis's protocol"),
        (":7\r\n", "does not fit the request"),
        (&deep, "not in Redis's protocol"),
        (&(endless + &format!("$60000\r\n{}\r\n", "x".repeat(60_000)).repeat(300)), "too large"),
    ] {
        fails_with(&answering(&[reply]), cause);
    }
}

#[test]
fn a_reply_that_fits_no_request_is_left_behind_with_its_connection() {
    let client = answering(&[":7\r\n:7\r\n", "$-1\r\n:-2\r\n"]);
    assert_eq!(client.status("job").unwrap(), None);
}

#[test]
fn full_memory_refuses_new_locks_and_keeps_held_ones() {
    let server = Server::start("redis");
    let client = connect(&server.url);
    let held = client.acquire("held", &hour()).unwrap();
    Peer::of(&server).run("CONFIG SET maxmemory 1");
    fails_with(&client, "is out of memory");
    assert_eq!(doctor(&server.url), (false, vec!["memory", "persistence"]));
    held.extend(secs(7200)).unwrap();
    assert!(held.unlock().unwrap());
}

#[test]
fn with_the_pages_settings_doctor_is_content_and_a_lock_survives_a_kill() {
    let settings = examples(PAGE, "conf").next().unwrap().lines();
    let settings: Vec<_> = settings.map(|line| format!("--{line}")).collect();
    let arguments: Vec<_> = settings.iter().flat_map(|line| line.split(' ')).collect();
    let server = Server::start_with("redis", &arguments);
    assert_eq!(doctor(&server.url), (true, vec![]));

    let lock = connect(&server.url).acquire("job", &hour()).unwrap();
    server.tell("restart");
    assert!(connect(&server.url).try_lock("job", &hour()).unwrap().is_none());
    assert!(lock.unlock().unwrap());

    let mut peer = Peer::of(&server);
    peer.run("CONFIG SET appendfsync everysec");
    peer.run("CONFIG SET maxmemory-policy volatile-lru");
    assert_eq!(doctor(&server.url), (true, vec!["persistence"]));
    peer.run("CONFIG SET maxmemory 1gb");
    assert_eq!(doctor(&server.url), (true, vec!["evictions", "persistence"]));
    peer.run("ACL SETUSER default -config");
    assert_eq!(doctor(&server.url), (true, vec!["evictions", "unchecked"]));
    peer.run("ACL SETUSER default -info");
    assert_eq!(doctor(&server.url), (true, vec!["unchecked"]));
}

#[test]
fn async_calls_share_round_trips_and_each_gets_its_own_answer() {
    let trips = database::take_many_at_once(&Server::start("redis"));
    assert!(trips < 60, "{trips}");
}

#[test]
fn a_forked_child_leaves_its_parents_connection_alone() {
    database::a_forked_child_leaves_its_parents_connection_alone(&Server::start("redis-tls"));
}

#[test]
fn calls_work_inside_a_tokio_runtime() {
    database::calls_work_inside_a_tokio_runtime(&Server::start("redis"));
}
