//! Where the system, and other programs on it, keep things.

use std::net::IpAddr;
use std::path::PathBuf;
use std::{env, fs};

use etcetera::base_strategy::{BaseStrategy, Xdg};

/// The server that libpq turns to when it is given none.
pub const POSTGRES_HOST: &str =
    if cfg!(target_os = "linux") { "/var/run/postgresql" } else { "/tmp" };

/// For what this user's programs keep on this machine.
pub fn state_folder() -> Option<PathBuf> {
    Xdg::new().ok()?.state_dir()
}

/// Where libpq looks for certificates and keys.
pub fn postgres_folder() -> Option<PathBuf> {
    Some(env::home_dir()?.join(".postgresql"))
}

pub fn postgres_password_file() -> Option<PathBuf> {
    Some(env::home_dir()?.join(".pgpass"))
}

/// The error says where there were none.
pub fn nameservers() -> Result<Vec<IpAddr>, &'static str> {
    let text = fs::read("/etc/resolv.conf").unwrap_or_default();
    let (config, _) = resolv_conf::Config::parse_with_errors(&text);
    let servers = Vec::from_iter(config.nameservers.iter().map(IpAddr::from));
    if servers.is_empty() { Err("/etc/resolv.conf names no DNS server") } else { Ok(servers) }
}
