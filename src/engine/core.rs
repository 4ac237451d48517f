//! What every surface's client object wraps.

use std::fmt;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};
use std::time::Duration;

use futures_util::future::join_all;
use once_cell::sync::OnceCell;

use super::acquire::Purpose;
use super::held::Held;
use super::{Attempt, Checkup, Engine, Io, LockHandle, Scope, Settings, Task};
use crate::runtime::{Native, PerProcess, lock};
use crate::store::api::{Op, Reply};
use crate::{Error, Options, Result, Status};

/// How long `close` lingers for sweeps, in case the process is about to exit.
const LAST_SWEEP: Duration = Duration::from_millis(200);

/// A client. The calls are those of [`Client`](crate::Client), and dropping their futures leaks no
/// lock.
#[derive(Clone)]
pub struct ClientHandle(Arc<Shared>);

struct Shared {
    settings: Arc<Settings>,
    /// Outlives a fork, unlike the engine.
    closed: AtomicBool,
    engine: PerProcess<OnceCell<Arc<Engine>>>,
}

impl ClientHandle {
    pub(crate) fn new(settings: Settings) -> Self {
        let (settings, closed) = (Arc::new(settings), AtomicBool::new(false));
        Self(Arc::new(Shared { settings, closed, engine: PerProcess::new() }))
    }

    /// A client on a simulated host.
    #[cfg(test)]
    pub(crate) fn on(host: Arc<dyn crate::runtime::Host>, settings: Settings) -> Self {
        let core = Self::new(settings);
        core.engine_cell().get_or_init(|| Engine::new(core.0.settings.clone(), host));
        core
    }

    pub fn env(&self) -> &str {
        &self.0.settings.env
    }

    /// The store's servers, such as `memcached at cache:11211`, with no password.
    pub fn servers(&self) -> Vec<String> {
        self.0.settings.store.servers()
    }

    pub async fn try_lock(
        &self,
        io: Io,
        name: &str,
        options: &Options,
    ) -> Result<Option<LockHandle>> {
        Ok(match self.open_engine()?.acquire(io, name, options, Purpose::Handle).await? {
            Attempt::Won(lock) => Some(lock),
            Attempt::HeldBy(_) => None,
        })
    }

    pub async fn acquire(&self, io: Io, name: &str, options: &Options) -> Result<LockHandle> {
        match self.open_engine()?.acquire(io, name, options, Purpose::Handle).await? {
            Attempt::Won(lock) => Ok(lock),
            Attempt::HeldBy(holder) => Err(Error::unavailable(name, holder)),
        }
    }

    /// The first half of `execute_with_lock`, for code that runs in the scope `outer`.
    pub async fn begin_task(
        &self,
        io: Io,
        name: &str,
        options: &Options,
        outer: &Scope,
    ) -> Result<Attempt<Task>> {
        self.open_engine()?.begin_task(io, name, options, outer).await
    }

    pub async fn status(&self, io: Io, name: &str) -> Result<Option<Status>> {
        let engine = self.engine()?;
        let key = engine.key(name)?;
        let entry =
            engine.inspect(io, &key).await.map_err(|failure| engine.report(&key, failure))?;
        Ok(entry.map(|entry| Status {
            name: name.to_owned(),
            holder: entry.holder,
            acquired_at: entry.acquired_at,
            expires_at: entry.expires_at,
        }))
    }

    pub async fn force_unlock(&self, io: Io, name: &str) -> Result<bool> {
        let engine = self.engine()?;
        let clear = async |key| {
            let answer = engine.ask(io, &key, Op::Clear).await;
            answer.map_err(|failure| engine.report(&key, failure))
        };
        let was_held = matches!(clear(engine.key(name)?).await?, Reply::Done(_));
        clear(engine.tick_key(name)?).await?;
        Ok(was_held)
    }

    /// Tries a real lock on each server, and looks for risks in its settings. It blocks.
    pub fn doctor(&self) -> Result<Vec<Checkup>> {
        Ok(self.open_engine()?.doctor())
    }

    pub async fn close(&self) {
        self.0.closed.store(true, Ordering::SeqCst);
        let Some(engine) = self.engine_cell().get() else { return };
        let locks: Vec<_> = engine.begin_closing().into_iter().filter(Held::close).collect();
        join_all(locks.iter().map(|held| held.leave(Io::Background))).await;

        let linger = engine.host.now() + LAST_SWEEP;
        while engine.sweeps.load(Ordering::Relaxed) > 0 && engine.host.now() < linger {
            engine.host.sleep(LAST_SWEEP / 20).await;
        }
        self.flush().await;
        engine.dispatcher.close_idle_connections();
    }

    /// Ends when the events and warnings so far are delivered, or at the timeout.
    pub async fn flush(&self) {
        if let Some(engine) = self.engine_cell().get() {
            engine.host.timeout_at(engine.deadline(), engine.notifier.flush()).await;
        }
    }

    pub fn downgrade(&self) -> Result<WeakClientHandle> {
        Ok(WeakClientHandle(Arc::downgrade(self.engine()?)))
    }

    fn engine_cell(&self) -> &OnceCell<Arc<Engine>> {
        self.0.engine.get(|_| OnceCell::new())
    }

    fn engine(&self) -> Result<&Arc<Engine>> {
        self.engine_cell().get_or_try_init(|| match Native::get() {
            Ok(host) => Ok(Engine::new(self.0.settings.clone(), host)),
            Err(error) => Err(Error::store(format!("tslock could not start its thread: {error}"))),
        })
    }

    /// The engine, told if the client was closed before it was made.
    fn open_engine(&self) -> Result<&Arc<Engine>> {
        let engine = self.engine()?;
        if self.0.closed.load(Ordering::SeqCst) {
            let _ = engine.closed.set_blocking(());
        }
        Ok(engine)
    }
}

/// Reaches a client's locks even after the client was dropped, but keeps nothing alive.
pub struct WeakClientHandle(Weak<Engine>);

impl WeakClientHandle {
    /// Whether the client and all of its locks are gone.
    pub fn is_gone(&self) -> bool {
        self.0.strong_count() == 0
    }

    /// For a runtime that is being torn down: closes the client and stops every renewal, tasks'
    /// too. As at process exit, nothing is unlocked.
    pub fn abandon(&self) {
        if let Some(engine) = self.0.upgrade().filter(|engine| !engine.is_inherited()) {
            engine.begin_closing().iter().for_each(Held::abandon);
        }
    }
}

impl Engine {
    /// Refuses new locks, and gives those that are still to be seen to.
    fn begin_closing(&self) -> Vec<Arc<Held>> {
        let _ = self.closed.set_blocking(());
        lock(&self.locks).values().filter_map(Weak::upgrade).collect()
    }
}

impl fmt::Debug for ClientHandle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ClientHandle")
            .field("servers", &self.servers())
            .field("env", &self.env())
            .finish()
    }
}
