//! What an `etcd://` URL says.

use std::path::PathBuf;
use std::sync::Arc;

use tslock_rules::Result;
use tslock_store::net::{Endpoint, Tls, Verify};
use tslock_store::url::{Address, Login, invalid};

const DEFAULT_PORT: u16 = 2379;
const FORMS: &str = "write etcd://host:port,host:port, or etcds:// for TLS";

pub struct Settings {
    pub members: Vec<Endpoint>,
    pub login: Option<Login>,
    pub tls: Option<Arc<Tls>>,
}

impl Settings {
    pub fn from_address(address: &mut Address) -> Result<Self> {
        if address.hosts.is_empty() {
            return Err(invalid("it names no etcd member").with_hint(FORMS));
        }
        if !address.path.trim_matches('/').is_empty() {
            return Err(invalid("etcd takes no path").with_hint("?env= keeps locks apart"));
        }
        let tls = take_tls(address)?.map(Arc::new);
        let member = |host| Endpoint::tcp(host, DEFAULT_PORT, tls.clone());
        let members = address.hosts.iter().map(member).collect();
        Ok(Self { members, login: address.take_login()?, tls })
    }
}

/// Apart from `ca_file`, these are the names of etcdctl's flags.
fn take_tls(address: &mut Address) -> Result<Option<Tls>> {
    let [ca_file, cacert, certificate, key] =
        ["ca_file", "cacert", "cert", "key"].map(|name| address.take(name).map(PathBuf::from));
    let choices = [("true", Verify::Nothing), ("false", Verify::Everything)];
    let verify = address.take_choice("insecure-skip-tls-verify", &choices)?;
    let ca_file = ca_file.or(cacert);
    if address.scheme != "etcds" {
        if ca_file.is_some() || certificate.is_some() || key.is_some() || verify.is_some() {
            return Err(invalid("it has TLS settings, but no TLS").with_hint("write etcds://"));
        }
        return Ok(None);
    }
    let tls = Tls::new(ca_file, verify.unwrap_or(Verify::Everything));
    match (certificate, key) {
        (None, None) => Ok(Some(tls)),
        (Some(certificate), Some(key)) => Ok(Some(tls.with_identity(certificate, key))),
        _ => Err(invalid("cert and key go together")),
    }
}
