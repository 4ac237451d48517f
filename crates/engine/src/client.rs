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
use tslock_runtime::{Host, Native, PerProcess};

use crate::admin::{self, Checkup};
use crate::link::{Link, Settings};
use crate::lock::{self, Grant, LockHandle, Locker, Purpose, Scope, Task, slots};
use crate::testing::{self, Wait, WaitRunner};
use crate::views;

const USUAL_PAUSE: Duration = Duration::from_secs(24 * 60 * 60);

/// A client. The calls are those of `Client`, and dropping their futures leaks no
/// lock.
#[derive(Clone)]
pub struct ClientHandle(Arc<Shared>);

struct Shared {
    settings: Settings,
    /// Only a client of the testing kit has one.
    wait_runner: Option<Arc<dyn WaitRunner>>,
    /// Outlives a fork, unlike the locker.
    closed: AtomicBool,
    locker: PerProcess<OnceCell<Arc<Locker>>>,
}

impl ClientHandle {
    pub fn new(settings: Settings) -> Self {
        Self::with_runner(settings, None)
    }

    /// A client on a simulated host, or on a test's clock.
    pub fn on(
        host: Arc<dyn Host>,
        settings: Settings,
        runner: Option<Arc<dyn WaitRunner>>,
    ) -> Self {
        let client = Self::with_runner(settings, runner);
        client.locker_cell().get_or_init(|| Locker::new(Link::new(&client.0.settings, host)));
        client
    }

    fn with_runner(settings: Settings, wait_runner: Option<Arc<dyn WaitRunner>>) -> Self {
        Self(Arc::new(Shared {
            settings,
            wait_runner,
            closed: false.into(),
            locker: PerProcess::new(),
        }))
    }

    pub fn env(&self) -> &str {
        &self.0.settings.env
    }

    /// The store's servers, such as `memcached at cache:11211`, with no password.
    pub fn servers(&self) -> Vec<String> {
        self.0.settings.store.servers()
    }

    pub async fn try_lock(&self, name: &str, options: &Options) -> Result<Option<LockHandle>> {
        Ok(match self.begin(name, options, Purpose::Handle).await? {
            Attempt::Won(grant) => Some(grant.into_handle()?),
            Attempt::Skipped(_) => None,
        })
    }

    pub async fn acquire(&self, name: &str, options: &Options) -> Result<LockHandle> {
        match self.begin(name, options, Purpose::Handle).await? {
            Attempt::Won(grant) => grant.into_handle(),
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
        Ok(match self.begin(name, options, Purpose::Task(outer.clone())).await? {
            Attempt::Won(grant) => Attempt::Won(Task::begin(grant, outer)),
            Attempt::Skipped(skip) => Attempt::Skipped(skip),
        })
    }

    /// Runs a task from beginning to end.
    pub async fn run_task<T, F: Future<Output = (T, Ending)>>(
        &self,
        name: &str,
        options: &Options,
        work: impl FnOnce(LockHandle) -> F,
    ) -> Result<Attempt<(T, Finished)>> {
        match self.begin_task(name, options, &Scope::current()).await? {
            Attempt::Won(task) => task.run(options, work).await.map(Attempt::Won),
            Attempt::Skipped(skip) => Ok(Attempt::Skipped(skip)),
        }
    }

    async fn begin(
        &self,
        name: &str,
        options: &Options,
        purpose: Purpose,
    ) -> Result<Attempt<Grant>> {
        let locker = self.open_locker()?;
        match self.0.wait_runner.as_deref() {
            None => lock::begin(locker, name, options, purpose).await,
            Some(runner) => Box::pin(testing::begin(runner, locker, name, options, purpose)).await,
        }
    }

    pub async fn status(&self, name: &str) -> Result<Option<Status>> {
        check_name(name)?;
        slots::status(self.link()?, name).await
    }

    pub async fn force_unlock(&self, name: &str) -> Result<Cleared> {
        check_name(name)?;
        slots::force_unlock(self.link()?, name).await
    }

    pub async fn history(&self, name: &str) -> Result<Vec<Run>> {
        views::history(self.link()?, name).await
    }

    pub async fn describe(&self, name: &str, once: Option<&str>) -> Result<Description> {
        views::describe(self.link()?, name, once).await
    }

    /// With no `length`, for a day.
    pub async fn pause(
        &self,
        name: &str,
        length: Option<Duration>,
        reason: Option<&str>,
    ) -> Result<Pause> {
        admin::pause(self.link()?, name, length.unwrap_or(USUAL_PAUSE), reason).await
    }

    pub async fn resume(&self, name: &str) -> Result<bool> {
        admin::resume(self.link()?, name).await
    }

    pub async fn stop(&self, name: &str) -> Result<bool> {
        admin::stop(self.link()?, name).await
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
        admin::owed(self.open_locker()?, name, options, within, each).await
    }

    pub async fn list(&self, prefix: &str) -> Result<Vec<Listing>> {
        views::list(self.link()?, prefix).await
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
        views::check(self.link()?, names, options).await
    }

    pub async fn forget(&self, name: &str, once: Option<&str>) -> Result<bool> {
        admin::forget(self.link()?, name, once).await
    }

    pub async fn prune(&self) -> Result<u64> {
        admin::prune(self.link()?).await
    }

    /// Tries a real lock on each server, and looks for risks in its settings. It blocks.
    pub fn doctor(&self) -> Result<Vec<Checkup>> {
        Ok(admin::doctor(self.open_locker()?))
    }

    /// Creates what the store needs, and says in a line each what it found or made. It blocks.
    pub fn init(&self) -> Result<Vec<String>> {
        admin::init(&self.open_locker()?.link)
    }

    /// The statements with which an administrator does the same. It doesn't ask the store.
    pub fn init_script(&self) -> Result<Option<String>> {
        Ok(self.open_locker()?.link.store.init_script())
    }

    pub async fn close(&self, drain: Duration) {
        self.0.closed.store(true, Ordering::SeqCst);
        let Some(locker) = self.locker_cell().get() else { return };
        locker.refuse_new_locks();
        let draining = lock::drain(locker.clone(), locker.link.host.now() + drain);
        match &self.0.wait_runner {
            None => draining.await,
            Some(runner) => runner.run(Wait::default(), Box::pin(draining)).await,
        }
        lock::close(locker).await;
    }

    /// Ends when the events and warnings so far are delivered, or at the timeout.
    pub async fn flush(&self) {
        if let Some(locker) = self.locker_cell().get() {
            locker.link.flush().await;
        }
    }

    pub fn downgrade(&self) -> Result<WeakClientHandle> {
        Ok(WeakClientHandle(Arc::downgrade(self.locker()?)))
    }

    fn locker_cell(&self) -> &OnceCell<Arc<Locker>> {
        self.0.locker.get(|_| OnceCell::new())
    }

    pub fn locker(&self) -> Result<&Arc<Locker>> {
        let locker = self.locker_cell().get_or_try_init(|| match Native::get() {
            Ok(host) => Ok(Locker::new(Link::new(&self.0.settings, host))),
            Err(error) => Err(Error::store(format!("tslock could not start its thread: {error}"))),
        })?;
        locker.link.catch_up();
        Ok(locker)
    }

    fn link(&self) -> Result<&Link> {
        Ok(&self.locker()?.link)
    }

    /// The locker, told if the client was closed before it was made.
    fn open_locker(&self) -> Result<&Arc<Locker>> {
        let locker = self.locker()?;
        if self.0.closed.load(Ordering::SeqCst) {
            locker.refuse_new_locks();
        }
        Ok(locker)
    }
}

/// Reaches a client's locks even after the client was dropped, but keeps nothing alive.
pub struct WeakClientHandle(Weak<Locker>);

impl WeakClientHandle {
    /// Whether the client and all of its locks are gone.
    pub fn is_gone(&self) -> bool {
        self.0.strong_count() == 0
    }

    /// For a runtime that is being torn down: closes the client and stops every renewal, tasks'
    /// too. As at process exit, nothing is unlocked.
    pub fn abandon(&self) {
        if let Some(locker) = self.0.upgrade().filter(|locker| !locker.link.is_inherited()) {
            lock::abandon(&locker);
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
