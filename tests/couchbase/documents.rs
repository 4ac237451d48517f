//! Sharing a collection with .NET services and other programs.

use std::time::{Duration, SystemTime};

use serde_json::json;
use tslock::{ErrorKind, Options};

use crate::python::PythonSdk;
use crate::support::{Server, at_most, ms, secs};
use crate::{at, builder, connect};

const HOUR: Duration = Duration::from_secs(3600);

#[test]
fn our_locks_and_dotnets_exclude_each_other() {
    for kind in ["couchbase", "couchbase-collection"] {
        let server = Server::start(kind);
        let (client, mut dotnet) = (connect(&server.url), PythonSdk::connect(&server.url));
        let take = json!(["insert", "__lock_job", {"name": null, "holder": "web-1"}]);
        let release = json!(["remove", "__lock_job"]);

        assert_eq!(dotnet.call(take.clone()), true);
        assert!(client.try_lock("job", &Options::new()).unwrap().is_none());
        assert_eq!(dotnet.call(release.clone()), true);

        let lock = client.acquire("job", &Options::new()).unwrap();
        assert_eq!(dotnet.call(take.clone()), false);
        assert_eq!(dotnet.call(release.clone()), false, "its CAS is no longer the document's");

        // The same holder name, so that only the token tells them apart.
        client.force_unlock("job").unwrap();
        assert_eq!(dotnet.call(json!(["insert", "__lock_job", {"holder": "rust"}])), true);
        assert!(!lock.unlock().unwrap());
        assert_eq!(dotnet.call(release), true);
    }
}

#[test]
fn each_dotnet_spelling_shows_its_holder_and_time() {
    let server = Server::start("couchbase");
    let (client, mut dotnet) = (connect(&server.url), PythonSdk::connect(&server.url));
    let time = SystemTime::UNIX_EPOCH + Duration::from_micros(1_700_000_000_123_500);
    let spellings = [
        json!({"name": null, "holder": "web-1", "requestedDateTime": 1_700_000_000_123.5}),
        json!({"name": null, "holder": "web-1", "requestedDateTime": "2023-11-14T22:13:20.1235Z"}),
        json!({"Name": null, "Holder": "web-1", "RequestedDateTime": 1_700_000_000_123.5}),
        json!({"Holder": "web-1", "RequestedDateTime": "2023-11-14T23:13:20.1235000+01:00"}),
    ];
    for (number, document) in spellings.iter().enumerate() {
        let name = format!("job-{number}");
        assert_eq!(dotnet.call(json!(["insert", format!("__lock_{name}"), document])), true);
        let status = client.status(&name).unwrap().unwrap();
        assert_eq!((&*status.holder, status.acquired_at), ("web-1", Some(time)), "{document}");
        let left = status.expires_at.unwrap().duration_since(SystemTime::now()).unwrap();
        assert!((secs(40)..secs(62)).contains(&left), "{left:?}");
        let refusal = client.acquire(&name, &Options::new()).unwrap_err();
        assert_eq!((refusal.kind(), refusal.holder()), (ErrorKind::Unavailable, Some("web-1")));
    }
}

#[test]
fn a_foreign_or_malformed_document_counts_as_held() {
    let server = Server::start("couchbase");
    let (client, mut other) = (connect(&server.url), PythonSdk::connect(&server.url));
    let nested = "[".repeat(100_000);
    for (document, holder) in [
        (&b"\xff\x00\x01"[..], "unknown"),
        (b"", "unknown"),
        (b"[1, 2]", "unknown"),
        (b"{\"holder\": \"cut", "unknown"),
        (nested.as_bytes(), "unknown"),
        (br#"{"holder": 7, "token": 7, "requestedDateTime": {}}"#, "unknown"),
        (br#"{"holder": "a", "token": "x", "requestedDateTime": 1e300}"#, "a"),
        (br#"{"holder": "\u001b[2J", "requestedDateTime": "soon"}"#, "\u{fffd}[2J"),
    ] {
        assert_eq!(other.call(json!(["insert_bytes", "__lock_job", document])), true);
        assert_eq!(client.acquire("job", &Options::new()).unwrap_err().holder(), Some(holder));
        let status = client.status("job").unwrap().unwrap();
        assert_eq!((&*status.holder, status.acquired_at, status.expires_at), (holder, None, None));
        assert!(client.force_unlock("job").unwrap());
    }
}

#[test]
fn keys_keep_their_format() {
    let server = Server::start("couchbase");
    let (short, long) = ("x".repeat(239), "x".repeat(243));
    let cut = |length, key: &str| {
        let digest = <sha2::Sha256 as sha2::Digest>::digest(key);
        let digest = base64::Engine::encode(&base64::prelude::BASE64_URL_SAFE_NO_PAD, digest);
        format!("{}#{digest}", &key[..length])
    };
    for (path, env, name, key) in [
        ("locks", "prod", "tâche 1", "__lock_prod:tâche 1".to_owned()),
        ("locks", "default", &long, format!("__lock_{long}")),
        ("locks", "a", &long, cut(206, &format!("__lock_a:{long}"))),
        ("locks/jobs/nightly", "default", &short, format!("__lock_{short}")),
        ("locks/jobs/nightly", "default", &long, cut(202, &format!("__lock_{long}"))),
    ] {
        let client = builder(&at(&server, path)).env(env).connect().unwrap();
        let _lock = client.acquire(name, &Options::new()).unwrap();
        assert_eq!(PythonSdk::connect(&at(&server, path)).call(json!(["get", key]))["name"], name);
    }
}

#[test]
fn a_tick_is_recorded_as_a_lock_in_an_env_of_its_own() {
    let server = Server::start("couchbase");
    drop(connect(&server.url).acquire("job", &Options::new().tick(HOUR)).unwrap());
    let record = PythonSdk::connect(&server.url).call(json!(["get", "__lock_default+tick:job"]));
    let (time, holder) = record["holder"].as_str().unwrap().split_once('/').unwrap();
    assert!((SystemTime::UNIX_EPOCH + ms(time.parse().unwrap())).elapsed().unwrap() < HOUR);
    assert_eq!(holder, "rust");
}

#[test]
fn each_bucket_and_collection_has_its_own_locks() {
    let server = Server::start("couchbase");
    let take = |path| connect(&at(&server, path)).try_lock("job", &at_most(HOUR)).unwrap();
    let locks = ["locks", "ephemeral", "locks/jobs/nightly"].map(take);
    assert!(locks.iter().all(Option::is_some));
    assert!(take("locks/_default/_default/").is_none());
}

#[test]
fn a_long_lock_lasts_its_time_whatever_the_clusters_clock_says() {
    let server = Server::start("couchbase");
    let (now, day) = (SystemTime::now(), HOUR * 24);
    for (bucket, clusters_time) in [("ahead", now + day), ("behind", now - day)] {
        let client = connect(&at(&server, bucket));
        for limit in [day * 30, day * 365] {
            let _lock = client.acquire("job", &at_most(limit)).unwrap();
            let end = client.status("job").unwrap().unwrap().expires_at.unwrap();
            let kept = end.duration_since(clusters_time).unwrap();
            // The SDK can't name a date less than thirty days from our own.
            let extra = if (bucket, limit) == ("behind", day * 30) { day } else { ms(0) };
            assert!((limit..limit + extra + HOUR).contains(&kept), "{bucket}: {kept:?}");
        }
    }
}
