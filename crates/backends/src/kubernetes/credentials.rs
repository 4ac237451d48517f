//! Tokens and certificates, which are fetched again as they rotate.

use std::fs;
use std::path::PathBuf;
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::Duration;

use tslock_rules::Instant;
use tslock_runtime::{PerProcess, ThreadPool, lock};
use tslock_store::api::Failure;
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
    good_until: Instant,
}

impl Sources {
    fn fetch(&self) -> Result<Arc<Credentials>, Failure> {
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
        Ok(Arc::new(Credentials { token, tls, good_until: tslock_runtime::now() + lifetime }))
    }
}

/// One fetch serves all of a client's connections.
pub struct CredentialCache {
    sources: Arc<Sources>,
    shared: PerProcess<Arc<(Mutex<State>, Condvar)>>,
}

#[derive(Default)]
struct State {
    is_fetching: bool,
    last: Option<Result<Arc<Credentials>, Failure>>,
}

impl CredentialCache {
    pub fn new(sources: Sources) -> Self {
        Self { sources: Arc::new(sources), shared: PerProcess::new() }
    }

    pub fn is_unverified(&self) -> bool {
        self.sources.is_unverified
    }

    /// Fetches new ones if the last have run out, or are those that the server `refused`.
    pub fn get(
        &self,
        refused: Option<&Arc<Credentials>>,
        deadline: Instant,
    ) -> Result<Arc<Credentials>, Failure> {
        let shared = self.shared.get(|_| Arc::default());
        let mut state = lock(&shared.0);
        if let Some(Ok(last)) = &state.last
            && tslock_runtime::now() < last.good_until
            && !refused.is_some_and(|refused| Arc::ptr_eq(refused, last))
        {
            return Ok(last.clone());
        }
        if self.sources.plugin.is_none() {
            return state.last.insert(self.sources.fetch()).clone();
        }
        // A slow plugin goes on after this call has given up, and its answer serves the next.
        if !state.is_fetching {
            let (sources, shared) = (self.sources.clone(), shared.clone());
            let fetch = move || {
                let last = Some(sources.fetch());
                *lock(&shared.0) = State { is_fetching: false, last };
                shared.1.notify_all();
            };
            ThreadPool::named("credential plugins", 32).run(fetch)?;
            *state = State { is_fetching: true, last: None };
        }
        let time_left = tslock_runtime::now().until(deadline);
        let woken = shared.1.wait_timeout_while(state, time_left, |state| state.last.is_none());
        woken.unwrap_or_else(PoisonError::into_inner).0.last.clone().unwrap_or_else(|| {
            let hint = "the kubeconfig's exec plugin took that long; add ?timeout=10s to the URL";
            Err(Failure::timed_out().hint(hint))
        })
    }
}
