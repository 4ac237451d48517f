//! `status`, `unlock` and `doctor`.

use std::fs;

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::machine::{Machine, finish};
use crate::support::Server;

#[test]
fn status_tells_held_from_free() {
    let machine = Machine::new();
    machine.call("status job").exits(1).prints("\"job\" is free\n");
    assert_eq!(
        machine.call("status job --json").exits(1).json(),
        json!({"name": "job", "held": false, "holder": null, "acquired_at": null, "expires_at": null, "slots_held": 0})
    );

    let _holder = machine.hold("--holder web-1 --at-most 1h");
    let held = machine.call("status job").exits(0);
    held.shows("\"job\" is held by web-1\n  since ").shows("(in 59m ");
    let status = machine.call("status job --json").exits(0).json();
    assert_eq!((&status["held"], &status["holder"]), (&json!(true), &json!("web-1")));
    let time = |field: &str| status[field].as_str().unwrap().parse::<Timestamp>().unwrap();
    assert_eq!(time("acquired_at").duration_until(time("expires_at")).as_mins(), 60);
}

#[test]
fn odd_names_are_ordinary_and_distinct_locks() {
    let server = Server::start("memcached");
    let long = "n".repeat(1024);
    for machine in [Machine::new(), Machine::on(&server.url)] {
        for name in ["job", "Job", "nightly report", "tâche", "../x", "a\"b'; --", &long] {
            let run = || finish(machine.tslock("run --at-least 1m").args([name, "--", "echo"]));
            run().prints("\n");
            run().exits(0).prints("");
            assert_eq!(finish(machine.tslock("status --json").arg(name)).json()["name"], name);
        }
    }
}

#[test]
fn unlock_needs_force() {
    let machine = Machine::new();
    machine.call("run job --at-least 1h -- true").exits(0);
    machine.call("unlock job").exits(2).says("--force");
    assert!(machine.is_held());
    machine.call("unlock job --force").exits(0).prints("\"job\" is now free\n");
    machine.call("unlock job --force").exits(0).prints("\"job\" was already free\n");
    machine.call("run job --tick 1h -- true").exits(0);
    machine.call("unlock job --force").exits(0).shows("was already free; cleared its last tick");
}

#[test]
fn a_store_failure_never_reads_as_free() {
    let server = Server::start("memcached");
    server.tell("kill");
    let machine = Machine::on(&server.url);
    let views = ["status job", "status job --json", "history job", "list --json", "check"];
    for call in views.into_iter().chain(["check --prometheus", "unlock job --force", "forget job"])
    {
        machine.call(call).exits(125).prints("").says("tslock: memcached at 127.0.0.1:");
    }
    machine.call("doctor").exits(125).shows("failed: memcached at 127.0.0.1:");
}

#[test]
fn a_damaged_lock_file_is_named_and_unlock_clears_it() {
    let machine = Machine::new();
    machine.call("run job --at-least 1h -- true").exits(0);
    let file = fs::read_dir(machine.path("locks")).unwrap().next().unwrap().unwrap().path();
    fs::write(&file, b"\xff not a lock").unwrap();
    for call in ["run job -- echo ran", "status job"] {
        machine.call(call).exits(125).prints("").says(file.to_str().unwrap()).says("--force");
    }
    machine.call("unlock job --force").exits(0);
    machine.call("run job -- echo ran").prints("ran\n");
}

/// The first server's part of `doctor --json`, once the text is seen to say the same.
fn examine(url: &str, code: i32) -> Value {
    let machine = Machine::on(url);
    let report = machine.call("doctor --json").exits(code).json();
    let server = report["servers"][0].clone();
    assert_eq!([&report["ok"], &server["ok"]], [code == 0; 2]);
    let mut text = machine.call("doctor").exits(code);
    let remedies = server["risks"].as_array().unwrap().iter().map(|risk| &risk["remedy"]);
    for advice in remedies.chain([&server["hint"]]).filter_map(Value::as_str) {
        text = text.shows(advice);
    }
    server
}

fn risks(server: &Value) -> Vec<&str> {
    server["risks"].as_array().unwrap().iter().map(|risk| risk["code"].as_str().unwrap()).collect()
}

#[test]
fn doctor_warns_of_evictions_unless_they_are_off() {
    let server = examine(&Server::start("memcached").url, 0);
    assert_eq!(risks(&server), ["evictions", "restarted"]);
    assert!(server["latency_ms"].as_f64().unwrap() > 0.0 && server["error"].is_null());
    assert_eq!(risks(&examine(&Server::start_with("memcached", &["-M"]).url, 0)), ["restarted"]);
}

#[test]
#[cfg(feature = "redis")]
fn doctor_says_whether_history_can_be_kept_and_what_to_grant() {
    Machine::new().call("doctor").exits(0).shows("history: can be kept");
    let locks_only = Server::start_with("redis-acl", &[""]);
    let history = &examine(&locks_only.url, 0)["history"];
    assert_eq!(history["ok"], false);
    let machine = Machine::on(&locks_only.url);
    machine.call("doctor").shows("history: can't be kept").shows(history["hint"].as_str().unwrap());
    machine.call("run job -- echo ran").exits(0).prints("ran\n").says_nothing();
    for occurrence in ["--tick 1h", "--once v1"] {
        let refused = machine.call(&format!("run job {occurrence} -- echo ran"));
        refused.exits(125).prints("").says("tslock:*");
    }
}

#[test]
fn doctor_fails_a_server_with_no_cas() {
    let server = examine(&Server::start_with("memcached", &["-C"]).url, 125);
    assert!(server["error"].as_str().unwrap().contains("CAS"), "{server}");
    assert!(risks(&server).contains(&"cas_off") && server["latency_ms"].is_null());
}

#[test]
fn doctor_suggests_the_other_protocol() {
    for (speaks, asked, remedy) in [("ascii", "binary", "text"), ("binary", "text", "binary")] {
        let server = Server::start_with("memcached", &["-B", speaks]);
        let report = examine(&format!("{}?protocol={asked}&timeout=500ms", server.url), 125);
        assert!(report["hint"].as_str().unwrap().contains(remedy), "{report}");
    }
}

#[test]
fn doctor_reports_each_server_and_fails_if_one_does() {
    let (alive, dead) = (Server::start("memcached"), Server::start("memcached"));
    dead.tell("kill");
    let machine = Machine::on(&format!("{},127.0.0.1:{}", alive.url, dead.ports[0]));
    let report = machine.call("doctor --json").exits(125).json();
    let servers = &report["servers"];
    assert_eq!([&report["ok"], &servers[0]["ok"], &servers[1]["ok"]], [false, true, false]);
    assert_eq!(servers[1]["server"], format!("memcached at 127.0.0.1:{}", dead.ports[0]));
}
