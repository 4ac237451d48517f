//! A client's settings.

use std::sync::Arc;
use std::time::Duration;
use std::{env, fmt};

use crate::duration::check_positive;
use crate::engine::{ClientHandle, Listener, Settings};
use crate::names::{check_env, check_holder};
use crate::store::api::Store;
use crate::store::open::{self as store, Opened};
use crate::{AsyncClient, Client, Error, Event, Result};

/// Sets up a [`Client`] or an [`AsyncClient`]. What is set here wins over the URL's parameters.
///
/// ```
/// let client = tslock::Client::builder()
///     .url("memory:")
///     .env("prod")
///     .on_event(|event| println!("{} {}", event.kind, event.name))
///     .connect()?;
/// # Ok::<(), tslock::Error>(())
/// ```
#[derive(Clone, Default)]
#[must_use]
pub struct Builder {
    source: Option<Source>,
    env: Option<String>,
    holder: Option<String>,
    timeout: Option<Duration>,
    listener: Option<Listener>,
}

#[derive(Clone)]
enum Source {
    Url(String),
    Store(Arc<dyn Store>),
}

impl Builder {
    /// Where locks live. Without it, `TSLOCK_URL` is read; without that too, locks go in the local
    /// folder, with a warning.
    pub fn url(self, url: impl Into<String>) -> Self {
        Self { source: Some(Source::Url(url.into())), ..self }
    }

    /// Locks through an application's pool instead of a URL; see [`Client::from_memcache`].
    #[cfg(feature = "memcache-client")]
    pub fn memcache(self, pool: memcache::Client) -> Self {
        Self {
            source: Some(Source::Store(crate::store::backends::memcached::borrow_memcache(pool))),
            ..self
        }
    }

    /// Keeps these locks apart from those of other envs in the same store. The default is
    /// `default`.
    pub fn env(self, env: impl Into<String>) -> Self {
        Self { env: Some(env.into()), ..self }
    }

    /// The name that others see as the holder. The default is `host:pid`.
    pub fn holder(self, holder: impl Into<String>) -> Self {
        Self { holder: Some(holder.into()), ..self }
    }

    /// How long one call to the store may take, connecting included. The default is 2 seconds.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout: Some(timeout), ..self }
    }

    /// Gets every [`Event`], in order, on a thread of tslock's. It may call the client, and
    /// neither its delay nor its panic touches a lock.
    pub fn on_event(self, callback: impl Fn(&Event) + Send + Sync + 'static) -> Self {
        Self { listener: Some(Arc::new(callback)), ..self }
    }

    /// Checks the settings and makes a blocking client. It does no I/O.
    pub fn connect(self) -> Result<Client> {
        self.build().map(Client)
    }

    /// Checks the settings and makes an async client. It does no I/O.
    pub fn connect_async(self) -> Result<AsyncClient> {
        self.build().map(AsyncClient)
    }

    pub(crate) fn build(self) -> Result<ClientHandle> {
        let Opened { store, env, timeout } = match self.source {
            Some(Source::Url(url)) => store::open(&url)?,
            Some(Source::Store(store)) => Opened { store, env: None, timeout: None },
            None => open_default()?,
        };
        let mut settings = Settings::new(store);
        if let Some(env) = self.env.or(env) {
            check_env(env.trim())?;
            settings.env = env.trim().to_owned();
        }
        if let Some(timeout) = self.timeout.or(timeout) {
            check_positive("timeout", timeout)?;
            settings.timeout = timeout;
        }
        self.holder.as_deref().map_or(Ok(()), check_holder)?;
        Ok(ClientHandle::new(Settings { holder: self.holder, listener: self.listener, ..settings }))
    }
}

fn open_default() -> Result<Opened> {
    match env::var("TSLOCK_URL") {
        Ok(url) => store::open(&url).map_err(|error| error.about("TSLOCK_URL")),
        Err(env::VarError::NotUnicode(_)) => Err(Error::invalid("TSLOCK_URL is not valid UTF-8")),
        Err(env::VarError::NotPresent) => store::open_local_with_warning(),
    }
}

// The URL may hold a password.
impl fmt::Debug for Builder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Builder")
            .field("env", &self.env)
            .field("holder", &self.holder)
            .field("timeout", &self.timeout)
            .finish_non_exhaustive()
    }
}
