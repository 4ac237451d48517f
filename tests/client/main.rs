//! What the client does on any store, and what is particular to one.

mod asynchronous;
mod callbacks;
mod closing;
mod events;
mod folder;
mod input;
mod jobs;
mod memcached;
#[path = "../support/mod.rs"]
mod support;
mod tasks;
#[cfg(unix)]
mod unix_folder;

fn memory() -> tslock::Client {
    tslock::Client::builder().url("memory:").holder("me").connect().unwrap()
}
