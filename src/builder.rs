//! A client's settings.

use std::sync::Arc;
use std::time::Duration;
use std::{env, fmt};

use tslock_backends::open::{self as store, Opened};
use tslock_engine::{ClientHandle, Listener, Settings};
use tslock_rules::duration::check_positive;
use tslock_rules::error::{Argument, Error, Result};
use tslock_rules::event::Event;
use tslock_rules::names::{check_env, check_holder};
use tslock_runtime::UserCode;

/// Sets up a [`Client`](crate::Client) or an [`AsyncClient`](crate::AsyncClient). What is set here wins over the URL's parameters.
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
    allows_no_url: bool,
}

#[derive(Clone)]
enum Source {
    Url(String),
    #[cfg(feature = "memcache-client")]
    Store(Arc<dyn tslock_store::api::Store>),
}

impl Builder {
    /// Where locks live. Without it, `TSLOCK_URL` is read.
    pub fn url(self, url: impl Into<String>) -> Self {
        Self { source: Some(Source::Url(url.into())), ..self }
    }

    /// Locks through an application's pool instead of a URL; see [`Client::from_memcache`](crate::Client::from_memcache).
    #[cfg(feature = "memcache-client")]
    pub fn memcache(self, pool: memcache::Client) -> Self {
        Self {
            source: Some(Source::Store(tslock_backends::memcached::borrow_memcache(pool))),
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
        Self { listener: Some(Arc::new(UserCode::new(Box::new(callback)))), ..self }
    }

    /// Whether a missing URL is invalid input, as it is by default. With `false`, locks then go in a
    /// local folder, with a warning, and exclude no other machine.
    pub fn require_url(self, is_required: bool) -> Self {
        Self { allows_no_url: !is_required, ..self }
    }

    pub(crate) fn build(self) -> Result<ClientHandle> {
        let (Opened { store, env, timeout }, connect) = match self.source {
            Some(Source::Url(url)) => open(&url)?,
            #[cfg(feature = "memcache-client")]
            Some(Source::Store(store)) => on_real_clock(Opened { store, env: None, timeout: None }),
            None => open_default(!self.allows_no_url)?,
        };
        let mut settings = Settings::new(store);
        let blame = |is_ours: bool, error: Error| {
            if is_ours { error } else { error.about("invalid store URL") }
        };
        if let Some(env) = self.env.as_ref().or(env.as_ref()) {
            check_env(env.trim()).map_err(|error| blame(self.env.is_some(), error))?;
            settings.env = env.trim().to_owned();
        }
        if let Some(timeout) = self.timeout.or(timeout) {
            check_positive("timeout", timeout)
                .map_err(|error| blame(self.timeout.is_some(), error))?;
            settings.timeout = timeout;
        }
        self.holder.as_deref().map_or(Ok(()), check_holder)?;
        connect(Settings { holder: self.holder, listener: self.listener, ..settings })
    }
}

/// Makes the client, on the clock that goes with its store.
type Connect = Box<dyn FnOnce(Settings) -> Result<ClientHandle>>;

fn on_real_clock(opened: Opened) -> (Opened, Connect) {
    (opened, Box::new(|settings| Ok(ClientHandle::new(settings))))
}

fn open(url: &str) -> Result<(Opened, Connect)> {
    #[cfg(feature = "testing")]
    if let Some((test_store, query)) = crate::test_store::TestStore::find(url)? {
        let opened = store::open(&format!("memory:{query}"))?;
        return Ok((opened, Box::new(move |settings| test_store.connect(settings))));
    }
    store::open(url).map(on_real_clock)
}

fn open_default(is_required: bool) -> Result<(Opened, Connect)> {
    match env::var("TSLOCK_URL") {
        Ok(url) => open(&url).map_err(|error| error.about("TSLOCK_URL")),
        Err(env::VarError::NotUnicode(_)) => Err(Error::invalid("TSLOCK_URL is not valid UTF-8")),
        Err(env::VarError::NotPresent) if is_required => Err(Error::invalid(format!(
            "no store is set: give {} or set TSLOCK_URL, to a shared store, or to file: for one machine",
            Argument("url"),
        ))),
        Err(env::VarError::NotPresent) => store::open_local_with_warning().map(on_real_clock),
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
