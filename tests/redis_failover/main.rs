//! Redis behind sentinels and as a cluster, while their nodes fail.

#![cfg(feature = "redis")]

mod cluster;
#[path = "../support/database.rs"]
mod database;
mod failover;
mod sentinel;
mod stream;
#[path = "../support/mod.rs"]
mod support;

use serde_json::{Value, json};
use support::Server;

macro_rules! on_both {
    ($($test:ident),*) => {
        $(mod $test {
            #[test]
            fn sentinel() {
                super::$test("redis-sentinel");
            }

            #[test]
            fn cluster() {
                super::$test("redis-cluster");
            }
        })*
    };
}
use on_both;

const KEY: &str = "job-lock:default:job";

/// Calls a method of the harness's `Nodes`.
fn nodes(server: &Server, method: &str, arguments: Value) -> Value {
    let mut call = vec![json!(format!("nodes.{method}"))];
    call.extend_from_slice(arguments.as_array().unwrap());
    server.send(call.into())
}

/// The port of the primary that has the lock `job`.
fn primary(server: &Server) -> Value {
    nodes(server, "primary", json!([KEY]))
}

/// A node's reply, as text.
fn ask(server: &Server, port: &Value, line: &str) -> String {
    let words = [port.clone()].into_iter().chain(line.split(' ').map(Value::from));
    nodes(server, "ask", words.collect()).as_str().unwrap().to_owned()
}

/// The topology, as `doctor` shows it.
fn details(url: &str) -> String {
    let builder = tslock::Client::builder().url(url).timeout(support::secs(10));
    tslock::binding::connect(builder).unwrap().doctor().unwrap()[0].details.join("\n")
}
