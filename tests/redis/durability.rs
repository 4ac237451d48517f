//! Full memory, restarts, backups and upgrades.

use std::time::UNIX_EPOCH;

use tslock::{Client, Options};

use crate::database::{connect, doctor, examples, fails_with, hour};
use crate::support::{Server, eventually, secs};
use crate::{PAGE, Peer};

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

/// Runs a `once` key and a due time, and gives a way to ask whether a client would run each again.
fn finish_work(client: &Client) -> impl Fn(&Client) -> [bool; 2] + use<> {
    let today = UNIX_EPOCH + secs(UNIX_EPOCH.elapsed().unwrap().as_secs() / 86_400 * 86_400);
    let daily = Options::new().schedule("0 0 * * *").timezone("UTC").due(today);
    let jobs = [("bill", Options::new().once("dec")), ("report", daily)];
    let runs = move |client: &Client| {
        let run = |(name, options): &(&str, _)| client.run(name, options, |_| Ok::<_, ()>(()));
        jobs.each_ref().map(|job| run(job).unwrap().executed)
    };
    assert_eq!(runs(client), [true; 2]);
    runs
}

#[test]
fn finished_work_outlasts_the_eviction_of_every_key_that_expires() {
    let server = Server::start_with("redis", &["--maxmemory-policy", "volatile-lru"]);
    let (mut peer, client) = (Peer::of(&server), connect(&server.url));
    let runs = finish_work(&client);
    peer.run("SET cached x EX 3600");
    peer.run("CONFIG SET maxmemory 1");
    eventually("they are evicted", || peer.ask::<String>("INFO keyspace").contains("expires=0"));
    peer.run("CONFIG SET maxmemory 0");
    assert_eq!(runs(&client), [false; 2]);
}

/// An upgrade too is a snapshot that another server loads.
#[test]
fn a_backup_and_its_restore_keep_locks_and_finished_work() {
    let old = Server::start("redis");
    let (mut peer, client) = (Peer::of(&old), connect(&old.url));
    let _held = client.acquire("held", &hour()).unwrap();
    let runs = finish_work(&client);
    peer.run("SAVE");

    let new = Server::start_with("redis", &["--dir", &old.folder]);
    let restored = connect(&new.url);
    eventually("it is loaded", || restored.status("held").is_ok());
    assert_eq!(runs(&restored), [false; 2]);
    assert!(restored.try_lock("held", &hour()).unwrap().is_none());
    assert!(restored.status("held").unwrap().unwrap().expires_at.is_some());
}
