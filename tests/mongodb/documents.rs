//! What is stored, and how that goes with ShedLock, whose commands are imitated here.

use jiff::Timestamp;
use serde_json::{Value, json};
use tslock::{Client, Options, binding};

use crate::database::{connect, hour, locks};
use crate::support::{Server, eventually, secs};
use crate::{admin, run_once};

const DUPLICATE_KEY: u64 = 11000;

fn in_seconds(seconds: i64) -> Value {
    json!({"$date": Timestamp::now().as_millisecond() + seconds * 1000})
}

fn stored(server: &Server, collection: &str) -> Vec<Value> {
    let query = json!({"filter": {"_id": {"$ne": "tslock+marker"}}, "batchSize": 9999});
    let found = admin(server, ("find", collection), query);
    found["cursor"]["firstBatch"].as_array().unwrap().clone()
}

fn insert(server: &Server, collection: &str, documents: impl IntoIterator<Item = Value>) {
    admin(server, ("insert", collection), json!({"documents": Value::from_iter(documents)}));
}

/// `MongoLockProvider.lock`.
fn shedlock_takes(server: &Server, name: &str) -> bool {
    let query = json!({"_id": name, "lockUntil": {"$lte": in_seconds(0)}});
    let set = json!({"lockUntil": in_seconds(3600), "lockedAt": in_seconds(0), "lockedBy": "java"});
    let rest = json!({"query": query, "update": {"$set": set}, "upsert": true});
    match server.send(json!(["mongodb.attempt", "findAndModify", "shedLock", rest])).as_u64() {
        Some(0) => true,
        Some(DUPLICATE_KEY) => false,
        code => panic!("{code:?}"),
    }
}

#[test]
#[ignore = "make test-mongodb"]
fn tslock_and_shedlock_exclude_each_other() {
    let server = Server::start("mongodb");
    let client = connect(&server.url);
    let lock = client.acquire("job", &hour()).unwrap();
    assert!(!shedlock_takes(&server, "job"));
    assert!(lock.unlock().unwrap());
    assert!(shedlock_takes(&server, "job"));
    assert_eq!(client.acquire("job", &hour()).unwrap_err().holder(), Some("java"));

    let like_ours = "java:00000000-0000-4000-8000-000000000007";
    let unlocked = json!({"lockUntil": in_seconds(0), "lockedBy": like_ours});
    let unlock = json!({"query": {"_id": "job"}, "update": {"$set": unlocked}});
    admin(&server, ("findAndModify", "shedLock"), unlock);
    assert_eq!(client.prune().unwrap(), 0, "the document is ShedLock's");
    locks(&client);
    assert_eq!(client.prune().unwrap(), 0, "ShedLock may count on it");
    assert_eq!(stored(&server, "shedLock").len(), 1);
}

#[test]
#[ignore = "make test-mongodb"]
fn documents_keep_their_format_and_text_stays_text() {
    let server = Server::start("mongodb");
    let builder = Client::builder().url(&server.url).timeout(secs(10));
    let client = builder.env("prod").holder("$lockUntil").connect().unwrap();
    let _lock = client.acquire("$$NOW", &hour().fence(true)).unwrap();
    let [lock] = &stored(&server, "shedLock")[..] else { panic!() };
    assert_eq!((&lock["_id"], lock.as_object().unwrap().len()), (&json!("prod:$$NOW"), 4));
    assert_eq!(lock["lockedBy"].as_str().unwrap().strip_prefix("$lockUntil:").unwrap().len(), 36);
    let millis = |field: &str| lock[field]["$date"].as_i64().unwrap();
    assert!((3_600_000..3_660_000).contains(&(millis("lockUntil") - millis("lockedAt"))));

    let [fence] = &stored(&server, "shedLock_tslock")[..] else { panic!() };
    assert_eq!(fence["_id"], "prod+fence:$$NOW");
    assert!(fence["value"].is_string() && fence["expiresAt"]["$date"].is_i64());
}

#[test]
#[ignore = "make test-mongodb"]
fn what_another_program_stored_is_never_taken_for_free() {
    let server = Server::start("mongodb");
    let client = connect(&server.url);
    insert(&server, "shedLock", [json!({"_id": "job", "lockUntil": "soon", "lockedBy": 7})]);
    assert_eq!(client.acquire("job", &hour()).unwrap_err().holder(), Some("unknown"));
    assert!(client.force_unlock("job").unwrap());
    locks(&client);

    insert(&server, "shedLock_tslock", [json!({"_id": "default+runs:bill", "value": 7})]);
    assert!(client.history("bill").unwrap_err().to_string().contains("damaged"));
    assert!(client.forget("bill", None).unwrap() && run_once(&client, "a"));
}

#[test]
#[ignore = "make test-mongodb"]
fn lost_records_are_an_error_until_init() {
    let server = Server::start("mongodb");
    admin(&server, ("updateUser", "app"), json!({"roles": ["readWrite"]}));
    let core = binding::connect(Client::builder().url(&server.url).timeout(secs(20))).unwrap();
    let running = connect(&server.url);
    let has_lost_them = |client: &Client| {
        let outcome = client.run("bill", &Options::new().once("a"), |_| Ok::<_, ()>(()));
        outcome.unwrap_err().message().contains("has lost the collection shedLock_tslock")
    };
    assert!(run_once(&running, "a"));
    admin(&server, ("drop", "shedLock_tslock"), json!({}));
    assert!(has_lost_them(&running) && has_lost_them(&connect(&server.url)));
    core.init().unwrap();
    assert!(run_once(&running, "a"));

    admin(&server, ("drop", "shedLock"), json!({}));
    assert!(!run_once(&connect(&server.url), "a"));
    for collection in ["shedLock", "shedLock_tslock"] {
        admin(&server, ("drop", collection), json!({}));
    }
    assert!(has_lost_them(&running));
}

#[test]
#[ignore = "make test-mongodb"]
fn a_user_who_may_only_look_can_do_so_before_any_job_has_run() {
    let server = Server::start("mongodb");
    admin(&server, ("updateUser", "app"), json!({"roles": ["read"]}));
    assert!(connect(&server.url).history("bill").unwrap().is_empty());
}

#[test]
#[ignore = "make test-mongodb"]
fn a_record_that_has_run_out_is_gone_before_anything_deletes_it() {
    let server = Server::start("mongodb");
    let (client, options) = (connect(&server.url), Options::new().once("a").keep_for(secs(1)));
    let run = || client.run("bill", &options, |_| Ok::<_, ()>(())).unwrap().executed;
    assert!(run());
    eventually("the key is forgotten", run);
}

#[test]
#[ignore = "make test-mongodb"]
fn lists_and_pruning_go_through_every_page() {
    let server = Server::start("mongodb");
    let client = connect(&server.url);
    let ours = "a:00000000-0000-8000-8000-000000000007";
    for (start, seconds) in [("live", 3600), ("spent", -36 * 86_400), ("default+tick:live", 3600)] {
        let end = in_seconds(seconds);
        let lock = |n| json!({"_id": format!("{start}-{n}"), "lockUntil": end, "lockedBy": ours});
        insert(&server, "shedLock", (0..1100).map(lock));
    }
    let end = in_seconds(-1);
    let record = |n| json!({"_id": format!("default+once:x#{n}"), "value": "", "expiresAt": end});
    insert(&server, "shedLock_tslock", (0..600).map(record));
    assert_eq!(client.list("").unwrap().len(), 1100);
    assert_eq!(client.prune().unwrap(), 1700);
    assert_eq!(stored(&server, "shedLock").len(), 2200);
}
