//! What is particular to MongoDB. The conformance suite has the rest.

#![cfg(feature = "mongodb")]

mod connecting;
#[path = "../support/database.rs"]
mod database;
mod documents;
mod elections;
mod soak;
mod srv;
#[path = "../support/mod.rs"]
mod support;

use serde_json::{Value, json};
use support::Server;

/// Runs a command as the administrator, in the test's database. Its name has to come first.
fn admin(server: &Server, (name, subject): (&str, &str), rest: Value) -> Value {
    server.send(json!(["mongodb.call_named", name, subject, rest]))
}

fn database_of(server: &Server) -> String {
    server.tell("mongodb.database").as_str().unwrap().to_owned()
}

/// Whether the task ran.
fn run_once(client: &tslock::Client, key: &str) -> bool {
    let options = tslock::Options::new().once(key);
    client.run("bill", &options, |_| Ok::<_, ()>(())).unwrap().executed
}
