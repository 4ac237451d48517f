//! What is particular to Couchbase. The conformance suite has the rest.

#![cfg(feature = "couchbase")]

mod bad_input;
mod doctor;
mod documents;
mod example;
mod hosts;
mod manual;
mod python;
mod retention;
#[path = "../support/mod.rs"]
mod support;
#[path = "../support/usage.rs"]
mod usage;

use support::{PATIENCE, Server};
use tslock::{Builder, Client};

fn builder(url: &str) -> Builder {
    Client::builder().url(url).holder("rust").timeout(PATIENCE)
}

fn connect(url: &str) -> Client {
    builder(url).connect().unwrap()
}

/// The server's URL with another bucket. The stand-in's `cluster.py` lists them.
fn at(server: &Server, path: &str) -> String {
    server.url.replace("/locks", &format!("/{path}"))
}
