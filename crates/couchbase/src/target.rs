//! The cluster, login and collection that a URL names.

use std::fmt;
use std::net::IpAddr;
use std::sync::Arc;

use tslock_rules::Result;
use tslock_rules::names::quoted;
use tslock_store::net::{Endpoint, Tls};
use tslock_store::url::{Address, HostPort, Login, invalid};

const SHAPE: &str = "write couchbase://user:password@host/bucket, or …/bucket/scope/collection";
const DEFAULT: &str = "_default";
const LONGEST_NAME: usize = 255;
const DATA_PORT: u16 = 11210;
const TLS_DATA_PORT: u16 = 11207;
const WEB_PORTS: [u16; 2] = [8091, 18091];

pub struct Target {
    /// Where the SDK starts. It learns of the other nodes there.
    pub seeds: Vec<HostPort>,
    pub login: Login,
    tls: Option<Arc<Tls>>,
    /// Which of the nodes' addresses to use, such as `external`.
    network: Option<String>,
    pub bucket: String,
    pub scope: String,
    pub collection: String,
}

impl Target {
    pub fn from_address(address: &mut Address) -> Result<Self> {
        let misshapen = |why: &str| invalid(why).with_hint(SHAPE);
        let tls = Tls::from_address(address, address.scheme == "couchbases")?;
        if address.hosts.is_empty() {
            return Err(misshapen("it names no Couchbase server"));
        }
        address.hosts.iter().try_for_each(check_seed)?;
        let login = address.take_login()?.ok_or_else(|| misshapen("Couchbase needs a login"))?;
        let network = address.take("network").map(|name| name.trim().to_ascii_lowercase());
        let names: Vec<_> = address.path.split_terminator('/').skip(1).collect();
        let [bucket, scope, collection] = match names[..] {
            [] => return Err(misshapen("it names no bucket")),
            [bucket] => [bucket, DEFAULT, DEFAULT],
            [bucket, scope, collection] => [bucket, scope, collection],
            _ => return Err(misshapen("a bucket is followed by both a scope and a collection")),
        };
        Ok(Self {
            network: network.map(|name| checked("network", &name, "_-")).transpose()?,
            seeds: address.hosts.clone(),
            login,
            tls,
            bucket: checked("bucket", bucket, "_-%.")?,
            scope: checked("scope", scope, "_-%")?,
            collection: checked("collection", collection, "_-%")?,
        })
    }

    pub fn connection_string(&self) -> String {
        let scheme = if self.tls.is_some() { "couchbases" } else { "couchbase" };
        let network = self.network.as_ref().map(|name| format!("?network={name}"));
        format!("{scheme}://{}{}", self.seed_list(), network.unwrap_or_default())
    }

    /// The authorities that the URL gives. Without them the SDK trusts its own, which include
    /// Capella's.
    pub fn own_authorities(&self) -> Option<&Arc<Tls>> {
        self.tls.as_ref().filter(|tls| tls.ca_file().is_some())
    }

    /// The seeds as addresses to dial. There are none if the SDK will first look for SRV records,
    /// which may lead anywhere.
    pub fn endpoints(&self) -> Vec<Endpoint> {
        let port = if self.tls.is_some() { TLS_DATA_PORT } else { DATA_PORT };
        let endpoint = |seed| Endpoint::tcp(seed, port, self.own_authorities().cloned());
        match &self.seeds[..] {
            [HostPort { host, port: None }] if host.parse::<IpAddr>().is_err() => Vec::new(),
            seeds => seeds.iter().map(endpoint).collect(),
        }
    }

    /// A collection's id is part of the 250 bytes that a key may have.
    pub fn longest_key(&self) -> usize {
        if self.is_default_collection() { 250 } else { 246 }
    }

    fn is_default_collection(&self) -> bool {
        self.scope == DEFAULT && self.collection == DEFAULT
    }

    fn seed_list(&self) -> String {
        self.seeds.iter().map(HostPort::to_string).collect::<Vec<_>>().join(",")
    }

    fn identity(&self) -> impl PartialEq {
        let Self { seeds, login, tls, network, bucket, scope, collection } = self;
        let tls = tls.as_ref().map(|tls| tls.ca_file());
        (seeds, tls, network, login, [bucket, scope, collection])
    }
}

impl PartialEq for Target {
    fn eq(&self, other: &Self) -> bool {
        self.identity() == other.identity()
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.seed_list(), self.bucket)?;
        if !self.is_default_collection() {
            write!(f, "/{}/{}", self.scope, self.collection)?;
        }
        Ok(())
    }
}

fn check_seed(seed: &HostPort) -> Result<()> {
    // The SDK reads the list again as text, where other characters could mean more.
    checked("server", &seed.host, "_-.:")?;
    match seed.port {
        Some(port) if WEB_PORTS.contains(&port) => {
            Err(invalid(format!("port {port} is Couchbase's web console"))
                .with_hint("leave the port out, or give the data port: 11210, or 11207 with TLS"))
        }
        _ => Ok(()),
    }
}

fn checked(what: &str, name: &str, marks: &str) -> Result<String> {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || marks.contains(c);
    if !(1..=LONGEST_NAME).contains(&name.len()) || !name.chars().all(is_allowed) {
        let name = quoted(name);
        return Err(invalid(format!(
            "the {what} {name} must be 1 to {LONGEST_NAME} of A-Z, a-z, 0-9 and {marks}"
        )));
    }
    Ok(name.to_owned())
}
