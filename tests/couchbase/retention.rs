//! A bucket must not take back what it has granted.

use tslock::{Client, ErrorKind, Options};

use crate::support::{Server, at_most, secs};
use crate::{at, connect};

fn runs(client: &Client) -> tslock::Result<bool> {
    Ok(client.run("job", &Options::new().once("v1"), |_| Ok::<_, &str>(()))?.executed)
}

#[test]
fn writes_are_durable_by_default() {
    let server = Server::start("couchbase");
    for (path, is_kept) in [("failing?durability=none", false), ("failing", true)] {
        let client = connect(&at(&server, path));
        let _lock = client.acquire("lock", &Options::new()).unwrap();
        assert_eq!(client.status("lock").unwrap().is_some(), is_kept);
    }
    let client = connect(&at(&server, "failing"));
    assert!(runs(&client).unwrap() && !runs(&client).unwrap());
}

#[test]
fn a_bucket_that_cannot_have_a_majority_works_and_is_not_asked_for_one_each_time() {
    let server = Server::start("couchbase");
    let client = connect(&server.relay_url().replace("/locks", "/degraded"));
    assert!(runs(&client).unwrap() && !runs(&client).unwrap());
    let trips = || server.tell("relay.round_trips").as_u64().unwrap();
    let cost = |number: u32| {
        let before = trips();
        std::mem::forget(client.acquire(&number.to_string(), &at_most(secs(50))).unwrap());
        trips() - before
    };
    assert_eq!((0..5).map(cost).min(), Some(1));
}

#[test]
fn what_a_max_ttl_would_cut_short_is_refused() {
    let server = Server::start("couchbase");
    let client = connect(&at(&server, "careless"));
    let too_long = client.acquire("lock", &at_most(secs(7200))).unwrap_err();
    for error in [runs(&client).unwrap_err(), too_long] {
        assert!(error.kind() == ErrorKind::Store && error.message().contains("maxTTL"), "{error}");
    }
    let lock = client.acquire("lock", &at_most(secs(1800)).fair(true)).unwrap();
    assert!(lock.extend(secs(7200)).is_err() && lock.unlock().unwrap());
}
