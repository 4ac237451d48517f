//! What is particular to DynamoDB, on a stand-in. The conformance suite has the rest.

#![cfg(all(feature = "dynamodb", feature = "cli"))]

mod credentials;
#[path = "../support/database.rs"]
mod database;
mod items;
mod service;
#[path = "../support/mod.rs"]
mod support;

use serde_json::{Value, json};
use support::Server;

/// A call by the administrator. The reply may be an error.
fn admin(server: &Server, action: &str, body: Value) -> Value {
    server.send(json!(["dynamodb.call", action, body]))
}

/// Changes the stand-in's state, and gives all of it.
fn state(server: &Server, changes: Value) -> Value {
    server.send(json!(["dynamodb.state", changes]))
}

/// Whether the task ran.
fn run_once(client: &tslock::Client, key: &str) -> bool {
    let options = tslock::Options::new().once(key);
    client.run("bill", &options, |_| Ok::<_, ()>(())).unwrap().executed
}
