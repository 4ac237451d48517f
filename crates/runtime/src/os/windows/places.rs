//! Where the system, and other programs on it, keep things.

use std::net::IpAddr;
use std::path::PathBuf;

use etcetera::base_strategy::{BaseStrategy, Windows};
use ipconfig::OperStatus;

/// The server that libpq turns to when it is given none.
pub const POSTGRES_HOST: &str = "localhost";

/// For what this user's programs keep on this machine: `%LOCALAPPDATA%`.
pub fn state_folder() -> Option<PathBuf> {
    Some(Windows::new().ok()?.cache_dir())
}

/// Where libpq looks for certificates and keys, under `%APPDATA%`.
pub fn postgres_folder() -> Option<PathBuf> {
    Some(Windows::new().ok()?.config_dir().join("postgresql"))
}

pub fn postgres_password_file() -> Option<PathBuf> {
    Some(postgres_folder()?.join("pgpass.conf"))
}

/// The error says where there were none.
pub fn nameservers() -> Result<Vec<IpAddr>, &'static str> {
    // An adapter with no IPv6 server of its own lists fec0:0:0:ffff::1 to 3, where nothing answers.
    let is_placeholder = |ip: &IpAddr| matches!(ip, IpAddr::V6(ip) if ip.segments()[0] == 0xfec0);
    let adapters = ipconfig::get_adapters().unwrap_or_default();
    let working = adapters.iter().filter(|it| it.oper_status() == OperStatus::IfOperStatusUp);
    let mut servers = Vec::new();
    for server in working.flat_map(|adapter| adapter.dns_servers()) {
        if !is_placeholder(server) && !servers.contains(server) {
            servers.push(*server);
        }
    }
    if servers.is_empty() { Err("no network adapter has a DNS server") } else { Ok(servers) }
}
