//! The servers that a URL lists.

use std::path::Path;

use tslock_rules::Result;
use tslock_rules::names::quoted;
use tslock_runtime::os::places::POSTGRES_HOST;
use tslock_store::net::Endpoint;
use tslock_store::url::{Address, invalid};

use super::variables::check_default;

const DEFAULT_PORT: u16 = 5432;
const LONGEST_NAME: usize = 255;
/// Each new connection asks them all.
const MOST_HOSTS: usize = 16;

pub struct Host {
    /// With no TLS of its own: PostgreSQL starts that part-way through.
    pub endpoint: Endpoint,
    /// What its certificate and the password file call it.
    pub name: String,
    pub port: u16,
}

/// As in libpq, `host`, `hostaddr` and `port` are lists that go together, and one port serves all.
pub fn from_address(address: &mut Address) -> Result<Vec<Host>> {
    let mut list = |name| {
        let text = address.take_literal(name).filter(|text| !text.is_empty());
        let items = text.iter().flat_map(|text| text.split(','));
        items.map(|item| item.trim().to_owned()).collect::<Vec<_>>()
    };
    let (names, ips, ports) = (list("host"), list("hostaddr"), list("port"));
    let count = if names.is_empty() { address.hosts.len() } else { names.len() };
    let count = if count == 0 { ips.len().max(1) } else { count };
    if count > MOST_HOSTS {
        return Err(invalid(format!("it lists more than {MOST_HOSTS} hosts")));
    }
    if ![0, count].contains(&ips.len()) || ![0, 1, count].contains(&ports.len()) {
        return Err(invalid("its lists of host, hostaddr and port differ in length"));
    }
    let host = |place: usize| {
        let given = |text: &&str| !text.is_empty();
        let in_front = address.hosts.get(place).or(address.hosts.first());
        let (name, own_port) = match names.get(place) {
            Some(name) => split_port(name),
            None => (in_front.map_or("", |server| &server.host), None),
        };
        let port = own_port.or(ports.get(place).or(ports.first()).map(String::as_str));
        let port = port.filter(given).map(parse_port).transpose()?;
        let port = port.or(in_front.and_then(|server| server.port));
        let (name, ip) =
            (Some(name).filter(given), ips.get(place).map(String::as_str).filter(given));
        if name.or(ip).is_none() {
            check_default("host", POSTGRES_HOST, "PGHOST")?;
        }
        if ip.is_none() {
            check_default("hostaddr", name.unwrap_or(POSTGRES_HOST), "PGHOSTADDR")?;
        }
        if port.is_none() {
            check_default("port", &DEFAULT_PORT.to_string(), "PGPORT")?;
        }
        Host::new(name, ip, port.unwrap_or(DEFAULT_PORT))
    };
    (0..count).map(host).collect()
}

impl Host {
    fn new(name: Option<&str>, ip: Option<&str>, port: u16) -> Result<Self> {
        let name = name.or(ip).unwrap_or(POSTGRES_HOST);
        let endpoint = match ip.unwrap_or(name) {
            long if long.len() > LONGEST_NAME => {
                return Err(invalid(format!("the host {} is too long", quoted(long))));
            }
            folder if folder.starts_with('/') => {
                Endpoint::Unix(Path::new(folder).join(format!(".s.PGSQL.{port}")))
            }
            host => Endpoint::Tcp { host: host.to_owned(), port, tls: None },
        };
        let name = if name == POSTGRES_HOST { "localhost" } else { name };
        Ok(Self { endpoint, name: name.to_owned(), port })
    }
}

/// SQLAlchemy writes `host=name:port`. Other colons are an IPv6 address's, or a folder's.
fn split_port(text: &str) -> (&str, Option<&str>) {
    match text.rsplit_once(':') {
        Some((name, port)) if name.ends_with(']') => (name.trim_matches(['[', ']']), Some(port)),
        Some((name, port)) if !name.contains([':', '/']) => (name, Some(port)),
        _ => (text, None),
    }
}

fn parse_port(text: &str) -> Result<u16> {
    let refusal =
        |_| invalid(format!("port is {}, but must be a number up to 65535", quoted(text)));
    text.parse().map_err(refusal)
}
