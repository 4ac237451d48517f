//! Tokens and certificates, which are fetched again as they rotate.

use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use tslock_store::api::Failure;
use tslock_store::credentials::{Fetched, Source};
use tslock_store::net::{Tls, Verify};

use super::plugin::Plugin;

/// The kubelet replaces a token at least two minutes before it expires.
const REREAD_AFTER: Duration = Duration::from_secs(60);

pub enum Secret {
    File(PathBuf),
    Inline(Vec<u8>),
}

impl Secret {
    pub fn read(&self) -> Result<Vec<u8>, Failure> {
        match self {
            Self::Inline(bytes) => Ok(bytes.clone()),
            Self::File(path) => fs::read(path)
                .map_err(|error| Failure::new(format!("can't be logged in to: {path:?}: {error}"))),
        }
    }
}

#[derive(Default)]
pub struct Sources {
    pub authority: Option<Secret>,
    pub is_unverified: bool,
    pub token: Option<Secret>,
    /// A client certificate and its key.
    pub identity: Option<(Secret, Secret)>,
    pub plugin: Option<Plugin>,
}

pub struct Credentials {
    pub token: Option<String>,
    pub tls: Tls,
}

impl Source for Sources {
    type Credentials = Credentials;

    fn fetch(&self) -> Result<Fetched<Credentials>, Failure> {
        let read = |secret: &Option<Secret>| secret.as_ref().map(Secret::read).transpose();
        let mut token = read(&self.token)?.map(|it| String::from_utf8_lossy(&it).trim().to_owned());
        let mut identity = match &self.identity {
            Some((certificate, key)) => Some((certificate.read()?, key.read()?)),
            None => None,
        };
        let mut lifetime = REREAD_AFTER;
        if let (Some(plugin), None, None) = (&self.plugin, &token, &identity) {
            let issued = plugin.run()?;
            (lifetime, identity, token) = (issued.lifetime(), issued.identity(), issued.token);
        }
        let verify = if self.is_unverified { Verify::Nothing } else { Verify::Everything };
        let tls = Tls::from_pem(read(&self.authority)?, verify, identity);
        Ok(Fetched { credentials: Credentials { token, tls }, renew_after: lifetime, lifetime })
    }

    fn slowness_hint(&self) -> Option<&'static str> {
        let hint = "the kubeconfig's exec plugin took that long; add ?timeout=10s to the URL";
        self.plugin.is_some().then_some(hint)
    }
}
