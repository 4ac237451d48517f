//! What a client is set up with.

use std::sync::Arc;
use std::time::Duration;

use tslock_store::api::Store;

use super::notifier::Listener;

pub struct Settings {
    pub store: Arc<dyn Store>,
    pub env: String,
    pub holder: Option<String>,
    pub timeout: Duration,
    pub listener: Option<Listener>,
}

impl Settings {
    pub fn new(store: Arc<dyn Store>) -> Self {
        let (env, timeout) = ("default".to_owned(), Duration::from_secs(2));
        Self { store, env, holder: None, timeout, listener: None }
    }

    /// The default is made anew in a forked child.
    pub fn holder(&self) -> String {
        self.holder.clone().unwrap_or_else(|| {
            let host = gethostname::gethostname();
            let host = host.to_string_lossy();
            format!("{}:{}", &host[..host.floor_char_boundary(180)], std::process::id())
        })
    }
}
