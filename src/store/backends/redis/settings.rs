//! What a URL says about every connection, whichever server it goes to.

use std::sync::Arc;

use super::parameters;
use crate::Result;
use crate::store::api::Kind;
use crate::store::net::Tls;
use crate::store::url::{Address, Login};

/// Each open connection has a share of it, so the shares count them.
pub struct Settings {
    pub tls: Option<Arc<Tls>>,
    pub login: Option<Login>,
    pub database: u32,
    /// ioredis's `keyPrefix`, under which TSLock keeps its locks too.
    key_prefix: String,
}

impl Settings {
    pub fn from_address(address: &mut Address, has_tls: bool, database: &str) -> Result<Self> {
        Ok(Self {
            tls: parameters::tls(address, has_tls)?,
            login: parameters::login(address)?,
            database: parameters::database(address, database)?,
            key_prefix: address.take("keyPrefix").unwrap_or_default(),
        })
    }

    pub fn key(&self, kind: Kind, namespace: &str, name: &str) -> String {
        let start = if kind.is_lock() { "job-lock:" } else { "tslock:" };
        [&self.key_prefix, start, namespace, ":", name].concat()
    }
}
