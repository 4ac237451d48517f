//! Kubernetes, where each lock and each record is a `Lease` object.

mod api;
mod credentials;
mod errors;
mod kubeconfig;
mod lease;
mod operations;
mod plugin;
mod settings;
mod verb;

use std::sync::Arc;

use api::Api;
use operations::Leases;
use settings::Settings;
use tslock_rules::Instant;
use tslock_rules::Result;
use tslock_store::api::{Capabilities, Connection, Failure, Key, Kind, Risk, Store};
use tslock_store::sequential::sequential;
use tslock_store::url::Address;
use tslock_store::versioned::versioned;

/// The first that notes the time of every write.
const OLDEST_MINOR_VERSION: u32 = 25;

/// The configuration is read here, once, so that a change of context can't move a held lock.
pub fn open(address: &mut Address) -> Result<Arc<dyn Store>> {
    Ok(Arc::new(Kubernetes(Arc::new(Settings::from_address(address)?))))
}

struct Kubernetes(Arc<Settings>);

impl Store for Kubernetes {
    fn servers(&self) -> Vec<String> {
        vec![format!("Kubernetes at {} (namespace {})", self.0.server.address, self.0.namespace)]
    }

    fn capabilities(&self) -> Capabilities {
        Capabilities {
            has_slow_writes: true,
            lists: true,
            needs_pruning: true,
            ..Capabilities::default()
        }
    }

    fn key(&self, kind: Kind, namespace: &str, name: &str) -> Result<Key> {
        Ok(lease::key(kind, namespace, name))
    }

    fn connect(&self, _server: usize, deadline: Instant) -> Result<Box<dyn Connection>, Failure> {
        Ok(sequential(versioned(Leases { api: Api::open(&self.0, deadline)? })))
    }

    fn risks(&self, _server: usize, deadline: Instant) -> Result<Vec<Risk>, Failure> {
        let problem = "its TLS certificate is not verified, so an impostor could grant any lock";
        let remedy = "in the kubeconfig, replace insecure-skip-tls-verify with its authority";
        let risk = Risk::new("unverified", problem, remedy);
        let mut risks = Vec::from_iter(self.0.credentials.source.is_unverified.then_some(risk));
        match Api::open(&self.0, deadline).and_then(|mut api| api.minor_version()) {
            Ok(OLDEST_MINOR_VERSION..) => {}
            Ok(minor) => {
                let problem = format!("it is version 1.{minor}, where no lock can be renewed");
                risks.push(Risk::new("old_version", problem, "upgrade it to 1.25 or later"));
            }
            Err(failure) => risks.push(Risk::unchecked("its version", &failure)),
        }
        Ok(risks)
    }

    fn details(&self, _server: usize, _deadline: Instant) -> Vec<String> {
        vec![format!("logs in with {}", self.0.origin)]
    }
}
