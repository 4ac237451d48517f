//! A name that leads to several servers. They share nothing, so each would grant the same lock.

use std::net::SocketAddr;

use rand::TryRng;
use rand::rngs::SysRng;
use tslock_store::api::{Failure, Risk};
use tslock_store::cas::{Response, Verb};
use tslock_store::net::Endpoint;

use super::connection::MemcachedConnection;
use super::protocol::Command;

/// A balancer that picks between two servers at random escapes this once in 256 times.
const TRIAL_CONNECTIONS: usize = 8;
const TRIAL_SECS: u32 = 30;
const LIST_THEM: &str = "list each server in the URL, by a name or an address of its own";

/// The addresses that every client may try. One IPv4 and one IPv6 address are taken for one server.
/// Of more, only the lowest is used, whatever their order and even while it is down.
pub fn of_one_server(addresses: &[SocketAddr]) -> Vec<SocketAddr> {
    if has_several(addresses) {
        Vec::from_iter(addresses.iter().min().copied())
    } else {
        addresses.to_vec()
    }
}

fn has_several(addresses: &[SocketAddr]) -> bool {
    let are_rivals = |a: &SocketAddr, b: &SocketAddr| a != b && a.is_ipv4() == b.is_ipv4();
    addresses.iter().any(|a| addresses.iter().any(|b| are_rivals(a, b)))
}

/// `connect` opens a connection to the first of some addresses that accepts.
pub fn risks(
    endpoint: &Endpoint,
    addresses: &[SocketAddr],
    connect: impl Fn(&[SocketAddr]) -> Result<MemcachedConnection, Failure>,
) -> Option<Risk> {
    let usable = of_one_server(addresses);
    let trial = lead_apart(&usable, connect);
    if matches!(trial, Ok(true)) {
        let problem = "its connections lead to different servers, which can each grant a lock";
        Some(Risk::new("several_servers", problem, LIST_THEM))
    } else if has_several(addresses) {
        let problem = format!(
            "its name has several addresses; locks go to the lowest, {}, and move if that changes",
            usable[0].ip()
        );
        Some(Risk::new("several_addresses", problem, LIST_THEM))
    } else if endpoint.to_string().to_ascii_lowercase().contains(".cfg.") {
        // It shows one node at a time, so a look-up can't tell.
        let problem =
            "it is an ElastiCache configuration endpoint, which leads to any of the nodes";
        Some(Risk::new("several_addresses", problem, LIST_THEM))
    } else {
        trial.err().map(|failure| Risk::unchecked("that it is a single server", &failure))
    }
}

/// Whether some connection lacks an item that another has just stored.
fn lead_apart(
    addresses: &[SocketAddr],
    connect: impl Fn(&[SocketAddr]) -> Result<MemcachedConnection, Failure>,
) -> Result<bool, Failure> {
    let key = &format!("tslock:trial:{:x}", SysRng.try_next_u64().unwrap_or_default());
    let mut first = connect(addresses)?;
    let added = first.ask(Command { expiry: TRIAL_SECS, ..Command::new(Verb::Add, key) })?;
    // They stay open, since a balancer may pick the server that has the fewest.
    let (mut open, mut addresses, mut is_missing) = (Vec::new(), addresses.to_vec(), false);
    while matches!(added, Response::Done { .. }) && !is_missing && open.len() < TRIAL_CONNECTIONS {
        addresses.reverse();
        let mut other = connect(&addresses)?;
        is_missing = matches!(other.ask(Command::new(Verb::Get, key))?, Response::Declined);
        open.push(other);
    }
    first.ask(Command::new(Verb::Delete, key))?;
    Ok(is_missing)
}
