//! What is stored, and how that goes with ShedLock, whose requests are imitated here.

use std::thread::sleep;

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};
use tslock::{Client, Options};

use crate::database::{connect, hour, locks};
use crate::support::{Server, at_most, secs};
use crate::{admin, run_once, state};

fn in_seconds(seconds: i64) -> Value {
    json!({"S": format!("{:.3}", Timestamp::now() + SignedDuration::from_secs(seconds))})
}

fn stored(server: &Server, table: &str) -> Vec<Value> {
    admin(server, "Scan", json!({"TableName": table}))["Items"].as_array().unwrap().clone()
}

fn put(server: &Server, table: &str, items: impl IntoIterator<Item = Value>) {
    let puts = Vec::from_iter(items.into_iter().map(|it| json!({"PutRequest": {"Item": it}})));
    for some in puts.chunks(25) {
        let reply = admin(server, "BatchWriteItem", json!({"RequestItems": {table: some}}));
        assert_eq!(reply["UnprocessedItems"], json!({}), "{reply}");
    }
}

/// How long the only lock has left, by this machine's clock.
fn seconds_left(server: &Server) -> i64 {
    let end: Timestamp =
        stored(server, "locks")[0]["lockUntil"]["S"].as_str().unwrap().parse().unwrap();
    end.duration_since(Timestamp::now()).as_secs()
}

/// `DynamoDBLockProvider.lock`.
fn shedlock_takes(server: &Server) -> bool {
    let request = json!({
        "TableName": "locks", "Key": {"_id": {"S": "job"}},
        "UpdateExpression": "set lockUntil = :until, lockedAt = :now, lockedBy = :me",
        "ConditionExpression": "lockUntil <= :now or attribute_not_exists(lockUntil)",
        "ExpressionAttributeValues":
            {":until": in_seconds(3600), ":now": in_seconds(0), ":me": {"S": "java"}},
    });
    let error = admin(server, "UpdateItem", request)["__type"].take();
    assert!(error.as_str().is_none_or(|it| it.ends_with("ConditionalCheckFailedException")));
    error.is_null()
}

#[test]
#[ignore = "make test-dynamodb"]
fn tslock_and_shedlock_exclude_each_other() {
    let server = Server::start("dynamodb");
    let client = connect(&server.url);
    let lock = client.acquire("job", &hour()).unwrap();
    assert!(!shedlock_takes(&server));
    assert!(lock.unlock().unwrap());
    assert!(shedlock_takes(&server));
    assert_eq!(client.acquire("job", &hour()).unwrap_err().holder(), Some("java"));

    let mut unlocked = stored(&server, "locks").remove(0);
    unlocked["lockUntil"] = in_seconds(-60);
    unlocked["lockedBy"] = json!({"S": "java:00000000-0000-4000-8000-000000000007"});
    put(&server, "locks", [unlocked]);
    assert_eq!(client.prune().unwrap(), 0, "the item is ShedLock's");
    locks(&client);
}

#[test]
#[ignore = "make test-dynamodb"]
fn items_keep_their_format() {
    let server = Server::start("dynamodb");
    let client = connect(&format!("{}&env=prod", server.url));
    let _lock = client.acquire("job", &hour().fence(true)).unwrap();
    let shape = |table| {
        let mut item = stored(&server, table).remove(0);
        item.sort_all_objects();
        item.to_string().replace(|c: char| c.is_ascii_digit(), "0")
    };
    let (lock, time) = (shape("locks"), r#"{"S":"0000-00-00T00:00:00.000Z"}"#);
    let start = format!(r#"{{"_id":{{"S":"prod:job"}},"lockUntil":{time},"lockedAt":{time},"#);
    let holder =
        lock.strip_prefix(&start).and_then(|it| it.strip_prefix(r#""lockedBy":{"S":"me:"#));
    assert_eq!(&holder.expect(&lock)[36..], r#""},"tslockWrite":{"N":"0"}}"#);
    let start = r#"{"expiresAt":{"N":"0000000000"},"recordKey":{"S":"job"},"recordKind":{"S":"prod+fence"},"recordValue":{"S":"{"#;
    assert!(shape("locks_tslock").starts_with(start), "{}", shape("locks_tslock"));
}

#[test]
#[ignore = "make test-dynamodb"]
fn what_another_program_stored_is_never_taken_for_free() {
    let server = Server::start("dynamodb");
    let client = connect(&server.url);
    put(&server, "locks", [json!({"_id": {"S": "job"}, "lockUntil": {"N": "7"}})]);
    assert_eq!(client.acquire("job", &hour()).unwrap_err().holder(), Some("unknown"));
    assert!(client.force_unlock("job").unwrap());
    locks(&client);

    let record = json!({"recordKind": {"S": "default+runs"}, "recordKey": {"S": "bill"}});
    put(&server, "locks_tslock", [record]);
    assert!(client.history("bill").unwrap_err().to_string().contains("damaged"));
    assert!(client.forget("bill", None).unwrap() && run_once(&client, "a"));
}

#[test]
#[ignore = "make test-dynamodb"]
fn time_is_the_servers_however_wrong_the_clients_is() {
    let server = Server::start("dynamodb");
    let set_clock = |ahead: i64| state(&server, json!({"clockAheadMs": ahead * 1000}));
    for ahead in [-86_400, 86_400] {
        set_clock(ahead);
        let _lock = connect(&server.url).acquire("job", &hour()).unwrap();
        assert!((3570..3630).contains(&(seconds_left(&server) - ahead)));
        assert!(connect(&server.url).try_lock("job", &hour()).unwrap().is_none());
        set_clock(ahead + 3640);
        locks(&connect(&server.url));
    }

    // To a client, this is as if its machine had been restored from a snapshot.
    set_clock(0);
    let client = connect(&server.url);
    locks(&client);
    set_clock(600);
    let _lock = client.acquire("job", &at_most(secs(120))).unwrap();
    assert!(seconds_left(&server) > 690);
}

#[test]
#[ignore = "make test-dynamodb"]
fn a_write_that_was_held_up_takes_no_time_off_a_later_one() {
    let server = Server::start("dynamodb");
    let client = Client::builder().url(server.relay_url()).timeout(secs(2)).connect().unwrap();
    let lock = client.acquire("job", &hour().wait(secs(20)).retry_errors(true)).unwrap();
    server.send(json!(["relay.delay_next_request", 4]));
    drop(lock.extend(secs(600)));
    crate::support::eventually("it is extended", || lock.extend(secs(7200)).is_ok());
    sleep(secs(4));
    assert!(seconds_left(&server) > 7000);
}

#[test]
#[ignore = "make test-dynamodb"]
fn a_record_that_has_run_out_is_gone_before_dynamodb_deletes_it() {
    let server = Server::start("dynamodb");
    let (client, options) = (connect(&server.url), Options::new().once("a").keep_for(secs(300)));
    let run = || client.run("bill", &options, |_| Ok::<_, ()>(())).unwrap().executed;
    assert!(run() && !run());
    state(&server, json!({"clockAheadMs": 600_000}));
    assert!(run() && !run());
}

#[test]
#[ignore = "make test-dynamodb"]
fn lists_and_pruning_go_through_every_page() {
    let server = Server::start("dynamodb");
    let client = connect(&server.url);
    let ours = json!({"S": "a:00000000-0000-8000-8000-000000000007"});
    for (start, seconds, count) in
        [("live", 3600, 150), ("spent", -60, 50), ("default+tick:", 3600, 1000)]
    {
        let end = in_seconds(seconds);
        let lock =
            |n| json!({"_id": {"S": format!("{start}{n}")}, "lockUntil": end, "lockedBy": ours});
        put(&server, "locks", (0..count).map(lock));
    }
    let record = |n: u64| {
        let (key, end) = (format!("x#{n}"), if n.is_multiple_of(10) { "1" } else { "9999999999" });
        json!({"recordKind": {"S": "default+once"}, "recordKey": {"S": key}, "expiresAt": {"N": end}})
    };
    put(&server, "locks_tslock", (0..1200).map(record));
    assert_eq!(client.list("").unwrap().len(), 150);
    assert_eq!(client.prune().unwrap(), 170);

    // A `once` key adds to the name, which is then too long for a sort key.
    let (long, options) = ("é".repeat(512), Options::new().once("a"));
    let run = || client.run(&long, &options, |_| Ok::<_, ()>(())).unwrap().executed;
    assert!(run() && !run() && client.forget(&long, None).unwrap() && run());
}
