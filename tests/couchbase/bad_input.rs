//! Wrong URLs, and right ones that lead to the wrong place.

use std::time::Instant;

use futures_lite::future::block_on;
use tslock::{Client, ErrorKind, Options};

use crate::support::{Server, eventually, secs};
use crate::{at, builder, connect};

/// Blocking and async calls both fail in time, and come to say all of `words`.
#[track_caller]
fn fails(url: &str, words: &[&str]) {
    let client = builder(url).timeout(secs(1)).connect().unwrap();
    let blocking = || client.execute_with_lock("job", &Options::new(), |_| panic!("it ran")).err();
    let awaited = || block_on(client.to_async().try_lock("job", &Options::new())).err();
    for call in [&blocking as &dyn Fn() -> _, &awaited] {
        // On a busy machine, the first call may end before the SDK gets as far as the fault.
        eventually(&format!("the error says {words:?}"), || {
            let started = Instant::now();
            let error = call().unwrap();
            println!("{error}");
            assert!(started.elapsed() < secs(4));
            assert_eq!(error.kind(), ErrorKind::Store);
            assert!(!format!("{error} {error:?} {client:?}").contains("s3cr"));
            words.iter().all(|word| error.to_string().contains(word))
        });
    }
}

#[test]
fn a_misshapen_url_is_refused_with_its_cause() {
    for (url, cause) in [
        ("couchbase:///locks", "no Couchbase server"),
        ("couchbase://db/locks", "needs a login"),
        ("couchbase://app:s3cret@db", "no bucket"),
        ("couchbase://app:s3cret@db/", "no bucket"),
        ("couchbase://app:s3cret@db/locks/jobs", "both a scope and a collection"),
        ("couchbase://app:s3cret@db/a/b/c/d", "both a scope and a collection"),
        ("couchbase://app:s3cret@db/locks//c", "the scope \"\""),
        ("couchbase://app:s3cret@db/locks/a/b.c", "the collection \"b.c\""),
        ("couchbase://app:s3cret@db/my locks", "the bucket \"my locks\""),
        ("couchbase://app:s3cret@db%3Fenable_tls=false/locks", "before its parameters"),
        ("couchbase://app:s3cret@db%3Ftls/locks", "the server"),
        ("couchbase://app:s3cret@db:8091/locks", "web console"),
        ("couchbase://app:s3cret@db/locks?durability=all", "persistToMajority"),
        ("couchbase://app:s3cret@db/locks?ca_file=ca.pem", "does not use TLS"),
        ("couchbase://app:s3cret@db/locks?kv_timeout=1", "\"kv_timeout\""),
        ("couchbase://app:s3cret@db/locks?network=a%26enable_tls=false", "the network"),
        ("couchbase2://app:s3cret@db/locks", "unknown scheme"),
    ] {
        let error = Client::connect(url).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::InvalidInput, "{url}");
        let text = error.to_string();
        assert!(text.contains(cause) && !text.contains("s3cr"), "{url}: {text}");
    }
}

#[test]
fn a_url_works_as_people_type_it() {
    let server = Server::start("couchbase");
    let url = at(&server, "locks/?Durability=MAJORITY\n").replace("couchbase:", " Couchbase:");
    assert!(connect(&url).acquire("job", &Options::new()).unwrap().unlock().unwrap());
}

#[test]
fn the_network_picks_which_of_a_nodes_addresses_is_used() {
    // The stand-in's external address is its relay.
    let server = Server::start("couchbase");
    for (network, is_relayed) in [("default", false), ("External", true)] {
        let client = connect(&format!("{}?network={network}", server.url));
        assert!(client.acquire("job", &Options::new()).unwrap().unlock().unwrap());
        assert_eq!(server.tell("relay.connections") != 0, is_relayed);
    }
}

#[test]
fn a_wrong_password_is_named_even_beside_a_client_with_the_right_one() {
    for kind in ["couchbase", "couchbase-tls"] {
        let server = Server::start(kind);
        let right = connect(&server.url);
        assert_eq!(right.status("job").unwrap(), None);
        fails(&server.url.replace("pass@", "guess@"), &["Couchbase at 127.0.0.1", "password"]);
    }
}

#[test]
fn a_password_file_is_read_again_after_a_refusal() {
    let (server, file) = (Server::start("couchbase"), tempfile::NamedTempFile::new().unwrap());
    let url = server.url.replace(":s3cr%40t%2Fpass", "");
    let url = format!("{url}?password_file={}", file.path().display());
    let client = builder(&url).timeout(secs(2)).connect().unwrap();
    std::fs::write(&file, "s3cr-old\n").unwrap();
    assert_eq!(client.status("job").unwrap_err().kind(), ErrorKind::Store);
    std::fs::write(&file, "s3cr@t/pass\n").unwrap();
    eventually("it has logged in", || client.status("job").is_ok());
}

#[test]
fn a_wrong_bucket_or_collection_is_named() {
    let server = Server::start("couchbase");
    fails(&at(&server, "lokcs"), &["/lokcs", "login worked", "bucket"]);
    fails(&at(&server, "locks/jobs/daily"), &["/jobs/daily", "login worked", "collection"]);
    fails(&at(&server, "cache"), &["memcached type"]);
}

#[test]
fn an_untrusted_certificate_is_named() {
    let (server, other) = (Server::start("couchbase-tls"), Server::start("couchbase-tls"));
    let (url, _) = server.url.split_once('?').unwrap();
    let (_, other_authority) = other.url.split_once('?').unwrap();
    fails(&format!("{url}?{other_authority}"), &["TLS handshake", "certificate"]);
    fails(&format!("{url}?{other_authority}.missing"), &["ca_file", "ca.pem.missing"]);
    fails(url, &["ca_file"]);
    fails(&url.replace("couchbases:", "couchbase:"), &["scheme", "TLS"]);
}

#[test]
fn a_dead_node_is_named_and_its_return_is_noticed() {
    let server = Server::start("couchbase");
    server.tell("kill");
    fails(&server.url, &["can't be reached", "refused"]);
    let client = connect(&server.url);
    client.status("job").unwrap_err();
    server.tell("restart");
    assert!(client.try_lock("job", &Options::new()).unwrap().is_some());
}

#[test]
fn a_dead_or_silent_seed_leaves_time_for_the_others() {
    let (server, other) = (Server::start("couchbase"), Server::start("couchbase"));
    let url = server.url.replace("@127", &format!("@127.0.0.1:{},127", other.ports[0]));
    for fault in ["freeze", "kill"] {
        other.tell(fault);
        // The SDK takes the seeds in a random order.
        for _ in 0..2 {
            let client = builder(&url).timeout(secs(6)).connect().unwrap();
            assert_eq!(client.status("job").unwrap(), None, "{fault}");
            client.close();
        }
    }
}

#[test]
fn a_durability_that_cannot_be_met_is_an_error_and_takes_nothing() {
    let server = Server::start("couchbase");
    for level in ["majority", "majorityAndPersistActive", "persistToMajority"] {
        fails(&at(&server, &format!("degraded?durability={level}")), &["durability", "replicas"]);
    }
    let client = connect(&at(&server, "degraded?durability=none"));
    let _lock = client.acquire("job", &Options::new()).unwrap();
    let durable = connect(&at(&server, "degraded?durability=majority"));
    assert_eq!(durable.force_unlock("job").unwrap_err().kind(), ErrorKind::Store);
}
