//! A client's state in one process. The other files here add its behaviour.

use std::any::Any;
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use async_lock::OnceCell;
use futures_util::future::BoxFuture;
use tslock_rules::Instant;
use tslock_rules::error::{Error, Result};
use tslock_rules::time::unix_millis;
use tslock_runtime::{Host, generation};
use tslock_store::api::{Key, Kind, Record, Store};
use tslock_store::dispatch::Dispatcher;
use uuid::Uuid;

use super::notifier::{Listener, Notifier};
use super::polls::Polls;
use super::wakeups::Wakeups;

/// A semaphore of one. The crate's own mutex reads the real clock to decide who goes next, so a
/// simulation would not replay.
pub type AsyncMutex = async_lock::Semaphore;

/// What a client was set up with.
pub struct Settings {
    pub store: Arc<dyn Store>,
    pub env: String,
    pub holder: Option<String>,
    pub timeout: Duration,
    pub listener: Option<Listener>,
    pub wait_runner: Option<Arc<dyn WaitRunner>>,
}

impl Settings {
    pub fn new(store: Arc<dyn Store>) -> Self {
        let timeout = Duration::from_secs(2);
        let env = "default".to_owned();
        Self { store, env, holder: None, timeout, listener: None, wait_runner: None }
    }
}

/// Runs the calls that may wait, for a client whose clock is a test's.
pub trait WaitRunner: Send + Sync {
    /// Ends when `work` has. Dropping the future cancels it.
    fn run(&self, wait: Wait, work: BoxFuture<'static, ()>) -> BoxFuture<'_, ()>;
}

/// What a call is waiting for.
#[derive(Default)]
pub struct Wait {
    /// `None` stands for every lock.
    pub lock: Option<String>,
    pub is_endless: bool,
    /// Whether it would wait for ever for a store that is down.
    pub outlasts_outage: bool,
    /// Whether the caller runs inside a task that has a lock of this name.
    pub is_inside_holder: bool,
}

/// A lock that is held or being released, as closing the client sees it.
pub trait OpenLock: Any + Send + Sync {
    /// Tells the holder that it has lost the lock. False for a running task's, which stays.
    fn close(self: Arc<Self>) -> bool;
    /// Releases it, or with no `try_now` leaves that to a sweep. False if the store failed.
    fn give_back(self: Arc<Self>, try_now: bool) -> BoxFuture<'static, bool>;
    /// Stops renewal and leaves the lock to run out.
    fn abandon(self: Arc<Self>);
}

/// A forked child makes its own.
pub struct Engine {
    pub settings: Arc<Settings>,
    pub host: Arc<dyn Host>,
    pub holder: Arc<str>,
    pub dispatcher: Dispatcher,
    pub notifier: Notifier,
    pub closed: OnceCell<()>,
    /// By their first token.
    pub locks: Mutex<BTreeMap<Uuid, Weak<dyn OpenLock>>>,
    pub polls: Polls,
    pub wakeups: Arc<Wakeups>,
    pub sweeps: AtomicUsize,
    /// For each server. While one is down, sweeps take turns to probe it.
    pub probing: Vec<AsyncMutex>,
    /// How many pieces of background work `close` should wait for.
    pub cleanups: Arc<AtomicUsize>,
    generation: u32,
}

impl Engine {
    pub fn new(settings: Arc<Settings>, host: Arc<dyn Host>) -> Arc<Self> {
        Arc::new(Self {
            holder: settings.holder.clone().unwrap_or_else(default_holder).into(),
            dispatcher: Dispatcher::new(&settings.store, &host),
            notifier: Notifier::new(settings.listener.clone()),
            closed: OnceCell::new(),
            locks: Mutex::default(),
            polls: Polls::default(),
            wakeups: Wakeups::new(host.random()),
            sweeps: AtomicUsize::new(0),
            probing: settings.store.servers().iter().map(|_| AsyncMutex::new(1)).collect(),
            cleanups: Arc::default(),
            generation: generation(),
            settings,
            host,
        })
    }

    /// Whether this is a copy of a parent process's engine, which must not be touched.
    pub fn is_inherited(&self) -> bool {
        self.generation != generation()
    }

    pub fn check_open(&self) -> Result<()> {
        if self.closed.is_initialized() { Err(Error::closed()) } else { Ok(()) }
    }

    pub fn key(&self, kind: Kind, name: &str) -> Result<Arc<Key>> {
        self.settings.store.key(kind, &kind.namespace(&self.settings.env), name).map(Arc::new)
    }

    /// When a call to the store that starts now must have ended.
    pub fn deadline(&self) -> Instant {
        self.host.now() + self.settings.timeout
    }

    pub fn now_ms(&self) -> u64 {
        unix_millis(self.host.wall_clock())
    }

    /// Of version 8, which tells our tokens from a UUID that ends another library's holder.
    pub fn new_id(&self) -> Uuid {
        uuid::Builder::from_custom_bytes(self.host.random().to_le_bytes()).into_uuid()
    }

    /// What one acquisition stores, with a token of its own.
    pub fn new_record(&self) -> Record {
        let acquired_at = self.host.wall_clock();
        Record { holder: self.holder.clone(), token: self.new_id(), acquired_at }
    }

    /// On a test's clock, the background runs only when a call comes by.
    pub fn catch_up(&self) {
        self.host.catch_up(Instant::default());
    }

    pub fn spawn(&self, work: impl Future<Output = ()> + Send + 'static) {
        self.host.scheduler().spawn(work).detach();
    }

    /// The same for work that `close` should wait for, in case the process is about to exit.
    pub fn spawn_cleanup(&self, work: impl Future<Output = ()> + Send + 'static) {
        let cleanups = self.cleanups.clone();
        cleanups.fetch_add(1, Ordering::Relaxed);
        self.spawn(async move {
            work.await;
            cleanups.fetch_sub(1, Ordering::Relaxed);
        });
    }
}

fn default_holder() -> String {
    let host = gethostname::gethostname();
    let host = host.to_string_lossy();
    format!("{}:{}", &host[..host.floor_char_boundary(180)], std::process::id())
}
