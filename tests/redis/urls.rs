//! URLs, tslock's own and other clients'.

use crate::database::{connect, examples, fails_with, hour, is_refused};
use crate::support::Server;
use crate::{KEY, PAGE, Peer};

#[test]
#[cfg_attr(windows, ignore = "it needs a unix socket")]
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
#[cfg_attr(windows, ignore = "it needs a unix socket")]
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
