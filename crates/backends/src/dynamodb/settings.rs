//! What a `dynamodb://` URL says, and what AWS's own settings add to it.

use std::sync::Arc;

use reqsign_aws_core::SharedConfig;
use tslock_rules::Result;
use tslock_rules::names::quoted;
use tslock_runtime::block_on;
use tslock_store::credentials::CredentialCache;
use tslock_store::net::{Tls, Verify};
use tslock_store::url::{Address, HostPort, invalid};
use url::Url;

use super::credentials::Keys;
use super::system;

pub struct Settings {
    pub locks: String,
    pub records: String,
    pub region: String,
    pub endpoint: Url,
    pub tls: Arc<Tls>,
    pub credentials: CredentialCache<Keys>,
}

impl Settings {
    /// The region is read here, once, so that a change of profile can't move a held lock.
    pub fn from_address(address: &mut Address) -> Result<Self> {
        let locks = match (&address.hosts[..], address.path.trim_matches('/')) {
            ([HostPort { host, port: None }], "") if is_name(host, "_.-") => host.clone(),
            _ => {
                let hint = "write dynamodb://TABLE, and give any server as ?endpoint=";
                return Err(invalid("it must name one table").with_hint(hint));
            }
        };
        let context = system::context();
        let profile = || block_on(SharedConfig::new().load(&context)).ok();
        let mut given = |name| address.take(name).map(|it| it.trim().to_owned());
        let (region, endpoint, ca_file) = (given("region"), given("endpoint"), given("ca_file"));
        let region = region.or_else(|| profile()?.region().map(String::from));
        let Some(region) = region.map(|it| it.to_ascii_lowercase()) else {
            return Err(invalid("it names no region").with_hint("add ?region=, or set AWS_REGION"));
        };
        if !is_name(&region, "-") {
            return Err(invalid(format!("{} is not the name of a region", quoted(&region))));
        }
        let domain = if region.starts_with("cn-") { "amazonaws.com.cn" } else { "amazonaws.com" };
        let endpoint = endpoint
            .or_else(|| context.env_var("AWS_ENDPOINT_URL_DYNAMODB"))
            .or_else(|| profile()?.endpoint_url().map(String::from))
            .unwrap_or_else(|| format!("https://dynamodb.{region}.{domain}"));
        let is_plain =
            |url: &Url| url.as_str() == format!("{}/", url.origin().ascii_serialization());
        let endpoint =
            Url::parse(&endpoint).ok().filter(|it| it.scheme().starts_with("http") && is_plain(it));
        let unusable = || invalid("its endpoint must be http:// or https://, a host and any port");
        let ca_file = ca_file.or_else(|| context.env_var("AWS_CA_BUNDLE"));
        Ok(Self {
            records: format!("{locks}_tslock"),
            locks,
            region,
            endpoint: endpoint.ok_or_else(unusable)?,
            tls: Arc::new(Tls::new(ca_file.map(Into::into), Verify::Everything)),
            credentials: CredentialCache::new(Keys(address.take_login()?)),
        })
    }
}

/// A table's name may have 255 characters, and the second table's has seven more than the first's.
fn is_name(text: &str, punctuation: &str) -> bool {
    (3..=248).contains(&text.len())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || punctuation.contains(c))
}
