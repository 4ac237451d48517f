//! Which servers a URL names, and how they are arranged.

use std::sync::Arc;

use tslock_rules::Result;
use tslock_rules::names::quoted;
use tslock_store::net::Endpoint;
use tslock_store::url::{Address, HostPort, invalid};

use super::cluster::Cluster;
use super::parameters;
use super::sentinel::Sentinels;
use super::settings::Settings;

const SENTINEL_PORT: u16 = 26379;
const FORMS: &str = "write redis://host:port/DATABASE or redis:///path.sock?db=DATABASE";
const SEVERAL: &str = "write redis+sentinel://host,host/SERVICE or redis+cluster://host,host";

pub enum Topology {
    /// One server, or a cluster's seeds. `Settings::is_cluster` tells which, once that is known.
    Seeds(Arc<Cluster>),
    Sentinels(Sentinels),
}

pub fn from_address(address: &mut Address) -> Result<(Topology, Arc<Settings>)> {
    let scheme = address.scheme.clone();
    let (product, form) = scheme.split_once('+').unwrap_or((&scheme, ""));
    let has_tls = matches!(product, "rediss" | "valkeys");
    let path = address.path.trim_matches('/').to_owned();
    let is_socket = match (product, form) {
        ("unix", "") | (_, "unix" | "socket") => true,
        ("sentinel", _) => {
            return Err(invalid("Celery's sentinel:// names no service").with_hint(SEVERAL));
        }
        (_, "sentinel") => return sentinels(address, has_tls, &path),
        (_, "cluster") => false,
        (_, "") => address.hosts.is_empty(),
        _ => return Err(invalid(format!("unknown scheme {}", quoted(&scheme)))),
    };
    let mut settings =
        Settings::from_address(address, has_tls, if is_socket { "" } else { &path })?;
    *settings.is_cluster.get_mut() = form == "cluster";
    let seeds = match address.hosts.as_slice() {
        // Other clients take this for localhost, where each machine would lock by itself.
        [] if !is_socket || path.bytes().all(|byte| byte.is_ascii_digit()) => {
            return Err(invalid("it names no Redis server").with_hint(FORMS));
        }
        [] if settings.tls.is_some() => return Err(invalid("a unix socket takes no TLS")),
        [] => vec![Endpoint::Unix(address.path.as_str().into())],
        _ if is_socket => return Err(invalid("a unix socket has no host").with_hint(FORMS)),
        [_, _, ..] if form.is_empty() => {
            return Err(invalid(format!("{scheme}:// takes one server")).with_hint(SEVERAL));
        }
        _ if form == "cluster" && settings.database != 0 => {
            return Err(invalid("a cluster has only the database 0"));
        }
        hosts => hosts.iter().map(|host| settings.endpoint(host)).collect(),
    };
    let settings = Arc::new(settings);
    Ok((Topology::Seeds(Arc::new(Cluster::new(seeds, settings.clone()))), settings))
}

fn sentinels(
    address: &mut Address,
    has_tls: bool,
    path: &str,
) -> Result<(Topology, Arc<Settings>)> {
    let (service, database) = path.split_once('/').unwrap_or((path, ""));
    if address.hosts.is_empty() || service.is_empty() {
        return Err(invalid("it must name sentinels and their service").with_hint(SEVERAL));
    }
    let settings = Settings::from_address(address, has_tls, database)?;
    let with_port =
        |it: &HostPort| HostPort { port: it.port.or(Some(SENTINEL_PORT)), ..it.clone() };
    let sentinels = Sentinels {
        addresses: address.hosts.iter().map(with_port).collect(),
        service: service.to_owned(),
        settings: Arc::new(Settings {
            tls: settings.tls.clone(),
            login: parameters::sentinel_login(address)?,
            ..Settings::default()
        }),
        favourite: Arc::default(),
    };
    Ok((Topology::Sentinels(sentinels), Arc::new(settings)))
}
