//! The async client and its guard.

use std::time::Duration;

use futures_util::FutureExt;
use tslock_engine::{ClientHandle, LockHandle};
use tslock_rules::error::Result;
use tslock_rules::ledger::Ending;
use tslock_rules::options::Options;
use tslock_rules::outcome::Outcome;
use tslock_rules::task_output::TaskOutput;
use tslock_rules::time::DueTime;

use crate::blocking::Client;
use crate::builder::Builder;
use crate::catch_up::Backlog;

/// A [`Client`] whose calls are awaited, on any executor. The I/O happens on tslock's own threads,
/// and a waiting call holds none. Dropping a call's future leaks no lock.
#[derive(Clone, Debug)]
pub struct AsyncClient(pub(crate) ClientHandle);

impl Builder {
    /// Checks the settings and makes an async client. It does no I/O.
    pub fn connect_async(self) -> Result<AsyncClient> {
        self.build().map(AsyncClient)
    }
}

impl Client {
    /// The same client, with async calls.
    pub fn to_async(&self) -> AsyncClient {
        AsyncClient(self.0.clone())
    }
}

impl AsyncClient {
    /// Checks `url` and makes a client. It does no I/O, so there is nothing to await.
    pub fn connect(url: &str) -> Result<Self> {
        Self::builder().url(url).connect_async()
    }

    /// Starts a client with more settings; finish with [`Builder::connect_async`].
    pub fn builder() -> Builder {
        Builder::default()
    }

    /// See [`Client::from_memcache`].
    #[cfg(feature = "memcache-client")]
    pub fn from_memcache(pool: memcache::Client) -> Self {
        Client::from_memcache(pool).to_async()
    }

    /// The same client, with blocking calls.
    pub fn to_blocking(&self) -> Client {
        Client(self.0.clone())
    }

    /// See [`Client::try_lock`].
    pub async fn try_lock(&self, name: &str, options: &Options) -> Result<Option<AsyncLock>> {
        Ok(self.0.try_lock(name, options).await?.map(AsyncLock::guard))
    }

    /// See [`Client::acquire`].
    pub async fn acquire(&self, name: &str, options: &Options) -> Result<AsyncLock> {
        self.0.acquire(name, options).await.map(AsyncLock::guard)
    }

    /// See [`Client::execute_with_lock`]. Dropping the task's `AsyncLock` does not unlock; the
    /// task's end does. A call is nested when the outer task's future polls it.
    ///
    /// If the lock is lost, the task's future is dropped and the call fails with
    /// [`Lost`](crate::ErrorKind::Lost). [`Options::on_lost`] can let it run on.
    ///
    /// ```
    /// # tokio::runtime::Runtime::new().unwrap().block_on(async {
    /// let client = tslock::AsyncClient::connect("memory:")?;
    /// let outcome = client
    ///     .execute_with_lock("report", &tslock::Options::new(), async |lock| lock.is_held())
    ///     .await?;
    /// assert_eq!(outcome.value, Some(true));
    /// # Ok::<(), tslock::Error>(()) }).unwrap();
    /// ```
    pub async fn execute_with_lock<F: Future<Output: TaskOutput>>(
        &self,
        name: &str,
        options: &Options,
        task: impl FnOnce(AsyncLock) -> F,
    ) -> Result<Outcome<F::Output>> {
        if !<F::Output>::CAN_FAIL {
            options.check_cannot_fail()?;
        }
        let work = |handle| async { Ending::of(task(AsyncLock::lent(handle)).await) };
        self.0.run_task(name, options, work).await.map(Outcome::of)
    }

    /// See [`Client::run`]. Dropping this future while the task runs is a failure too.
    pub async fn run<T, E, F: Future<Output = Result<T, E>>>(
        &self,
        name: &str,
        options: &Options,
        task: impl FnOnce(AsyncLock) -> F,
    ) -> Result<Outcome<Result<T, E>>> {
        self.execute_with_lock(name, options, task).await
    }

    /// See [`Client::catch_up`].
    pub async fn catch_up<T, E, F: Future<Output = Result<T, E>>>(
        &self,
        name: &str,
        options: &Options,
        within: Duration,
        each: bool,
        mut task: impl FnMut(AsyncLock) -> F,
    ) -> Result<Vec<Outcome<Result<T, E>>>> {
        let (client, mut outcomes) = (&self.0, Vec::new());
        let backlog = Backlog::read(client, name, options, within, each).await?;
        let work = |handle| task(AsyncLock::lent(handle)).map(Ending::of);
        backlog.run(client, name, work, |ran| outcomes.push(Outcome::of(ran))).await?;
        Ok(outcomes)
    }

    /// See [`Client::drain`].
    pub async fn drain(&self, patience: Duration) {
        self.0.close(patience).await;
    }

    /// See [`Client::close`]. It also waits for the releases of dropped locks.
    pub async fn close(&self) {
        self.drain(Duration::ZERO).await;
    }
}

/// A held lock. Dropping it unlocks in the background, so before the process exits, await
/// [`unlock`](Self::unlock) or [`AsyncClient::close`].
#[derive(Debug)]
#[must_use = "dropping a lock unlocks it"]
pub struct AsyncLock {
    pub(crate) handle: LockHandle,
    unlock_on_drop: bool,
}

impl AsyncLock {
    fn guard(handle: LockHandle) -> Self {
        Self { handle, unlock_on_drop: true }
    }

    fn lent(handle: LockHandle) -> Self {
        Self { handle, unlock_on_drop: false }
    }

    /// The lock's name.
    pub fn name(&self) -> &str {
        self.handle.name()
    }

    /// See [`Lock::occurrence`](crate::Lock::occurrence).
    pub fn occurrence(&self) -> Option<&str> {
        self.handle.occurrence()
    }

    /// See [`Lock::due`](crate::Lock::due).
    pub fn due(&self) -> Option<&DueTime> {
        self.handle.due()
    }

    /// See [`Lock::attempt`](crate::Lock::attempt).
    pub fn attempt(&self) -> Option<u32> {
        self.handle.attempt()
    }

    /// See [`Lock::fence`](crate::Lock::fence).
    pub fn fence(&self) -> Option<u64> {
        self.handle.fence()
    }

    /// See [`Lock::slot`](crate::Lock::slot).
    pub fn slot(&self) -> u32 {
        self.handle.slot()
    }

    /// See [`Lock::is_held`](crate::Lock::is_held).
    pub fn is_held(&self) -> bool {
        self.handle.is_held()
    }

    /// See [`Lock::is_lost`](crate::Lock::is_lost).
    pub fn is_lost(&self) -> bool {
        self.handle.is_lost()
    }

    /// See [`Lock::on_lost`](crate::Lock::on_lost).
    pub fn on_lost(&self, callback: impl FnOnce() + Send + 'static) {
        self.handle.on_lost(callback);
    }

    /// Ends when the lock is first lost, and never otherwise. Race the work against it.
    pub async fn lost(&self) {
        self.handle.lost().await;
    }

    /// See [`Lock::unlock`](crate::Lock::unlock).
    pub async fn unlock(&self) -> Result<bool> {
        self.handle.unlock().await
    }
}

impl Drop for AsyncLock {
    fn drop(&mut self) {
        if self.unlock_on_drop {
            self.handle.leave_in_background();
        }
    }
}
