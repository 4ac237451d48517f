//! What is particular to memcached. The `memcache` crate plays the other libraries.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::thread;

use tslock::{Client, ErrorKind, Options};

#[path = "../support/large.rs"]
mod large;

use crate::support::{Server, at_most, eventually, ms, secs};

fn peer(port: u16) -> memcache::Client {
    memcache::connect(format!("memcache://127.0.0.1:{port}?tcp_nodelay=true")).unwrap()
}

fn both_protocols(url: &str) -> [Client; 2] {
    ["binary", "text"].map(|name| Client::connect(&format!("{url}?protocol={name}")).unwrap())
}

#[track_caller]
fn fails_with(url: &str, cause: &str) {
    let client = Client::builder().url(url).timeout(secs(3)).connect().unwrap();
    let error = client.execute_with_lock("job", &Options::new(), |_| panic!("it ran")).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Store);
    assert!(error.to_string().contains(cause), "{error}");
    assert!(!format!("{error:?}").contains("s3cr"), "{error}");
}

#[test]
fn our_items_and_shedlocks_exclude_each_other() {
    let server = Server::start("memcached");
    let (peer, key) = (peer(server.ports[0]), "shedlock:default:job");
    for client in both_protocols(&server.url) {
        peer.add(key, "ADDED:2024-01-02T03:04:05.678Z@java-1", 60).unwrap();
        assert_eq!(client.acquire("job", &Options::new()).unwrap_err().holder(), Some("java-1"));
        assert!(client.status("job").unwrap().unwrap().acquired_at.is_some());
        peer.delete(key).unwrap();

        let _lock = client.acquire("job", &Options::new()).unwrap();
        assert!(peer.add(key, "ADDED:2024-01-02T03:04:05.678Z@java-1", 60).is_err());
        assert!(peer.get::<String>(key).unwrap().unwrap().starts_with("ADDED:20"));
    }
}

#[test]
fn an_applications_pool_picks_the_servers_that_a_url_picks() {
    let servers = [(); 3].map(|()| Server::start("memcached"));
    let hosts = servers.each_ref().map(|server| format!("127.0.0.1:{}", server.ports[0]));
    let urls = hosts.iter().map(|host| format!("memcache://{host}?tcp_nodelay=true"));
    let pooled = Client::from_memcache(memcache::connect(urls.collect::<Vec<_>>()).unwrap());
    let client = Client::connect(&hosts.join(",")).unwrap();
    for name in (0..20).map(|number| format!("job-{number}")) {
        let _lock = client.acquire(&name, &Options::new()).unwrap();
        assert!(pooled.try_lock(&name, &Options::new()).unwrap().is_none(), "{name}");
    }
}

#[test]
fn long_keys_and_tick_records_keep_their_format() {
    let server = Server::start("memcached");
    let client = Client::builder().url(&server.url).holder("me").connect().unwrap();
    let get = |key: &str| peer(server.ports[0]).get::<String>(key).unwrap().unwrap();
    let _long = client.acquire(&"x".repeat(300), &Options::new()).unwrap();
    assert!(
        get(&format!(
            "shedlock:default:{}#erP7-Ueo1X_7yTeg-o5erzSPcp6GSfNFNjrNoJ6wriw",
            "x".repeat(189)
        ))
        .contains("@me:")
    );

    drop(client.acquire("job", &Options::new().tick(secs(60))).unwrap());
    let record = get("shedlock:default+tick:job");
    let (millis, holder) = record.split_once('@').unwrap().1.split_once('/').unwrap();
    assert!(millis.parse::<u64>().unwrap() > 1_700_000_000_000 && holder.starts_with("me:"));
}

#[test]
fn a_spent_tick_is_skipped_in_one_round_trip() {
    let server = Server::start("memcached");
    let client = Client::connect(&server.relay_url()).unwrap();
    let (hourly, trips) = (Options::new().tick(secs(3600)), || server.tell("relay.round_trips"));
    drop(client.acquire("job", &hourly).unwrap());
    let before = trips().as_u64().unwrap();
    assert!(client.try_lock("job", &hourly).unwrap().is_none());
    assert_eq!(trips(), before + 1);
}

#[test]
fn only_the_first_refusal_after_a_win_takes_a_second_round_trip() {
    let server = Server::start("memcached");
    let rival = Client::builder().url(&server.url).holder("rival").connect().unwrap();
    let _taken = rival.acquire("taken", &at_most(secs(60))).unwrap();
    let client = Client::connect(&server.relay_url()).unwrap();
    let trips = || server.tell("relay.round_trips").as_u64().unwrap();
    let _won = client.acquire("free", &at_most(secs(60))).unwrap();
    for expected in [2, 1, 1] {
        let before = trips();
        assert_eq!(client.acquire("taken", &Options::new()).unwrap_err().holder(), Some("rival"));
        assert_eq!(trips() - before, expected);
    }
}

#[test]
fn a_lock_that_ends_while_its_tick_is_recorded_is_a_store_error() {
    let server = Server::start("memcached");
    let client = Client::builder().url(server.relay_url()).timeout(secs(20)).connect().unwrap();
    server.send(serde_json::json!(["relay.delay_replies", 1]));
    let options = at_most(ms(1900)).tick(secs(60));
    let error = client.execute_with_lock("job", &options, |_| panic!("it ran")).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Store, "{error}");
}

#[test]
fn an_unanswered_force_unlock_is_not_sent_again() {
    let server = Server::start("memcached");
    let client = Client::connect(&server.relay_url()).unwrap();
    let _lock = client.acquire("job", &at_most(secs(60))).unwrap();
    server.tell("relay.lose_next_reply");
    assert_eq!(client.force_unlock("job").unwrap_err().kind(), ErrorKind::Store);
}

#[test]
fn calls_queued_for_one_server_travel_together() {
    let server = Server::start("memcached");
    let client =
        Client::builder().url(server.relay_url()).timeout(secs(20)).connect_async().unwrap();
    server.send(serde_json::json!(["relay.delay_replies", 0.1]));
    let status = async |number| client.status(&format!("job-{number}")).await.unwrap();
    futures_lite::future::block_on(futures_util::future::join_all((0..64).map(status)));
    assert!(server.tell("relay.round_trips").as_u64().unwrap() <= 8);
}

#[test]
fn a_lock_past_thirty_days_ends_by_the_servers_clock() {
    let server = Server::start("memcached");
    let limit = 31 * 86400;
    let _lock =
        Client::connect(&server.url).unwrap().acquire("job", &at_most(secs(limit))).unwrap();
    let mut socket = TcpStream::connect(("127.0.0.1", server.ports[0])).unwrap();
    socket.write_all(b"mg shedlock:default:job t\r\nquit\r\n").unwrap();
    let reply = std::io::read_to_string(socket).unwrap();
    let left: u64 = reply.trim().rsplit_once('t').unwrap().1.parse().unwrap();
    assert!((limit - 5..=limit + 5).contains(&left), "{reply}");
}

#[test]
fn when_a_locks_server_dies_no_other_stands_in() {
    let [kept, dying] = [(); 2].map(|()| Server::start("memcached"));
    let url = format!("memcached://127.0.0.1:{},127.0.0.1:{}", kept.ports[0], dying.ports[0]);
    let [a, b] = [(); 2].map(|()| Client::connect(&url).unwrap());
    let _lock = a.acquire("日本語", &Options::new()).unwrap();
    assert!(peer(dying.ports[0]).get::<String>("shedlock:default:日本語").unwrap().is_some());
    dying.tell("kill");
    assert_eq!(b.try_lock("日本語", &Options::new()).unwrap_err().kind(), ErrorKind::Store);
    assert!(b.try_lock("report", &Options::new()).unwrap().is_some());
}

#[test]
fn a_job_runs_though_the_server_with_its_index_or_its_archive_is_silent() {
    let [kept, silent] = [(); 2].map(|()| Server::start("memcached"));
    let url = format!("memcached://127.0.0.1:{},127.0.0.1:{}", kept.ports[0], silent.ports[0]);
    silent.tell("freeze");
    let (client, options) = (Client::connect(&url).unwrap(), at_most(secs(20)).tick(secs(60)));
    // This name's lock, tick and record are on the first server.
    assert!(client.execute_with_lock("t0", &options, |_| ()).unwrap().executed);
}

/// Runs the command where `name` has these addresses, in this order.
#[cfg(feature = "cli")]
fn with_addresses(
    name: &str,
    addresses: &[&str],
    port: u16,
    arguments: &[&str],
) -> (Option<i32>, String) {
    let home = tempfile::tempdir().unwrap();
    let hosts = std::fs::File::create(home.path().join("hosts")).unwrap();
    addresses.iter().for_each(|address| writeln!(&hosts, "{address} {name}").unwrap());
    let output = crate::support::at_home(&home, "env")
        .args(["LD_PRELOAD=libnss_wrapper.so", "NSS_WRAPPER_HOSTS=hosts", "tslock"])
        .env("TSLOCK_URL", format!("memcached://{name}:{port}?timeout=10s"))
        .args(arguments)
        .output()
        .unwrap();
    let printed = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    assert!(!printed.contains("LD_PRELOAD"), "install it with: apt-get install libnss-wrapper");
    (output.status.code(), printed)
}

#[cfg(feature = "cli")]
#[test]
fn a_name_for_several_servers_never_gives_a_second_holder() {
    let server = Server::start("memcached");
    server.tell("twin");
    let run = |addresses| {
        with_addresses(
            "cache.test",
            addresses,
            server.ports[0],
            &["run", "job", "--", "echo", "RAN"],
        )
    };
    let (in_order, rotated) = (["127.0.0.1", "127.0.0.2"], ["127.0.0.2", "127.0.0.1"]);
    assert!(run(&["::1", "127.0.0.1"]).1.contains("RAN"), "one server's two families");

    let _lock = Client::connect(&server.url).unwrap().acquire("job", &at_most(secs(600))).unwrap();
    assert_eq!(run(&rotated), (Some(0), String::new()));
    let (_, report) = with_addresses("cache.test", &rotated, server.ports[0], &["doctor"]);
    assert!(report.contains("several addresses"), "{report}");

    server.tell("kill");
    let (code, printed) = run(&in_order);
    assert!(code == Some(125) && !printed.contains("RAN"), "{printed}");
}

#[cfg(feature = "cli")]
#[test]
fn doctor_warns_of_an_elasticache_configuration_endpoint() {
    let server = Server::start("memcached");
    let report =
        |name| with_addresses(name, &["127.0.0.1"], server.ports[0], &["doctor", "--json"]);
    assert!(report("jobs.cfg.cache.test").1.contains("several_addresses"));
    let (code, printed) = report("jobs.0001.cache.test");
    assert!(code == Some(0) && !printed.contains("several_addresses"), "{printed}");
}

#[test]
fn doctor_catches_a_balancer() {
    let servers = [(); 2].map(|()| Server::start("memcached"));
    let is_caught = |ports: [u16; 2]| {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let builder = Client::builder().url(listener.local_addr().unwrap().to_string());
        thread::spawn(move || {
            for (client, port) in listener.incoming().flatten().zip(ports.into_iter().cycle()) {
                let server = TcpStream::connect(("127.0.0.1", port)).unwrap();
                for (from, to) in [(&client, &server), (&server, &client)] {
                    let (mut from, mut to) = (from.try_clone().unwrap(), to.try_clone().unwrap());
                    thread::spawn(move || std::io::copy(&mut from, &mut to));
                }
            }
        });
        let checkups = tslock::binding::connect(builder.timeout(secs(10))).unwrap().doctor();
        checkups.unwrap()[0].risks.iter().any(|risk| risk.code == "several_servers")
    };
    assert!(is_caught([servers[0].ports[0], servers[1].ports[0]]));
    assert!(!is_caught([servers[0].ports[0]; 2]));
}

#[test]
fn a_server_at_its_connection_limit_is_quoted_and_shared() {
    let server = Server::start_with("memcached", &["-c", "40"]);
    let early = Client::builder().url(&server.url).timeout(secs(20)).connect().unwrap();
    early.status("job").unwrap();
    let connect = |_| TcpStream::connect(("127.0.0.1", server.ports[0])).unwrap();
    let _others: Vec<_> = (0..40).map(connect).collect();
    for protocol in ["binary", "text"] {
        fails_with(&format!("{}?protocol={protocol}", server.url), "Too many open connections");
    }
    thread::scope(|scope| {
        for _ in 0..8 {
            scope.spawn(|| (0..50).for_each(|_| assert_eq!(early.status("job").unwrap(), None)));
        }
    });
}

#[test]
fn a_server_without_cas_is_refused_and_left_clean() {
    let server = Server::start_with("memcached", &["-C"]);
    for protocol in ["binary", "text"] {
        fails_with(&format!("{}?protocol={protocol}", server.url), "without -C");
        assert_eq!(Client::connect(&server.url).unwrap().status("job").unwrap(), None);
    }
}

#[test]
fn with_memory_full_a_rivals_attempt_leaves_the_lock_alone() {
    let server = Server::start_with("memcached", &["-M", "-m", "2", "-I", "512k"]);
    let client = Client::connect(&server.url).unwrap();
    let _lock = client.acquire("job", &at_most(secs(600))).unwrap();
    let peer = peer(server.ports[0]);
    let size = peer.get::<String>("shedlock:default:job").unwrap().unwrap().len();
    let fill = |number: &u32| peer.add(&format!("{number:020}"), "x".repeat(size), 0).is_err();
    assert!((0..100_000).find(fill).is_some(), "memory never filled");
    for rival in both_protocols(&server.url) {
        for name in ["job", "new"] {
            let error = rival.try_lock(name, &Options::new()).unwrap_err();
            assert!(error.message().contains("out of memory"), "{error}");
        }
        assert!(rival.status("job").unwrap().is_some());
    }
}

#[test]
fn each_write_that_a_full_server_refuses_is_a_store_error() {
    for protocol in ["binary", "text"] {
        let server = Server::start_with("memcached", &["-M", "-m", "2", "-I", "512k"]);
        let url = format!("{}?protocol={protocol}&timeout=10s", server.url);
        let (client, peer) = (Client::connect(&url).unwrap(), peer(server.ports[0]));
        let run =
            |key| client.run("job", &Options::new().once(key).wait(ms(0)), |_| Ok::<_, &str>(()));
        assert!(run("first").unwrap().executed);
        let lock = client.acquire("held", &at_most(secs(600))).unwrap();
        // Each size of item has memory of its own. The locks' is filled last.
        let lock_size = peer.get::<String>("shedlock:default:held").unwrap().unwrap().len();
        let fill = |size: usize| {
            let mut socket = TcpStream::connect(("127.0.0.1", server.ports[0])).unwrap();
            let value = "x".repeat(size);
            let add = |it| format!("add {size:010}{it:010} 0 0 {size} noreply\r\n{value}\r\n");
            let adds = String::from_iter((0..(3 << 20) / (size + 70)).map(add));
            thread::scope(|scope| {
                let mut replies = socket.try_clone().unwrap();
                scope.spawn(move || std::io::copy(&mut replies, &mut std::io::sink()));
                socket.write_all((adds + "quit\r\n").as_bytes()).unwrap();
            });
        };
        let is_refused = |error: tslock::Error| {
            assert!(error.kind() == ErrorKind::Store && error.message().contains("out of memory"));
        };
        (lock_size + 80..500).step_by(40).chain((500..1500).step_by(120)).for_each(fill);
        for key in ["second", "third"] {
            is_refused(run(key).unwrap_err());
            eventually("its lock is given back", || client.status("job").unwrap().is_none());
        }
        (lock_size - 20..lock_size + 80).step_by(25).for_each(fill);
        is_refused(lock.extend(secs(900)).unwrap_err());
        is_refused(run("fourth").unwrap_err());
        assert!(lock.is_held() && client.status("held").unwrap().is_some());
    }
}

#[test]
fn doctor_names_a_login_in_clear_and_what_a_proxy_hides() {
    for (kind, code) in [("memcached-sasl", "unencrypted"), ("memcached-proxy", "unchecked")] {
        let server = Server::start(kind);
        let core = tslock::binding::connect(Client::builder().url(&server.url).timeout(secs(10)));
        assert!(core.unwrap().doctor().unwrap()[0].risks.iter().any(|risk| risk.code == code));
    }
}

#[test]
fn the_wrong_protocol_login_or_certificate_is_named() {
    let text = Server::start("memcached-text");
    fails_with(&text.url.replace("=text", "=binary"), "protocol=text");
    fails_with(&Server::start("memcached-proxy").url.replace("=text", "=binary"), "protocol=text");
    fails_with(&format!("memcacheds://127.0.0.1:{}", text.ports[0]), "TLS");

    let sasl = Server::start("memcached-sasl");
    fails_with(&format!("{}?protocol=text", sasl.url), "protocol=binary");
    for server in [sasl, Server::start("memcached-text-login")] {
        fails_with(&server.url.replace("pass@", "typo@"), "refused the login");
        fails_with(
            &format!("memcached://{}", server.url.split_once('@').unwrap().1),
            "needs a login",
        );
    }

    let tls = Server::start("memcached-tls");
    let without_authority = tls.url.split_once('?').unwrap().0;
    fails_with(without_authority, "UnknownIssuer");
    fails_with(&format!("{without_authority}?ca_file=/no/such.pem"), "/no/such.pem");
    fails_with(&without_authority.replace("memcacheds", "memcached"), "memcacheds://");
}

#[test]
fn a_large_value_fails_only_its_own_name() {
    let server = Server::start("memcached");
    peer(server.ports[0]).set("shedlock:default:large", "x".repeat(70_000), 0).unwrap();
    for protocol in ["binary", "text"] {
        let builder = Client::builder().url(format!("{}?protocol={protocol}", server.url));
        large::only_its_own_name_fails(&builder.timeout(secs(20)).connect().unwrap());
    }
}

#[test]
fn a_text_login_sent_to_a_server_without_logins_touches_nothing_and_stores_no_password() {
    let server = Server::start("memcached");
    let peer = peer(server.ports[0]);
    peer.set("login", "theirs", 0).unwrap();
    let url = format!("memcached://app:s3cret@127.0.0.1:{}?protocol=text", server.ports[0]);
    assert_eq!(Client::connect(&url).unwrap().status("job").unwrap(), None);
    assert_eq!(peer.get::<String>("login").unwrap().as_deref(), Some("theirs"));
    assert_eq!(peer.get::<String>("tslock:login").unwrap(), None);
}

#[test]
fn a_malformed_oversized_or_endless_reply_is_an_error() {
    let refused_add = [&[0x81, 0x02, 0, 0, 0, 0, 0, 2][..], &[0; 16]].concat();
    let huge_packet = [&refused_add, &[0x81, 0, 0, 0, 0, 0, 0, 0][..], &[0xff; 16]].concat();
    let huge_value = b"STORED\r\nVALUE shedlock:default:job 0 99999999999 1\r\n".to_vec();
    for (protocol, reply, pause, cause) in [
        ("binary", b"HTTP/1.1 400 Bad Request\r\n".to_vec(), 0, "binary protocol"),
        ("text", b"HTTP/1.1 400 Bad Request\r\n".to_vec(), 0, "text protocol"),
        ("binary", huge_packet, 0, "too large"),
        ("text", huge_value, 0, "too large"),
        ("text", vec![b'x'; 4096], 0, "text protocol"),
        ("text", b"x".to_vec(), 10, "did not answer within 3s"),
    ] {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("{}?protocol={protocol}", listener.local_addr().unwrap());
        let server = thread::spawn(move || {
            let (mut socket, _) = listener.accept().unwrap();
            assert!(socket.read(&mut [0; 1024]).unwrap() > 0);
            while socket.write_all(&reply).is_ok() {
                thread::sleep(ms(pause));
            }
            listener
        });
        fails_with(&url, cause);
        server.join().unwrap();
    }
}
