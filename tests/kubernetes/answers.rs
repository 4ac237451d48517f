//! Answers that a real server can't be made to give on demand.

use serde_json::{Value, json};
use tslock::Client;

use crate::Machine;
use crate::database::{canned, fails_with};
use crate::support::ms;

fn answer(status: u16, date: &str, body: &Value) -> String {
    let body = body.to_string();
    format!("HTTP/1.1 {status} X\r\nDate: {date}\r\nContent-Length: {}\r\n\r\n{body}", body.len())
}

fn client_of(reply: String) -> Client {
    let server = format!("http://127.0.0.1:{}", canned(vec![reply.into()]));
    let machine = Machine::new();
    // No credentials go over plain HTTP, so this file is never read.
    let url = machine.url(json!({"server": server}), json!({"tokenFile": "missing"}));
    Client::builder().url(url).timeout(ms(1500)).connect().unwrap()
}

#[test]
fn an_error_or_another_servers_answer_is_never_a_grant_a_skip_or_a_free_lock() {
    for (status, body, cause) in [
        (429, json!({"message": "Too many requests"}), "status 429): Too many requests"),
        (500, json!({"message": "etcdserver: request timed out"}), "status 500): etcdserver"),
        (503, json!(""), "status 503"),
        (200, json!({}), "did not answer as an API server does"),
        (404, json!("not found"), "did not answer as an API server does"),
        (409, json!({}), "did not answer as an API server does"),
    ] {
        let client = client_of(answer(status, "Mon, 01 Jan 2001 00:00:00 GMT", &body));
        fails_with(&client, cause);
        assert!(client.status("job").is_err(), "{status}");
    }
}

#[test]
fn only_the_servers_clock_decides_when_a_lease_runs_out() {
    // One server is decades behind this machine, and the other decades ahead.
    for (day, date) in [("2001-01-01", "Mon, 01 Jan 2001"), ("2091-01-01", "Mon, 01 Jan 2091")] {
        let writes = [("tslock", 10), ("kubectl-label", 35)]
            .map(|(who, second)| json!({"manager": who, "time": format!("{day}T00:00:{second}Z")}));
        let lease = json!({
            "metadata": {"name": "x", "resourceVersion": "1", "managedFields": writes},
            "spec": {"leaseDurationSeconds": 30, "renewTime": "2040-01-01T00:00:00.000000Z"},
        });
        let is_held_at = |time| {
            let client = client_of(answer(200, &format!("{date} {time} GMT"), &lease));
            client.status("job").unwrap().is_some()
        };
        assert!(is_held_at("00:00:39") && !is_held_at("00:00:40"), "{day}");
    }
}

#[test]
fn a_restored_lease_runs_out_in_the_same_second_as_its_original() {
    for (who, time) in [("tslock", "00:00:10"), ("kubectl-create", "00:00:40")] {
        let writes = json!([{"manager": who, "time": format!("2001-01-01T{time}Z")}]);
        let lease = json!({
            "metadata": {"name": "x", "resourceVersion": "1", "managedFields": writes},
            "spec": {"leaseDurationSeconds": 30, "renewTime": "2001-01-01T00:00:10.760000Z"},
        });
        let is_held_at = |time| {
            let client = client_of(answer(200, &format!("Mon, 01 Jan 2001 {time} GMT"), &lease));
            client.status("job").unwrap().is_some()
        };
        assert!(is_held_at("00:00:39") && !is_held_at("00:00:40"), "{who}");
    }
}

#[test]
fn a_write_whose_time_was_not_noted_is_no_grant() {
    for writes in [json!([{"manager": "tslock", "time": "2001-01-01T00:00:00Z"}]), json!([])] {
        let lease = json!({
            "metadata": {"name": "x", "resourceVersion": "1", "managedFields": writes},
            "spec": {"leaseDurationSeconds": 3602},
        });
        fails_with(
            &client_of(answer(200, "Mon, 01 Jan 2001 00:00:30 GMT", &lease)),
            "1.25 or later",
        );
    }
}
