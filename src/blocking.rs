//! The blocking client and its guard.

use std::future::ready;
use std::time::Duration;

use tslock_engine::{ClientHandle, LockHandle};
use tslock_rules::error::Result;
use tslock_rules::ledger::Ending;
use tslock_rules::options::Options;
use tslock_rules::outcome::Outcome;
use tslock_rules::task_output::TaskOutput;
use tslock_rules::time::DueTime;
use tslock_runtime::block_on;

use crate::builder::Builder;
use crate::catch_up::Backlog;

/// Takes locks, doing its I/O on the calling thread. Clones share connections and locks.
#[derive(Clone, Debug)]
pub struct Client(pub(crate) ClientHandle);

impl Builder {
    /// Checks the settings and makes a blocking client. It does no I/O.
    pub fn connect(self) -> Result<Client> {
        self.build().map(Client)
    }
}

impl Client {
    /// Checks `url` and makes a client. It does no I/O, so it works while the store is down.
    pub fn connect(url: &str) -> Result<Self> {
        Self::builder().url(url).connect()
    }

    /// Starts a client with more settings, or with the URL from `TSLOCK_URL`.
    pub fn builder() -> Builder {
        Builder::default()
    }

    /// Locks through an application's pool. Timeouts and fork safety are then that pool's, but
    /// a lock picks its server as it does under a URL. [`Builder::memcache`] does the same with more settings.
    #[cfg(feature = "memcache-client")]
    pub fn from_memcache(pool: memcache::Client) -> Self {
        Self(ClientHandle::new(tslock_engine::Settings::new(
            tslock_backends::memcached::borrow_memcache(pool),
        )))
    }

    /// Takes the lock, or gives `None` if it is held, by this client or any other.
    pub fn try_lock(&self, name: &str, options: &Options) -> Result<Option<Lock>> {
        Ok(block_on(self.0.try_lock(name, options))?.map(Lock::guard))
    }

    /// Takes the lock, or fails with [`Unavailable`](crate::ErrorKind::Unavailable), which names
    /// the holder.
    pub fn acquire(&self, name: &str, options: &Options) -> Result<Lock> {
        block_on(self.0.acquire(name, options)).map(Lock::guard)
    }

    /// Runs `task` under the lock, or skips it if the lock is held. An error means that the task
    /// did not run.
    ///
    /// The lock is released however the task ends, a panic included; a failure to release it is
    /// logged. Inside a task for the same name and client, this just runs `task`. A task that
    /// returns an `Err` has failed, and `once` and `attempts` need a task that can.
    pub fn execute_with_lock<T: TaskOutput>(
        &self,
        name: &str,
        options: &Options,
        task: impl FnOnce(&Lock) -> T,
    ) -> Result<Outcome<T>> {
        if !T::CAN_FAIL {
            options.check_cannot_fail()?;
        }
        let work = async |handle| Ending::of(task(&Lock::lent(handle)));
        block_on(self.0.run_task(name, options, work)).map(Outcome::of)
    }

    /// The same for a task that can fail. After an `Err` or a panic, its occurrence is not done,
    /// and another call may take it over. The task's own result is the outcome's `value`.
    ///
    /// ```
    /// let client = tslock::Client::connect("memory:")?;
    /// let v42 = tslock::Options::new().once("v42");
    ///
    /// let first = client.run("migrate", &v42, |_| Err::<(), _>("the database was busy"))?;
    /// assert!(matches!(first.value, Some(Err(_))));
    /// let second = client.run("migrate", &v42, |lock| Ok::<_, &str>(lock.attempt()))?;
    /// assert_eq!(second.value, Some(Ok(Some(2))));
    /// let third = client.run("migrate", &v42, |_| Ok::<_, &str>(()))?;
    /// assert_eq!(third.reason, Some(tslock::Reason::Done));
    /// # Ok::<(), tslock::Error>(())
    /// ```
    pub fn run<T, E>(
        &self,
        name: &str,
        options: &Options,
        task: impl FnOnce(&Lock) -> Result<T, E>,
    ) -> Result<Outcome<Result<T, E>>> {
        self.execute_with_lock(name, options, task)
    }

    /// Runs `task` for what the job owes from the last `within`: its latest due time, or with `each`
    /// all of them, oldest first. It stops after the first outcome that is a failure.
    ///
    /// A due time is owed if it was missed, or failed or crashed with an attempt left. A job with no
    /// history owes nothing.
    pub fn catch_up<T, E>(
        &self,
        name: &str,
        options: &Options,
        within: Duration,
        each: bool,
        mut task: impl FnMut(&Lock) -> Result<T, E>,
    ) -> Result<Vec<Outcome<Result<T, E>>>> {
        let (client, mut outcomes) = (&self.0, Vec::new());
        let backlog = block_on(Backlog::read(client, name, options, within, each))?;
        let work = |handle| ready(Ending::of(task(&Lock::lent(handle))));
        block_on(backlog.run(client, name, work, |ran| outcomes.push(Outcome::of(ran))))?;
        Ok(outcomes)
    }

    /// Ends waits and refuses new locks, in every clone. A running task keeps its lock until it
    /// ends; other locks are lost and unlocked. Events so far are delivered before it returns.
    pub fn close(&self) {
        self.drain(Duration::ZERO);
    }

    /// Refuses new locks, gives the holders up to `patience` to finish, and then closes.
    pub fn drain(&self, patience: Duration) {
        block_on(self.0.close(patience));
    }
}

/// A held lock. Dropping it unlocks.
#[derive(Debug)]
#[must_use = "dropping a lock unlocks it"]
pub struct Lock {
    pub(crate) handle: LockHandle,
    unlock_on_drop: bool,
}

impl Lock {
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

    /// The task's `once` key, or its due time or tick as in `2026-03-03T08:00:00Z`.
    pub fn occurrence(&self) -> Option<&str> {
        self.handle.occurrence()
    }

    /// The task's due time, in its schedule's zone.
    pub fn due(&self) -> Option<&DueTime> {
        self.handle.due()
    }

    /// Which attempt at its occurrence this is, counted from 1. `None` for a plain lock.
    pub fn attempt(&self) -> Option<u32> {
        self.handle.attempt()
    }

    /// With [`Options::fence`], a number that is higher than every earlier holder's.
    pub fn fence(&self) -> Option<u64> {
        self.handle.fence()
    }

    /// Which of the [`Options::slots`] this is, counted from 0.
    pub fn slot(&self) -> u32 {
        self.handle.slot()
    }

    /// Whether the lock is ours right now, from local knowledge and with no I/O.
    pub fn is_held(&self) -> bool {
        self.handle.is_held()
    }

    /// Whether exclusivity was ever in doubt: the deadline passed, or the store showed the lock
    /// gone or another's. It is also true once an operator has asked the run to stop, and then stays
    /// true. A task that has read it as true has not done its occurrence, even if it returns `Ok`.
    pub fn is_lost(&self) -> bool {
        self.handle.is_lost()
    }

    /// Calls `callback` on a thread of tslock's when the lock is first lost, or here and now if it
    /// already is.
    pub fn on_lost(&self, callback: impl FnOnce() + Send + 'static) {
        self.handle.on_lost(callback);
    }

    /// Stops renewal and releases the lock if it is still ours. True if it was ours without a
    /// break. A second call repeats the answer. After a store error, the release is retried in the
    /// background.
    pub fn unlock(&self) -> Result<bool> {
        block_on(self.handle.unlock())
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        if self.unlock_on_drop {
            block_on(self.handle.leave());
        }
    }
}
