//! The DNS records behind a `mongodb+srv://` name.

use tslock_rules::{Instant, Result};
use tslock_store::api::{Failure, FailureKind, printable};
use tslock_store::net::dns::{Name, RData, RecordType, Resolver};
use tslock_store::url::{Address, HostPort, invalid};
use url::form_urlencoded;

pub struct Lookup {
    name: Name,
    service: Name,
    resolver: Resolver,
}

#[derive(Clone, Default)]
pub struct Published {
    pub hosts: Vec<HostPort>,
    pub auth_source: Option<String>,
    pub replica_set: Option<String>,
}

impl Lookup {
    pub fn from_address(address: &mut Address) -> Result<Self> {
        let service = address.take("srvServiceName").unwrap_or_else(|| "mongodb".into());
        let resolver = Resolver::from_address(address)?;
        let [HostPort { host, port: None }] = &address.hosts[..] else {
            return Err(invalid("mongodb+srv:// takes one name, with no port"));
        };
        let (service, host) = (service.trim(), host.trim_end_matches('.'));
        let parse = |text| Name::from_ascii(text).map_err(|_| invalid("its host is no DNS name"));
        let service = parse(format!("_{service}._tcp.{host}."))?;
        Ok(Self { name: parse(format!("{host}."))?, service, resolver })
    }

    pub fn run(&self, deadline: Instant) -> Result<Published, Failure> {
        let mut published = Published::default();
        for record in self.resolver.records(&self.service, RecordType::SRV, deadline)? {
            if let RData::SRV(srv) = record {
                published.hosts.push(self.host(&srv.target, srv.port)?);
            }
        }
        if published.hosts.is_empty() {
            let failure = Failure::new(format!("has no SRV record {}", self.service));
            return Err(failure.hint("check the name, or write mongodb:// for a plain host"));
        }
        for record in self.resolver.records(&self.name, RecordType::TXT, deadline)? {
            let RData::TXT(txt) = record else { continue };
            for (name, value) in form_urlencoded::parse(&txt.txt_data.concat()) {
                match &*name.to_ascii_lowercase() {
                    "authsource" => published.auth_source = Some(value.into()),
                    "replicaset" => published.replica_set = Some(value.into()),
                    _ => {}
                }
            }
        }
        Ok(published)
    }

    /// Anyone can forge a DNS answer, and TLS then checks only the name that the answer gave.
    fn host(&self, target: &Name, port: u16) -> Result<HostPort, Failure> {
        let domain = if self.name.num_labels() > 2 { &self.name.base_name() } else { &self.name };
        let host = target.to_lowercase().to_ascii().trim_end_matches('.').to_owned();
        if !domain.zone_of(target) || target.num_labels() <= domain.num_labels() {
            let problem = format!("has an SRV record for {}, ", printable(host.as_bytes()));
            let failure = Failure::new(format!("{problem}which is outside {domain}"));
            return Err(failure.kind(FailureKind::Denied));
        }
        Ok(HostPort { host, port: Some(port) })
    }
}
