//! The blocking client and its guard.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::time::Duration;

use crate::engine::{Attempt, ClientHandle, Io, LockHandle, Scope};
use crate::runtime::block_on;
use crate::{AsyncClient, Builder, Options, Outcome, Result, Status};

/// Takes locks, doing its I/O on the calling thread. Clones share connections and locks.
#[derive(Clone, Debug)]
pub struct Client(pub(crate) ClientHandle);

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
        Self(ClientHandle::new(crate::engine::Settings::new(
            crate::store::backends::memcached::borrow_memcache(pool),
        )))
    }

    /// The same client, with async calls.
    pub fn to_async(&self) -> AsyncClient {
        AsyncClient(self.0.clone())
    }

    /// Takes the lock, or gives `None` if it is held, by this client or any other.
    pub fn try_lock(&self, name: &str, options: &Options) -> Result<Option<Lock>> {
        Ok(block_on(self.0.try_lock(Io::Blocking, name, options))?.map(Lock::guard))
    }

    /// Takes the lock, or fails with [`Unavailable`](crate::ErrorKind::Unavailable), which names
    /// the holder.
    pub fn acquire(&self, name: &str, options: &Options) -> Result<Lock> {
        block_on(self.0.acquire(Io::Blocking, name, options)).map(Lock::guard)
    }

    /// Runs `task` under the lock, or skips it if the lock is held. An error means that the task
    /// did not run.
    ///
    /// The lock is released however the task ends, a panic included; a failure to release it is
    /// logged. Inside a task for the same name and client, this just runs `task`.
    pub fn execute_with_lock<T>(
        &self,
        name: &str,
        options: &Options,
        task: impl FnOnce(&Lock) -> T,
    ) -> Result<Outcome<T>> {
        let outer = Scope::current();
        let running = match block_on(self.0.begin_task(Io::Blocking, name, options, &outer))? {
            Attempt::Won(running) => running,
            Attempt::HeldBy(holder) => return Ok(Outcome::skipped(holder)),
        };
        let lock = Lock { handle: running.lock().clone(), unlock_on_drop: false };
        let ended = catch_unwind(AssertUnwindSafe(|| running.scope().enter(|| task(&lock))));
        let lock_lost = block_on(running.finish(Io::Blocking));
        Ok(Outcome::ran(ended.unwrap_or_else(|panic| resume_unwind(panic)), lock_lost))
    }

    /// Who holds the lock, or `None` if it is free. Other libraries' locks show too.
    pub fn status(&self, name: &str) -> Result<Option<Status>> {
        block_on(self.0.status(Io::Blocking, name))
    }

    /// Frees the lock whoever holds it, and forgets its last tick. True if it was held.
    ///
    /// This is for operators: a holder that is still running finds out only at its next renewal.
    pub fn force_unlock(&self, name: &str) -> Result<bool> {
        block_on(self.0.force_unlock(Io::Blocking, name))
    }

    /// Ends waits and refuses new locks, in every clone. A running task keeps its lock until it
    /// ends; other locks are lost and unlocked. Events so far are delivered before it returns.
    pub fn close(&self) {
        block_on(self.0.close());
    }
}

/// A held lock. Dropping it unlocks.
#[derive(Debug)]
#[must_use = "dropping a lock unlocks it"]
pub struct Lock {
    handle: LockHandle,
    unlock_on_drop: bool,
}

impl Lock {
    fn guard(handle: LockHandle) -> Self {
        Self { handle, unlock_on_drop: true }
    }

    /// The lock's name.
    pub fn name(&self) -> &str {
        self.handle.name()
    }

    /// Whether the lock is ours right now, from local knowledge and with no I/O.
    pub fn is_held(&self) -> bool {
        self.handle.is_held()
    }

    /// Whether exclusivity was ever in doubt: the deadline passed, or the store showed the lock
    /// gone or another's. Once true it stays true. A normal unlock is not a loss.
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
        block_on(self.handle.unlock(Io::Blocking))
    }

    /// Moves the limit to `duration` from now, never below the minimum. A lease goes on renewing
    /// up to it, and a lock with no limit is only confirmed. Fails with
    /// [`Lost`](crate::ErrorKind::Lost) if the lock ran out, changed hands or was unlocked.
    pub fn extend(&self, duration: Duration) -> Result<()> {
        block_on(self.handle.extend(Io::Blocking, duration))
    }

    /// Like [`extend`](Self::extend), but takes the lock again if it ran out and is free. Fails
    /// with [`Unavailable`](crate::ErrorKind::Unavailable) if another holds it.
    pub fn renew(&self, duration: Duration) -> Result<()> {
        block_on(self.handle.renew(Io::Blocking, duration))
    }

    /// Makes the duration last asked for a lease, renewed every `interval` for `max_lifetime` from
    /// now. It replaces any earlier lease. The interval must be shorter than that duration.
    pub fn auto_renew(&self, interval: Duration, max_lifetime: Duration) -> Result<()> {
        block_on(self.handle.auto_renew(Io::Blocking, interval, max_lifetime))
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        if self.unlock_on_drop {
            block_on(self.handle.leave(Io::Blocking));
        }
    }
}
