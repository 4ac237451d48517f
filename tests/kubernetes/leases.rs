//! What is stored, as kubectl sees and changes it.

use std::thread::sleep;

use serde_json::{Value, json};
use tslock::{ErrorKind, Options};

use crate::database::{connect, doctor, examples, fails_with, hour, locks};
use crate::support::{Server, at_most, eventually, secs};
use crate::{MANUAL, ask, kubectl};

fn leases(server: &Server, kind: &str) -> Vec<Value> {
    let list =
        kubectl(server, &["get", "lease", "-l", &format!("tslock/kind={kind}"), "-o", "json"]);
    serde_json::from_str::<Value>(&list).unwrap()["items"].as_array().unwrap().clone()
}

fn name_of_the_lock(server: &Server) -> String {
    leases(server, "lock")[0]["metadata"]["name"].as_str().unwrap().to_owned()
}

#[test]
#[ignore = "make test-kubernetes"]
fn leases_keep_their_format_and_kubectl_shows_the_holder() {
    let server = Server::start("kubernetes");
    let client = connect(&format!("{}&env=prod", server.url));
    let _lock = client.acquire("Nightly report", &hour().fence(true)).unwrap();
    let name = "tslock-nightly-report-bfe0418bdc6f96e617af36db8d287fc6";
    let command = examples(MANUAL, "sh").flat_map(str::lines).find(|it| it.contains("get lease"));
    let table = kubectl(&server, &Vec::from_iter(command.unwrap().split(' ').skip(1)));
    let words = Vec::from_iter(table.split_whitespace());
    assert_eq!(words[..5], ["NAME", "HOLDER", "AGE", name, "me"]);
    assert!(MANUAL.contains(name));

    let Value::Object(lock) = leases(&server, "lock").remove(0) else { panic!() };
    assert_eq!(lock["spec"]["leaseDurationSeconds"], 3602);
    assert_eq!(lock["metadata"]["labels"]["tslock/group"], "6754af9632a2745e85c293e5aac08633");
    let notes = &lock["metadata"]["annotations"];
    assert_eq!([&notes["tslock/name"], &notes["tslock/env"]], ["Nightly report", "prod"]);
    assert_eq!(notes["tslock/token"].as_str().unwrap().len(), 36);
    let fence = &leases(&server, "fence")[0]["metadata"]["annotations"]["tslock/value"];
    assert!(fence.as_str().unwrap().starts_with(r#"{"version":1,"#), "{fence}");
}

#[test]
#[ignore = "make test-kubernetes"]
fn a_renewal_never_brings_back_a_deleted_lease() {
    let server = Server::start("kubernetes");
    let lock = connect(&server.url).acquire("job", &hour()).unwrap();
    kubectl(&server, &["delete", "lease", &name_of_the_lock(&server)]);
    assert_eq!(lock.extend(secs(60)).unwrap_err().kind(), ErrorKind::Lost);
    assert!(leases(&server, "lock").is_empty());
}

#[test]
#[ignore = "make test-kubernetes"]
fn another_programs_edits_cost_no_lock() {
    let server = Server::start("kubernetes");
    let (a, b) = (connect(&server.url), connect(&server.url));
    let lock = a.acquire("job", &hour()).unwrap();
    let name = name_of_the_lock(&server);
    let patch = |patch: Value| {
        kubectl(&server, &["patch", "lease", &name, "--type=merge", "-p", &patch.to_string()])
    };
    let past = "2001-01-01T00:00:00.000000Z";
    patch(json!({"metadata": {"labels": {"team": "x"}}, "spec": {"renewTime": past}}));
    assert!(b.try_lock("job", &hour()).unwrap().is_none());
    lock.extend(secs(3600)).unwrap();
    assert_eq!(leases(&server, "lock")[0]["metadata"]["labels"]["team"], "x");

    patch(json!({"metadata": {"managedFields": [{}]}}));
    fails_with(&b, "no managedFields");
    assert_eq!(b.prune().unwrap(), 0);
    assert!(b.force_unlock("job").unwrap());
    locks(&b);
}

#[test]
#[ignore = "make test-kubernetes"]
fn list_and_prune_go_a_page_at_a_time_and_keep_to_their_env() {
    let server = Server::start("kubernetes");
    let (client, other) = (connect(&server.relay_url()), connect(&format!("{}&env=x", server.url)));
    let leave = |client: &tslock::Client, name: &str, options: &Options| {
        // On a busy machine, a short lock's grant can come too late.
        eventually("it is taken", || client.acquire(name, options).map(std::mem::forget).is_ok());
    };
    leave(&other, "dead", &at_most(secs(2)));
    for number in 0..110 {
        leave(&client, &format!("dead-{number}"), &at_most(secs(2)));
        leave(&client, &format!("live-{number}"), &hour());
    }
    eventually("the last has run out", || client.status("dead-109").unwrap().is_none());
    let trips = || server.tell("relay.round_trips").as_u64().unwrap();
    let before = trips();
    assert_eq!(client.list("").unwrap().len(), 110);
    assert!(trips() - before < 110, "reads go together");
    assert_eq!(client.list("live-10").unwrap().len(), 11);

    // At this distance, a page's deletes take longer than the timeout.
    server.send(json!(["relay.delay_replies", 0.04]));
    let hurried = tslock::Client::builder().url(server.relay_url()).timeout(secs(3));
    assert_eq!(hurried.connect().unwrap().prune().unwrap(), 110);
    assert_eq!(leases(&server, "lock").len(), 111);
}

#[test]
#[ignore = "make test-kubernetes"]
fn neither_a_label_nor_a_restore_revives_a_lock_or_costs_one() {
    let server = Server::start("kubernetes");
    let (client, rival) = (connect(&server.url), connect(&server.url));
    let once = || client.run("bill", &Options::new().once("v1"), |_| Ok::<_, ()>(())).unwrap();
    assert!(once().executed);
    let live = client.acquire("live", &hour()).unwrap();
    let short = at_most(secs(4));
    eventually("it is taken", || client.acquire("job", &short).map(std::mem::forget).is_ok());
    eventually("it has run out", || client.status("job").unwrap().is_none());
    kubectl(&server, &["label", "lease", "--all", "team=x"]);
    assert_eq!(client.status("job").unwrap(), None);

    let path = format!("{}/leases.json", server.folder);
    std::fs::write(&path, kubectl(&server, &["get", "lease", "-o", "json"])).unwrap();
    kubectl(&server, &["delete", "lease", "--all"]);
    kubectl(&server, &["create", "--validate=false", "-f", &path]);
    assert_eq!(client.status("job").unwrap(), None);
    locks(&rival);
    assert!(!once().executed);
    assert!(rival.try_lock("live", &hour()).unwrap().is_none());
    live.extend(secs(3600)).unwrap();
    assert!(live.unlock().unwrap());
}

/// `make soak` runs it on the last version that is too old, and on the first that is not.
#[test]
#[ignore = "make test-kubernetes"]
fn a_renewal_either_counts_or_is_refused() {
    let server = Server::start("kubernetes");
    let lock = connect(&server.url).acquire("job", &hour()).unwrap();
    sleep(secs(4));
    let is_old = ask(&server, "minor_version").parse::<u32>().unwrap() < 25;
    match lock.extend(secs(3600)) {
        Ok(()) => assert!(!is_old),
        Err(error) => assert!(is_old && error.to_string().contains("1.25 or later"), "{error}"),
    }
    assert_eq!(doctor(&server.url).1.contains(&"old_version"), is_old);
}
