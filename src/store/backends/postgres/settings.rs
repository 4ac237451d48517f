//! What a connection URL asks for, by libpq's rules.

use std::path::{Path, PathBuf};
use std::time::Duration;

use tokio_postgres::Config;
use tokio_postgres::config::ChannelBinding;

use super::table::Table;
use crate::Result;
use crate::store::net::{Endpoint, Tls, Verify};
use crate::store::url::{Address, Login, invalid};

const DEFAULT_PORT: u16 = 5432;
const SOCKET_FOLDER: &str = if cfg!(target_os = "linux") { "/var/run/postgresql" } else { "/tmp" };

pub struct Settings {
    /// With no TLS of its own: PostgreSQL starts that part-way through.
    pub endpoint: Endpoint,
    pub encryption: Encryption,
    pub tls: Tls,
    pub driver: Config,
    pub connect_timeout: Option<Duration>,
    pub table: Table,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Encryption {
    Disable,
    Allow,
    Prefer,
    Require,
}

impl Settings {
    pub fn from_address(address: &mut Address) -> Result<Self> {
        let table = Table::parse(address.take("table").as_deref().unwrap_or("shedlock"))?;
        let endpoint = endpoint(address)?;
        let (encryption, tls) = security(address)?;
        let seconds = address.take("connect_timeout").map(|text| number("connect_timeout", &text));
        let seconds = seconds.transpose()?.filter(|&seconds| seconds > 0);
        // One server that takes writes, and no GSSAPI, is what these values come to.
        let sessions = [("any", ()), ("read-write", ()), ("primary", ())];
        address.take_choice("target_session_attrs", &sessions)?;
        address.take_choice("gssencmode", &[("disable", ()), ("prefer", ())])?;
        Ok(Self {
            encryption: match endpoint {
                Endpoint::Unix(_) => Encryption::Disable,
                Endpoint::Tcp { .. } => encryption,
            },
            endpoint,
            tls,
            driver: driver(address)?,
            connect_timeout: seconds.map(|seconds| Duration::from_secs(seconds.into())),
            table,
        })
    }
}

fn endpoint(address: &mut Address) -> Result<Endpoint> {
    let (host, port) = (address.take("host"), address.take("port"));
    if address.hosts.len() > 1 || host.as_ref().is_some_and(|host| host.contains(',')) {
        let hint = "give the primary's address, or a name or proxy that follows it";
        return Err(invalid("it lists several hosts, but PostgreSQL takes one").with_hint(hint));
    }
    let server = address.hosts.pop();
    let port = port.map(|text| number("port", &text)).transpose()?;
    let port = port.or(server.as_ref().and_then(|server| server.port)).unwrap_or(DEFAULT_PORT);
    let host = host.filter(|host| !host.is_empty()).or(server.map(|server| server.host));
    Ok(match host.as_deref().unwrap_or(SOCKET_FOLDER).trim() {
        folder if folder.starts_with('/') => {
            Endpoint::Unix(Path::new(folder).join(format!(".s.PGSQL.{port}")))
        }
        host => Endpoint::Tcp { host: host.to_owned(), port, tls: None },
    })
}

fn security(address: &mut Address) -> Result<(Encryption, Tls)> {
    use Encryption::{Allow, Disable, Prefer, Require};
    let modes = [
        ("disable", (Disable, Verify::Nothing)),
        ("allow", (Allow, Verify::Nothing)),
        ("prefer", (Prefer, Verify::Nothing)),
        ("require", (Require, Verify::Nothing)),
        ("verify-ca", (Require, Verify::Authority)),
        ("verify-full", (Require, Verify::Everything)),
    ];
    let mode = address.take_choice("sslmode", &modes)?;
    // Naming an authority asks for TLS, and for this much checking at least.
    let (file, least) = match (address.take("ca_file"), address.take("sslrootcert")) {
        (None, None) => (None, Verify::Nothing),
        (None, Some(word)) if word == "system" => (None, Verify::Everything),
        (Some(file), None) if mode.is_none() => (Some(file), Verify::Everything),
        (Some(file), None) | (None, Some(file)) => (Some(file), Verify::Authority),
        (Some(_), Some(_)) => return Err(invalid("it has both ca_file and sslrootcert")),
    };
    let (encryption, verify) = match (mode.unwrap_or((Prefer, Verify::Nothing)), least) {
        (mode, Verify::Nothing) => mode,
        ((Disable, _), _) => return Err(invalid("it names an authority, but sslmode is disable")),
        ((_, verify), _) => (Require, verify.max(least)),
    };
    if verify == Verify::Authority && file.is_none() {
        let hint = "anyone can get a certificate from a public authority, so use verify-full";
        return Err(invalid("sslmode=verify-ca needs sslrootcert or ca_file").with_hint(hint));
    }
    Ok((encryption, Tls::new(file.map(PathBuf::from), verify)))
}

/// As in libpq, a parameter wins over the same thing earlier in the URL.
fn driver(address: &mut Address) -> Result<Config> {
    let (user, password) =
        address.login.take().map(|Login { user, password }| (user, password)).unzip();
    let in_path = address.path.strip_prefix('/').map(str::to_owned);
    let mut take = |name, earlier: Option<String>| {
        address.take_literal(name).or(earlier).filter(|value| !value.is_empty())
    };
    let mut config = Config::new();
    if let Some(user) = take("user", user) {
        config.user(user);
    }
    if let Some(password) = take("password", password) {
        config.password(password);
    }
    if let Some(database) = take("dbname", in_path) {
        config.dbname(database);
    }
    if let Some(options) = address.take("options") {
        config.options(options);
    }
    config.application_name(address.take("application_name").as_deref().unwrap_or("tslock"));
    let bindings = [
        ("disable", ChannelBinding::Disable),
        ("prefer", ChannelBinding::Prefer),
        ("require", ChannelBinding::Require),
    ];
    if let Some(binding) = address.take_choice("channel_binding", &bindings)? {
        config.channel_binding(binding);
    }
    Ok(config)
}

fn number(name: &str, text: &str) -> Result<u16> {
    let refusal = |_| invalid(format!("{name} is {text:?}, but must be a number up to 65535"));
    text.trim().parse().map_err(refusal)
}
