//! What a URL says about every connection, whichever server it goes to.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use tslock_rules::Result;
use tslock_store::api::Kind;
use tslock_store::net::{Endpoint, Tls};
use tslock_store::url::{Address, HostPort, Login};

use super::parameters;

const DEFAULT_PORT: u16 = 6379;

#[derive(Default)]
pub struct Settings {
    pub tls: Option<Arc<Tls>>,
    pub login: Option<Login>,
    pub database: u32,
    /// The fewest replicas that must have a write before it counts. With 0, none is waited for.
    pub replicas: Option<u32>,
    pub has_answered_wait: AtomicBool,
    /// Whether the server refused `WAIT` from the start, as a proxy may.
    pub refuses_wait: AtomicBool,
    /// The URL may say so, or a server's redirect.
    pub is_cluster: AtomicBool,
    /// Whether the server has seemed to be a cluster's node, and turned out to have every key.
    pub is_proxy: AtomicBool,
    /// Each open connection has a share of it, so the shares count them.
    pub connections: Arc<()>,
    /// ioredis's `keyPrefix`, under which TSLock keeps its locks too.
    pub key_prefix: String,
}

impl Settings {
    pub fn from_address(address: &mut Address, has_tls: bool, database: &str) -> Result<Self> {
        Ok(Self {
            tls: parameters::tls(address, has_tls)?,
            login: parameters::login(address)?,
            database: parameters::database(address, database)?,
            key_prefix: address.take("keyPrefix").unwrap_or_default(),
            replicas: parameters::count(address, "replicas")?,
            ..Self::default()
        })
    }

    pub fn is_cluster(&self) -> bool {
        self.is_cluster.load(Ordering::Relaxed)
    }

    pub fn is_proxy(&self) -> bool {
        self.is_proxy.load(Ordering::Relaxed)
    }

    pub fn endpoint(&self, server: &HostPort) -> Endpoint {
        Endpoint::tcp(server, DEFAULT_PORT, self.tls.clone())
    }

    pub fn key(&self, kind: Kind, namespace: &str, name: &str) -> String {
        let start = if kind.is_lock() { "job-lock:" } else { "tslock:" };
        [&self.key_prefix, start, namespace, ":", name].concat()
    }
}
