//! What takes too long for every change.

use crate::database::{connect, doctor, hour};
use crate::support::Server;
use crate::{elections, run_once};

#[test]
#[ignore = "make soak"]
fn no_key_repeats_and_no_lock_is_shared_through_repeated_failovers() {
    let count = std::env::var("TSLOCK_FAILOVERS").map_or(3, |count| count.parse().unwrap());
    elections::fail_over(&Server::start_with("mongodb", &["three"]), count);
}

#[test]
#[ignore = "make soak"]
fn a_mongos_keeps_locks_and_records() {
    let server = Server::start_with("mongodb", &["sharded"]);
    let (client, rival) = (connect(&server.url), connect(&server.url));
    let lock = client.acquire("job", &hour()).unwrap();
    assert!(rival.try_lock("job", &hour()).unwrap().is_none());
    assert!(run_once(&client, "a") && !run_once(&rival, "a"));
    assert_eq!(rival.list("").unwrap().len(), 2);
    assert!(lock.unlock().unwrap());
    assert_eq!(doctor(&server.url), (true, vec!["unencrypted"]));
}
