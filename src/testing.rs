//! A store in memory, on a clock that the test moves. Its clients are real ones, so a test can't
//! pass on rules that production doesn't have.
//!
//! ```
//! use std::time::Duration;
//!
//! let store = tslock::testing::Store::new();
//! let (a, b) = (store.connect("a")?, store.connect("b")?);
//! let options = tslock::Options::new();
//!
//! let _lock = a.acquire("report", &options)?;
//! store.crash("report")?;
//! assert!(b.try_lock("report", &options)?.is_none());
//! store.advance(Duration::from_secs(41))?;
//! assert!(b.try_lock("report", &options)?.is_some());
//! # Ok::<(), tslock::Error>(())
//! ```

use std::fmt;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use tslock_rules::error::Result;

use crate::blocking::Client;
use crate::test_store::TestStore;

/// A store that several clients share. Clones are the same store, and two stores share nothing.
///
/// The clock stands still, except in [`advance`](Self::advance) and while a call waits. A call
/// with a `wait` gives the test 50 ms of real time to act, or 2 s if a running task has its lock,
/// and then moves the clock until it has its answer.
#[derive(Clone)]
pub struct Store(Arc<TestStore>);

/// Sets up a [`Store`].
#[derive(Clone, Debug)]
#[must_use]
pub struct StoreBuilder {
    now: Option<SystemTime>,
    auto_advance: bool,
}

impl StoreBuilder {
    /// Where the clock starts. The default is 2026-01-01T00:00:00Z.
    pub fn now(self, now: SystemTime) -> Self {
        Self { now: Some(now), ..self }
    }

    /// Whether a waiting call may move the clock, as it may by default.
    pub fn auto_advance(self, auto_advance: bool) -> Self {
        Self { auto_advance, ..self }
    }

    /// Checks the settings and makes the store.
    pub fn build(self) -> Result<Store> {
        TestStore::new(self.now, self.auto_advance).map(Store)
    }
}

impl Store {
    /// An empty store at 2026-01-01T00:00:00Z.
    ///
    /// # Panics
    /// If the system refuses to start a thread.
    pub fn new() -> Self {
        Self::builder().build().expect("the default settings are valid")
    }

    /// Starts a store with other settings.
    pub fn builder() -> StoreBuilder {
        StoreBuilder { now: None, auto_advance: true }
    }

    /// A URL that connects any client in this process to this store, for as long as it exists.
    pub fn url(&self) -> String {
        self.0.url()
    }

    /// A client that others see as `holder`. For more settings, use [`url`](Self::url).
    pub fn connect(&self, holder: &str) -> Result<Client> {
        Client::builder().url(self.url()).holder(holder).connect()
    }

    /// The time by this store's clock.
    pub fn now(&self) -> SystemTime {
        self.0.now()
    }

    /// Lets time pass: leases renew, limits run out and waiting calls retry. It returns when the
    /// event and lost callbacks have run. A task may call it, to take time.
    pub fn advance(&self, duration: Duration) -> Result<()> {
        self.0.advance(duration)
    }

    /// The same, up to `time`, which must not be in the past.
    pub fn advance_to(&self, time: SystemTime) -> Result<()> {
        self.0.advance_to(time)
    }

    /// Gives the lock to a holder called `rival`, in the env of the last client to connect.
    pub fn hold(&self, name: &str) -> Result<()> {
        self.0.hold(name)
    }

    /// Ends what [`hold`](Self::hold) began.
    pub fn release(&self, name: &str) -> Result<()> {
        self.0.release(name)
    }

    /// Makes the store forget the lock, and returns when its holder's lost callbacks have run.
    /// It is an error if nobody holds it.
    pub fn lose(&self, name: &str) -> Result<()> {
        self.0.lose(name)
    }

    /// Kills the client that holds the lock. It renews, releases and records nothing more, so its
    /// locks stay taken until they run out. It is an error if nobody holds the lock.
    pub fn crash(&self, name: &str) -> Result<()> {
        self.0.crash(name)
    }

    /// Makes every call a store error, until the guard is dropped.
    pub fn outage(&self) -> Outage {
        self.0.begin_outage();
        Outage(self.clone())
    }
}

impl Default for Store {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for Store {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Store").field("url", &self.url()).field("now", &self.now()).finish()
    }
}

/// The store is down until this is dropped.
#[derive(Debug)]
#[must_use = "dropping it ends the outage"]
pub struct Outage(Store);

impl Drop for Outage {
    fn drop(&mut self) {
        self.0.0.end_outage();
    }
}
