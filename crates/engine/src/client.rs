//! What every surface's client object wraps.

use std::fmt;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};
use std::time::Duration;

use once_cell::sync::OnceCell;
use tslock_rules::description::{Description, Pause};
use tslock_rules::error::{Error, Result};
use tslock_rules::history::{CheckOptions, Health, Listing, Run};
use tslock_rules::ledger::Ending;
use tslock_rules::names::check_name;
use tslock_rules::options::Options;
use tslock_rules::outcome::{Attempt, Cleared, Finished, Status};
use tslock_runtime::{Native, PerProcess};

use super::doctor::Checkup;
use super::handle::LockHandle;
use super::state::{Engine, Settings};
use super::task::{Scope, Task};

const USUAL_PAUSE: Duration = Duration::from_secs(24 * 60 * 60);

/// A client. The calls are those of `Client`, and dropping their futures leaks no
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
    pub fn new(settings: Settings) -> Self {
        let (settings, closed) = (Arc::new(settings), AtomicBool::new(false));
        Self(Arc::new(Shared { settings, closed, engine: PerProcess::new() }))
    }

    /// A client on a simulated host, or on a test's clock.
    pub fn on(host: Arc<dyn tslock_runtime::Host>, settings: Settings) -> Self {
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

    pub async fn try_lock(&self, name: &str, options: &Options) -> Result<Option<LockHandle>> {
        Ok(match self.open_engine()?.acquire_handle(name, options).await? {
            Attempt::Won(lock) => Some(lock),
            Attempt::Skipped(_) => None,
        })
    }

    pub async fn acquire(&self, name: &str, options: &Options) -> Result<LockHandle> {
        match self.open_engine()?.acquire_handle(name, options).await? {
            Attempt::Won(lock) => Ok(lock),
            Attempt::Skipped(skip) => Err(skip.to_error(name)),
        }
    }

    /// For a binding that calls the task itself, from code that runs in the scope `outer`.
    pub async fn begin_task(
        &self,
        name: &str,
        options: &Options,
        outer: &Scope,
    ) -> Result<Attempt<Task>> {
        self.open_engine()?.begin_task(name, options, outer).await
    }

    /// Runs a task from beginning to end.
    pub async fn run_task<T, F: Future<Output = (T, Ending)>>(
        &self,
        name: &str,
        options: &Options,
        work: impl FnOnce(LockHandle) -> F,
    ) -> Result<Attempt<(T, Finished)>> {
        self.open_engine()?.run_task(name, options, work).await
    }

    pub async fn status(&self, name: &str) -> Result<Option<Status>> {
        check_name(name)?;
        self.engine()?.status(name).await
    }

    pub async fn force_unlock(&self, name: &str) -> Result<Cleared> {
        check_name(name)?;
        self.engine()?.force_unlock(name).await
    }

    pub async fn history(&self, name: &str) -> Result<Vec<Run>> {
        self.engine()?.history(name).await
    }

    pub async fn describe(&self, name: &str, once: Option<&str>) -> Result<Description> {
        self.engine()?.describe(name, once).await
    }

    /// With no `length`, for a day.
    pub async fn pause(
        &self,
        name: &str,
        length: Option<Duration>,
        reason: Option<&str>,
    ) -> Result<Pause> {
        self.engine()?.pause(name, length.unwrap_or(USUAL_PAUSE), reason).await
    }

    pub async fn resume(&self, name: &str) -> Result<bool> {
        self.engine()?.resume(name).await
    }

    pub async fn stop(&self, name: &str) -> Result<bool> {
        self.engine()?.stop(name).await
    }

    /// What `catch_up` must do: the options of one call for each due time that is owed. The caller
    /// makes those calls in order, and stops after the first whose outcome `is_failure`.
    pub async fn owed(
        &self,
        name: &str,
        options: &Options,
        within: Duration,
        each: bool,
    ) -> Result<Vec<Options>> {
        self.open_engine()?.owed(name, options, within, each).await
    }

    pub async fn list(&self, prefix: &str) -> Result<Vec<Listing>> {
        self.engine()?.list(prefix).await
    }

    /// False where the server can't list its keys, so that `list` has only jobs with a history.
    pub fn lists_plain_locks(&self) -> bool {
        self.0.settings.store.capabilities().lists
    }

    pub async fn check(
        &self,
        names: Option<&[String]>,
        options: &CheckOptions,
    ) -> Result<Vec<Health>> {
        self.engine()?.check(names, options).await
    }

    pub async fn forget(&self, name: &str, once: Option<&str>) -> Result<bool> {
        self.engine()?.forget(name, once).await
    }

    pub async fn prune(&self) -> Result<u64> {
        self.engine()?.prune().await
    }

    /// Tries a real lock on each server, and looks for risks in its settings. It blocks.
    pub fn doctor(&self) -> Result<Vec<Checkup>> {
        Ok(self.open_engine()?.doctor())
    }

    /// Creates what the store needs, and says in a line each what it found or made. It blocks.
    pub fn init(&self) -> Result<Vec<String>> {
        self.open_engine()?.init()
    }

    /// The statements with which an administrator does the same. It doesn't ask the store.
    pub fn init_script(&self) -> Result<Option<String>> {
        Ok(self.open_engine()?.settings.store.init_script())
    }

    pub async fn close(&self, drain: Duration) {
        self.0.closed.store(true, Ordering::SeqCst);
        if let Some(engine) = self.engine_cell().get() {
            engine.close(drain).await;
        }
    }

    /// Ends when the events and warnings so far are delivered, or at the timeout.
    pub async fn flush(&self) {
        if let Some(engine) = self.engine_cell().get() {
            engine.flush().await;
        }
    }

    pub fn downgrade(&self) -> Result<WeakClientHandle> {
        Ok(WeakClientHandle(Arc::downgrade(self.engine()?)))
    }

    fn engine_cell(&self) -> &OnceCell<Arc<Engine>> {
        self.0.engine.get(|_| OnceCell::new())
    }

    pub fn engine(&self) -> Result<&Arc<Engine>> {
        let engine = self.engine_cell().get_or_try_init(|| match Native::get() {
            Ok(host) => Ok(Engine::new(self.0.settings.clone(), host)),
            Err(error) => Err(Error::store(format!("tslock could not start its thread: {error}"))),
        })?;
        engine.catch_up();
        Ok(engine)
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
            engine.abandon();
        }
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
