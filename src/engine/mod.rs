//! The client's logic, written once for every surface.
//!
//! It is all `async`. A blocking caller runs the same futures with [`Io::Blocking`], under which a
//! call to the store finishes in its first poll.

mod acquire;
mod call;
mod core;
mod doctor;
mod extend;
mod handle;
mod held;
mod notifier;
mod release;
mod sweep;
mod task;
mod tick;

use std::collections::BTreeMap;
use std::sync::atomic::AtomicUsize;
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use async_lock::OnceCell;
use uuid::Uuid;

pub use self::core::{ClientHandle, WeakClientHandle};
pub use doctor::Checkup;
pub use handle::LockHandle;
pub use notifier::Listener;
pub use task::{Scope, Task};

use crate::runtime::{Host, generation};
use crate::store::api::{Key, Kind, Record, Store};
use crate::{Result, names};
use held::Held;
use notifier::Notifier;

/// An async mutex, as a semaphore of one. The crate's own mutex reads the real clock to decide who
/// goes next, so a simulation would not replay.
type Turns = async_lock::Semaphore;

use crate::store::dispatch::Dispatcher;
pub use crate::store::dispatch::Io;

/// How an attempt on a lock ended, if the store answered.
#[derive(Debug)]
pub enum Attempt<T> {
    /// The lock is ours.
    Won(T),
    /// The lock or the tick is this holder's.
    HeldBy(String),
}

/// What a client was set up with.
pub struct Settings {
    pub store: Arc<dyn Store>,
    pub env: String,
    pub holder: Option<String>,
    pub timeout: Duration,
    pub listener: Option<Listener>,
}

impl Settings {
    pub fn new(store: Arc<dyn Store>) -> Self {
        let timeout = Duration::from_secs(2);
        Self { store, env: "default".to_owned(), holder: None, timeout, listener: None }
    }
}

/// A client's state in one process. A forked child makes its own.
struct Engine {
    settings: Arc<Settings>,
    host: Arc<dyn Host>,
    generation: u32,
    holder: Arc<str>,
    servers: Vec<Server>,
    dispatcher: Dispatcher,
    notifier: Notifier,
    closed: OnceCell<()>,
    /// The locks that `close` must see to, by their first token.
    locks: Mutex<BTreeMap<Uuid, Weak<Held>>>,
    sweeps: AtomicUsize,
}

struct Server {
    label: String,
    /// Sweeps take turns, so that a server that is down is probed by one at a time.
    sweeping: Turns,
}

impl Engine {
    fn new(settings: Arc<Settings>, host: Arc<dyn Host>) -> Arc<Self> {
        let holder = settings.holder.clone().unwrap_or_else(default_holder);
        let servers = settings
            .store
            .servers()
            .into_iter()
            .map(|label| Server { label, sweeping: Turns::new(1) });
        Arc::new(Self {
            dispatcher: Dispatcher::new(&settings.store, &host),
            host,
            generation: generation(),
            holder: holder.into(),
            servers: servers.collect(),
            notifier: Notifier::new(settings.listener.clone()),
            closed: OnceCell::new(),
            locks: Mutex::default(),
            sweeps: AtomicUsize::new(0),
            settings,
        })
    }

    /// Whether this is a copy of a parent process's engine, which must not be touched.
    fn is_inherited(&self) -> bool {
        self.generation != generation()
    }

    fn key(&self, name: &str) -> Result<Arc<Key>> {
        names::check_name(name)?;
        self.settings.store.key(Kind::Lock, &self.settings.env, name).map(Arc::new)
    }

    /// What one acquisition stores, with a token of its own.
    fn new_record(&self) -> Record {
        Record {
            holder: self.holder.clone(),
            token: uuid::Builder::from_random_bytes(self.host.random().to_le_bytes()).into_uuid(),
            acquired_at: self.host.wall_clock(),
        }
    }

    /// When a call to the store that starts now must have ended.
    fn deadline(&self) -> crate::rules::Instant {
        self.host.now() + self.settings.timeout
    }

    fn spawn(&self, work: impl Future<Output = ()> + Send + 'static) {
        self.host.scheduler().spawn(work).detach();
    }
}

fn default_holder() -> String {
    let host = gethostname::gethostname();
    let host = host.to_string_lossy();
    format!("{}:{}", &host[..host.floor_char_boundary(180)], std::process::id())
}
