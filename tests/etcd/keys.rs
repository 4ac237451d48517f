//! What is stored, and sharing it with ShedLock.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::json;
use tslock::{Client, Options};

use crate::database::{connect, doctor, fails_with, hour, locks};
use crate::etcdctl;
use crate::support::{Server, eventually, secs};

fn leases(server: &Server) -> Vec<String> {
    etcdctl(server, &["lease", "list"]).lines().skip(1).map(String::from).collect()
}

#[test]
fn keys_keep_their_format() {
    let server = Server::start("etcd");
    let client = connect(&format!("{}?env=prod", server.url));
    let _lock = client.acquire("job", &hour().fence(true)).unwrap();
    let value = etcdctl(&server, &["get", "--print-value-only", "shedlock:prod:job"]);
    let (time, token) = value.strip_prefix("ADDED:").unwrap().split_once("@me:").unwrap();
    assert!(time.parse::<jiff::Timestamp>().is_ok() && token.len() == 36, "{value}");
    let record = etcdctl(&server, &["get", "--print-value-only", "tslock:prod+fence:job"]);
    assert!(record.starts_with(r#"{"version":1,"#), "{record}");

    let describe = |id: &String| etcdctl(&server, &["lease", "timetolive", "--keys", id]);
    let described = Vec::from_iter(leases(&server).iter().map(describe));
    for (ttl, key) in [("TTL(3600s)", "[shedlock:prod:job]"), ("TTL(2592000s)", "+fence:job]")] {
        assert!(described.iter().any(|it| it.contains(ttl) && it.contains(key)), "{described:?}");
    }
}

#[test]
fn shedlock_and_tslock_exclude_each_other() {
    let server = Server::start("etcd");
    let client = connect(&server.url);
    let granted = etcdctl(&server, &["lease", "grant", "3600"]);
    let lease = granted.split(' ').nth(1).unwrap();
    let key = STANDARD.encode("shedlock:default:job");
    let put = json!({
        "key": key,
        "value": STANDARD.encode("ADDED:2024-01-02T03:04:05.678Z@jvm"),
        "lease": i64::from_str_radix(lease, 16).unwrap().to_string(),
    });
    let compare = json!([{"key": key, "target": "VERSION", "version": 0}]);
    let take = json!({"compare": compare, "success": [{"request_put": put}]});
    let shedlock_takes = || server.send(json!(["etcd.call", "kv/txn", take]))["succeeded"] == true;

    let lock = client.acquire("job", &hour()).unwrap();
    assert!(!shedlock_takes());
    assert!(lock.unlock().unwrap());
    assert!(shedlock_takes());
    assert_eq!(client.acquire("job", &hour()).unwrap_err().holder(), Some("jvm"));

    // ShedLock unlocks by revoking its lease, and throws if that has gone.
    assert!(client.force_unlock("job").unwrap());
    etcdctl(&server, &["lease", "revoke", lease]);
    locks(&client);
}

#[test]
fn no_lease_is_left_behind() {
    let server = Server::start("etcd");
    let (a, b) = (connect(&server.url), connect(&server.url));
    let lock = a.acquire("job", &hour()).unwrap();
    for _ in 0..3 {
        lock.extend(secs(7200)).unwrap();
        assert!(b.try_lock("job", &hour()).unwrap().is_none());
    }
    assert_eq!(leases(&server).len(), 1);
    assert!(lock.unlock().unwrap());
    drop(a.acquire("job", &hour().lock_at_least_for(secs(60))).unwrap());
    assert!(b.force_unlock("job").unwrap());
    assert!(a.run("job", &Options::new().once("v1"), |_| Ok::<_, ()>(())).unwrap().executed);
    assert!(a.forget("job", None).unwrap());
    assert_eq!(leases(&server), [""; 0]);
}

#[test]
fn a_renewal_that_lands_late_does_not_move_the_key_to_its_own_lease() {
    let server = Server::start("etcd");
    let client = Client::builder().url(server.relay_url()).timeout(secs(2)).connect().unwrap();
    let lock = client.acquire("job", &hour().wait(secs(60)).retry_errors(true)).unwrap();
    server.send(json!(["relay.delay_next_request", 6]));
    drop(lock.extend(secs(60)));
    eventually("a later renewal is confirmed", || lock.extend(secs(3600)).is_ok());
    let key = || etcdctl(&server, &["get", "--write-out=fields", "shedlock:default:job"]);
    let confirmed = key();
    eventually("the late one's lease is granted", || leases(&server).len() == 2);
    std::thread::sleep(secs(1));
    assert_eq!(key(), confirmed);
}

#[test]
fn a_long_list_comes_a_page_at_a_time() {
    let server = Server::start("etcd");
    for batch in 0..6 {
        let key = |number| STANDARD.encode(format!("shedlock:default:job-{batch}-{number}"));
        let puts = Vec::from_iter((0..100).map(|it| json!({"request_put": {"key": key(it)}})));
        server.send(json!(["etcd.call", "kv/txn", {"success": puts}]));
    }
    let client = connect(&server.relay_url());
    assert_eq!(client.list("").unwrap().len(), 600);
    assert!(server.tell("relay.round_trips").as_u64().unwrap() < 200, "reads go together");
    assert_eq!(client.list("job-3").unwrap().len(), 100);
}

#[test]
fn a_full_database_is_an_error_that_says_what_to_do() {
    let server = Server::start_with("etcd", &["--quota-backend-bytes=1"]);
    fails_with(&connect(&server.url), "etcdctl alarm disarm");
}

#[test]
fn doctor_names_a_database_that_is_filling_up() {
    let server = Server::start_with("etcd", &["--quota-backend-bytes=8000000"]);
    assert_eq!(doctor(&server.url).1, ["few_members"]);
    let put = json!({"key": STANDARD.encode("other"), "value": STANDARD.encode([0; 500_000])});
    (0..4).for_each(|_| drop(server.send(json!(["etcd.call", "kv/put", put]))));
    eventually("it is named", || doctor(&server.url).1 == ["few_members", "no_compaction"]);
    etcdctl(&server, &["compact", "3"]);
    assert_eq!(doctor(&server.url).1, ["few_members"]);
}

#[test]
fn compacting_and_defragmenting_cost_no_lock_and_no_record() {
    let server = Server::start("etcd");
    let client = connect(&server.url);
    let once = || client.run("bill", &Options::new().once("v1"), |_| Ok::<_, ()>(())).unwrap();
    let lock = client.acquire("job", &hour()).unwrap();
    assert!(once().executed);
    let status = server.send(json!(["etcd.call", "maintenance/status", {}]));
    etcdctl(&server, &["compact", "--physical", status["header"]["revision"].as_str().unwrap()]);
    etcdctl(&server, &["defrag"]);
    assert!(connect(&server.url).try_lock("job", &hour()).unwrap().is_none());
    assert!(!once().executed && lock.unlock().unwrap());
}

#[test]
#[ignore = "make soak"]
fn a_job_with_a_hundred_thousand_keys_is_forgotten_under_the_default_timeout() {
    let server = Server::start("etcd");
    let client = Client::connect(&server.url).unwrap();
    let run = || client.run("bill", &Options::new().once("a"), |_| Ok::<_, ()>(())).unwrap();
    assert!(run().executed);
    let start = "tslock:default+once:bill#";
    let value =
        STANDARD.encode(etcdctl(&server, &["get", "--prefix", start, "--print-value-only"]));
    for batch in 0..1000 {
        let key = |number| STANDARD.encode(format!("{start}{batch:040}{number:03}"));
        let put = |number| json!({"request_put": {"key": key(number), "value": value}});
        let puts = Vec::from_iter((0..100).map(put));
        server.send(json!(["etcd.call", "kv/txn", {"success": puts}]));
    }
    let started = std::time::Instant::now();
    assert!(client.forget("bill", None).unwrap());
    println!("forgotten in {:.1?}", started.elapsed());
    assert_eq!(etcdctl(&server, &["get", "--prefix", "tslock:", "--keys-only", "--limit=1"]), "");
    assert!(run().executed);
}
