//! What is particular to Redis. The `redis` crate's own client plays the other libraries.

#![cfg(feature = "redis")]

mod connections;
#[path = "../support/database.rs"]
mod database;
mod durability;
mod keys;
#[path = "../support/large.rs"]
mod large;
mod logins;
mod replicas;
#[path = "../support/mod.rs"]
mod support;
mod urls;

use database::{canned, connect};
use redis::{Connection, FromRedisValue};
use support::Server;

const PAGE: &str = include_str!("../../docs/redis.md");
const KEY: &str = "job-lock:default:job";

struct Peer(Connection);

impl Peer {
    fn of(server: &Server) -> Self {
        Self(redis::Client::open(server.url.as_str()).unwrap().get_connection().unwrap())
    }

    #[track_caller]
    fn ask<T: FromRedisValue>(&mut self, line: &str) -> T {
        redis::Cmd::new()
            .arg(line.split_whitespace().collect::<Vec<_>>())
            .query(&mut self.0)
            .unwrap()
    }

    #[track_caller]
    fn run(&mut self, line: &str) {
        self.ask(line)
    }
}

/// It answers each batch of commands once, so the client is told not to ask for the replicas.
fn answering(replies: &[&str]) -> tslock::Client {
    let port = canned(replies.iter().map(|reply| reply.as_bytes().to_vec()).collect());
    connect(&format!("redis://127.0.0.1:{port}?replicas=0"))
}
