//! What a `mongodb://` or `mongodb+srv://` URL says.

use std::path::PathBuf;
use std::sync::Arc;

use tslock_rules::Result;
use tslock_rules::names::{check_text, quoted};
use tslock_store::net::{Tls, Verify};
use tslock_store::scram::Mechanism;
use tslock_store::url::{Address, HostPort, Login, invalid};

use super::srv::Lookup;

pub const DEFAULT_PORT: u16 = 27017;
const FLAG: [(&str, bool); 2] = [("true", true), ("false", false)];
/// The drivers' options for pools, timeouts, retries and consistency. tslock has its own.
const IGNORED: &str = "appName compressors connectTimeoutMS heartbeatFrequencyMS journal j \
    localThresholdMS maxConnecting maxIdleTimeMS maxPoolSize maxStalenessSeconds minPoolSize \
    readConcernLevel readPreference readPreferenceTags retryReads retryWrites \
    serverMonitoringMode serverSelectionTimeoutMS serverSelectionTryOnce socketTimeoutMS \
    srvMaxHosts timeoutMS tlsDisableCertificateRevocationCheck tlsDisableOCSPEndpointCheck \
    uuidRepresentation w waitQueueMultiple waitQueueTimeoutMS wTimeoutMS zlibCompressionLevel";
const UNSUPPORTED: [(&str, &str); 3] = [
    ("authMechanismProperties", "log in with a user name and a password"),
    ("tlsCertificateKeyFilePassword", "give a key that is not encrypted"),
    ("proxyHost proxyPort proxyUsername proxyPassword", "connect without a proxy"),
];

pub struct Settings {
    /// With `srv`, the one name that is looked up.
    pub seeds: Vec<HostPort>,
    pub srv: Option<Lookup>,
    /// Whether the members that a server names are left alone.
    pub is_direct: bool,
    pub replica_set: Option<String>,
    pub tls: Option<Arc<Tls>>,
    pub login: Option<Login>,
    pub mechanism: Option<Mechanism>,
    pub auth_source: Option<String>,
    /// The login's database, where neither the URL nor DNS gives an `authSource`.
    pub default_auth_source: String,
    pub database: String,
    pub locks: String,
    pub records: String,
}

impl Settings {
    pub fn from_address(address: &mut Address) -> Result<Self> {
        address.ignore(IGNORED);
        address.refuse(&UNSUPPORTED)?;
        if address.hosts.is_empty() || address.hosts.iter().any(|it| it.host.contains('/')) {
            let hint = "write mongodb://host:port,host:port/database";
            return Err(invalid("it names no MongoDB host").with_hint(hint));
        }
        if address.take_choice("loadBalanced", &FLAG)? == Some(true) {
            let hint = "name the mongos servers themselves";
            return Err(invalid("loadBalanced is not supported").with_hint(hint));
        }
        let is_srv = address.scheme == "mongodb+srv";
        let srv = is_srv.then(|| Lookup::from_address(address)).transpose()?;
        let default_port = srv.is_none().then_some(DEFAULT_PORT);
        let seed = |it: &HostPort| HostPort {
            host: it.host.to_ascii_lowercase(),
            port: it.port.or(default_port),
        };
        let (named, locks) = (database(address)?, take_collection(address)?);
        let mut take = |name| address.take(name).map(|it| it.trim().to_owned());
        let (replica_set, auth_source) = (take("replicaSet"), take("authSource"));
        let mechanisms = [Mechanism::Sha256, Mechanism::Sha1].map(|it| (it.name(), Some(it)));
        let mechanisms = [mechanisms[0], mechanisms[1], ("DEFAULT", None)];
        Ok(Self {
            seeds: address.hosts.iter().map(seed).collect(),
            is_direct: address.take_choice("directConnection", &FLAG)? == Some(true),
            replica_set,
            tls: take_tls(address, is_srv)?.map(Arc::new),
            srv,
            login: address.take_login()?,
            mechanism: address.take_choice("authMechanism", &mechanisms)?.flatten(),
            auth_source,
            default_auth_source: named.clone().unwrap_or_else(|| "admin".into()),
            // As in Node's driver and the shell. Atlas's URLs name no database.
            database: named.unwrap_or_else(|| "test".into()),
            records: format!("{locks}_tslock"),
            locks,
        })
    }
}

fn database(address: &Address) -> Result<Option<String>> {
    let name = address.path.trim_matches('/').trim();
    if name.len() > 63 || name.contains(|c: char| c.is_control() || "/\\. \"$<>".contains(c)) {
        return Err(invalid(format!("{} can't be the name of a database", quoted(name))));
    }
    if name.eq_ignore_ascii_case("local") {
        let problem = "the database local is not replicated, so an election would lose its locks";
        return Err(invalid(problem).with_hint("name another database"));
    }
    Ok((!name.is_empty()).then(|| name.to_owned()))
}

fn take_collection(address: &mut Address) -> Result<String> {
    let name = address.take("collection").map_or("shedLock".into(), |it| it.trim().to_owned());
    check_text("the URL's collection", &name, 120)?;
    Ok(name)
}

fn take_tls(address: &mut Address, is_default: bool) -> Result<Option<Tls>> {
    address.rename(&[("tlsCAFile", "ca_file"), ("ssl_ca_certs", "ca_file")])?;
    let [ca_file, identity] =
        ["ca_file", "tlsCertificateKeyFile"].map(|name| address.take(name).map(PathBuf::from));
    let mut flag = |name| address.take_choice(name, &FLAG);
    let (tls, ssl) = (flag("tls")?, flag("ssl")?);
    if tls.zip(ssl).is_some_and(|(tls, ssl)| tls != ssl) {
        return Err(invalid("its tls and ssl disagree"));
    }
    let lax = [flag("tlsInsecure")?, flag("tlsAllowInvalidCertificates")?];
    let verify = match flag("tlsAllowInvalidHostnames")? {
        _ if lax.contains(&Some(true)) => Verify::Nothing,
        Some(true) => Verify::Authority,
        _ => Verify::Everything,
    };
    // As in the drivers, a TLS setting turns TLS on.
    let has_settings = ca_file.is_some() || identity.is_some() || verify != Verify::Everything;
    match tls.or(ssl).unwrap_or(is_default || has_settings) {
        false if has_settings => Err(invalid("it has TLS settings, but turns TLS off")),
        false => Ok(None),
        true => {
            let tls = Tls::new(ca_file, verify);
            Ok(Some(identity.into_iter().fold(tls, |tls, it| tls.with_identity(it.clone(), it))))
        }
    }
}
