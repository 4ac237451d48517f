//! Format version 1: a lock and a tick record exactly as commit `0974fe1` stored them, and side
//! records as commit `affdbb8` did.

#![cfg(feature = "full")]

#[allow(dead_code, reason = "the PostgreSQL tests use the rest")]
#[path = "postgres/psql.rs"]
mod psql;
#[allow(dead_code, reason = "the Couchbase tests use the rest")]
#[path = "couchbase/python.rs"]
mod python;
#[path = "compatibility/side_records.rs"]
mod side_records;
mod support;

use std::fs;
use std::time::SystemTime;

use psql::sql;
use serde_json::json;
use support::{Server, secs};
use tslock::{Client, ErrorKind, Options, Reason};

const TOKEN: &str = "cc70c6c0-7be1-49b1-8506-d92d2600330d";

fn now_millis() -> u128 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap().as_millis()
}

/// `store` is given each record's env and holder, and must keep it for a minute at least.
fn honours_version_1(url: &str, mut store: impl FnMut(&str, &str)) {
    let client = Client::builder().url(url).timeout(secs(20)).connect().unwrap();
    // This makes the table or the folder.
    drop(client.acquire("other", &Options::new()).unwrap());
    store("default", "web-1:7");
    let status = client.status("job").unwrap().unwrap();
    assert_eq!(status.holder, "web-1:7");
    assert_eq!(client.acquire("job", &Options::new()).unwrap_err().holder(), Some("web-1:7"));
    assert!(client.force_unlock("job").unwrap());

    store("default+tick", &format!("{}/web-2:8", now_millis()));
    let daily = Options::new().tick(secs(24 * 3600));
    for options in [daily.clone(), daily.attempts(3).wait(secs(3600))] {
        let outcome = client.run("job", &options, |_| Ok::<_, ()>(())).unwrap();
        assert_eq!(
            (outcome.reason, outcome.holder.as_deref()),
            (Some(Reason::Done), Some("web-2:8"))
        );
    }
}

fn value(holder: &str) -> String {
    format!("ADDED:2026-01-02T03:04:05.678Z@{holder}:{TOKEN}")
}

#[test]
fn memcached() {
    let server = Server::start("memcached");
    let peer = memcache::connect(format!("memcache://127.0.0.1:{}", server.ports[0])).unwrap();
    honours_version_1(&server.url, |env, holder| {
        peer.set(&format!("shedlock:{env}:job"), value(holder), 600).unwrap();
    });
}

#[test]
fn redis() {
    let server = Server::start("redis");
    let mut peer = redis::Client::open(server.url.as_str()).unwrap();
    honours_version_1(&server.url, |env, holder| {
        let key = format!("job-lock:{env}:job");
        redis::cmd("SET").arg(key).arg(value(holder)).arg("EX").arg(600).exec(&mut peer).unwrap();
    });
}

#[test]
fn postgres() {
    let server = Server::start("postgres");
    honours_version_1(&server.url, |env, holder| {
        let name = if env == "default" { "job".to_owned() } else { format!("{env}:job") };
        let times = "timezone('utc', now()) + interval '10 min', timezone('utc', now())";
        sql(
            &server,
            &format!("INSERT INTO shedlock VALUES ('{name}', {times}, '{holder}:{TOKEN}')"),
        );
    });
}

#[test]
fn couchbase() {
    let server = Server::start("couchbase");
    let mut peer = python::PythonSdk::connect(&server.url);
    honours_version_1(&server.url, |env, holder| {
        let key =
            if env == "default" { "__lock_job".to_owned() } else { format!("__lock_{env}:job") };
        let document = json!({"holder": holder, "name": "job", "requestedDateTime": 1_767_323_045_678_u64, "token": TOKEN});
        assert_eq!(peer.call(json!(["insert", key, document])), true);
    });
}

#[test]
fn folder() {
    let folder = tempfile::tempdir().unwrap();
    honours_version_1(&format!("file://{}", folder.path().display()), |env, holder| {
        let file = match env {
            "default" => "job.NLj7Y3E-gXOEZenKKRp4waLaXu31wLOrJKNvzjjINM4.lock",
            _ => "job.qPJuRUHqVZgKR-wvNJcrnNnz-mnJNPCWeNVhK2dwedE.lock",
        };
        let (now, ends) = (now_millis(), now_millis() + 600_000);
        let line = format!(
            r#"{{"version":1,"name":"job","holder":"{holder}","token":"{TOKEN}","acquired_at_ms":{now},"expires_at_ms":{ends}}}"#
        );
        fs::write(folder.path().join(file), line + "\n").unwrap();
    });
}

#[test]
fn a_store_that_refuses_side_records_is_an_error_that_names_the_grant() {
    let (redis, postgres) = (Server::start_with("redis-acl", &[""]), Server::start("postgres"));
    sql(
        &postgres,
        "ALTER DATABASE postgres OWNER TO postgres;
         CREATE TABLE shedlock (name varchar(64) PRIMARY KEY, lock_until timestamp NOT NULL,
           locked_at timestamp NOT NULL, locked_by varchar(255) NOT NULL);
         GRANT SELECT, INSERT, UPDATE ON shedlock TO app",
    );
    for (server, grant) in [(redis, "~tslock:*"), (postgres, "shedlock_tslock")] {
        let client = Client::builder().url(&server.url).timeout(secs(20)).connect().unwrap();
        for options in [Options::new().tick(secs(3600)), Options::new().once("v1")] {
            let error = client
                .run("job", &options, |_| -> Result<(), ()> { panic!("it ran") })
                .unwrap_err();
            assert_eq!(error.kind(), ErrorKind::Store);
            assert!(error.to_string().contains(grant), "{error}");
        }
        assert!(client.acquire("job", &Options::new()).unwrap().unlock().unwrap());
    }
}
