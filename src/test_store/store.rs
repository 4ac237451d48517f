//! What a test can do to its store.

use std::collections::HashMap;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex, MutexGuard, Weak};
use std::thread;
use std::time::{Duration, SystemTime};

use tslock_engine::{ClientHandle, Held, LockHandle, Settings, abandon, is_in_callback};
use tslock_rules::Instant;
use tslock_rules::duration::{LONGEST, check_range};
use tslock_rules::error::{Argument, Error, Result};
use tslock_rules::names::{check_name, quoted};
use tslock_rules::options::Options;
use tslock_runtime::{Host, ManualClock, Native, PerProcess, block_on, lock};

use super::backend::{Backend, Server};
use super::waiting::Clients;

const SCHEME: &str = "testing://";
/// 2026-01-01T00:00:00Z. A fixed start keeps a test from depending on the hour at which it runs.
const DEFAULT_START: Duration = Duration::from_secs(1_767_225_600);
/// 2200-01-01T00:00:00Z. A fence counts microseconds, and must fit a JavaScript number.
const LATEST: Duration = Duration::from_secs(7_258_118_400);
/// How long the test is kept waiting for a callback that may be stuck.
const PATIENCE_WITH_CALLBACKS: Duration = Duration::from_secs(10);

/// The calls are those of [`Store`](crate::testing::Store).
pub struct TestStore {
    id: String,
    server: Arc<Server>,
    clients: Arc<Clients>,
    /// That of the last client to connect.
    env: Mutex<Option<String>>,
    rivals: Mutex<HashMap<String, LockHandle>>,
}

/// This process's stores, by id.
fn registry() -> MutexGuard<'static, HashMap<String, Weak<TestStore>>> {
    static STORES: PerProcess<Mutex<HashMap<String, Weak<TestStore>>>> = PerProcess::new();
    lock(STORES.get(|_| Mutex::default()))
}

#[allow(missing_docs, reason = "the calls are documented on `Store`")]
impl TestStore {
    pub fn new(now: Option<SystemTime>, auto_advance: bool) -> Result<Arc<Self>> {
        let start = now.map_or(Ok(SystemTime::UNIX_EPOCH + DEFAULT_START), |now| {
            check_time("now", now).map(|()| now)
        })?;
        let real_host = Native::get()
            .map_err(|error| Error::store(format!("tslock could not start its thread: {error}")))?;
        let id = format!("{:016x}", real_host.random() as u64);
        let server = Arc::new(Server::new(ManualClock::starting_at(start)));
        let (list, env, rivals) = Default::default();
        let clients = Arc::new(Clients { server: server.clone(), real_host, auto_advance, list });
        let store = Arc::new(Self { id, server, clients, env, rivals });
        registry().insert(store.id.clone(), Arc::downgrade(&store));
        Ok(store)
    }

    /// The store that `url` names, if it is of this kind, and the URL's query.
    pub(crate) fn find(url: &str) -> Result<Option<(Arc<Self>, &str)>> {
        let Some(rest) = url.trim().strip_prefix(SCHEME) else { return Ok(None) };
        let (id, query) = rest.split_at(rest.find('?').unwrap_or(rest.len()));
        let store = registry().get(id).and_then(Weak::upgrade).ok_or_else(|| {
            Error::invalid("the URL names a test store that this process doesn't have")
                .with_hint("keep a reference to the store; it can't be shared with another process")
        })?;
        Ok(Some((store, query)))
    }

    /// A client with these settings, but on this store and its clock.
    pub(crate) fn connect(&self, settings: Settings) -> Result<ClientHandle> {
        *lock(&self.env) = Some(settings.env.clone());
        let backend = Backend { server: self.server.clone(), has_crashed: Arc::default() };
        let (store, has_crashed) = (Arc::new(backend.clone()), backend.has_crashed);
        let (settings, runner) = (Settings { store, ..settings }, self.clients.clone());
        let client = ClientHandle::on(self.server.clock.clone(), settings, Some(runner));
        let locker = Arc::downgrade(client.locker()?);
        lock(&self.clients.list).push((locker, has_crashed));
        Ok(client)
    }

    pub fn url(&self) -> String {
        format!("{SCHEME}{}", self.id)
    }

    pub fn now(&self) -> SystemTime {
        self.server.clock.wall_clock()
    }

    pub fn advance(&self, duration: Duration) -> Result<()> {
        check_range("duration", duration)?;
        self.advance_to(self.now() + duration)
    }

    pub fn advance_to(&self, time: SystemTime) -> Result<()> {
        check_time("time", time)?;
        // JavaScript has whole milliseconds, so the `now` that it read is a little behind.
        if time + Duration::from_millis(1) <= self.now() {
            let now = jiff::Timestamp::try_from(self.now()).unwrap_or_default();
            return Err(Error::invalid(format!(
                "the clock can't go back, and it is already {now}"
            )));
        }
        let ahead = time.duration_since(self.now()).unwrap_or_default();
        self.act(|| {
            self.server.clock.catch_up(self.server.clock.now() + ahead);
            Ok(())
        })
    }

    pub fn hold(&self, name: &str) -> Result<()> {
        let backend = Backend { server: self.server.clone(), has_crashed: Arc::default() };
        let mut settings = Settings::new(Arc::new(backend));
        settings.holder = Some("rival".to_owned());
        settings.env = lock(&self.env).clone().unwrap_or(settings.env);
        // A limit, since a lease would have to be renewed all through a long `advance`.
        let options = Options::new().lock_at_most_for(LONGEST);
        let held = block_on(self.connect(settings)?.acquire(name, &options))?;
        lock(&self.rivals).insert(name.to_owned(), held);
        Ok(())
    }

    pub fn release(&self, name: &str) -> Result<()> {
        let held = lock(&self.rivals).remove(name).ok_or_else(|| {
            Error::invalid(format!("no rival holds {}", quoted(name)))
                .with_hint("only a lock that hold() took can be released like this")
        })?;
        block_on(held.unlock()).map(drop)
    }

    pub fn lose(&self, name: &str) -> Result<()> {
        self.act(|| {
            self.holders(name)?.iter().for_each(|held| drop(self.server.apply(&held.lose())));
            Ok(())
        })
    }

    pub fn crash(&self, name: &str) -> Result<()> {
        self.act(|| {
            for held in self.holders(name)? {
                let own = Arc::downgrade(&held.locker);
                for (_, has_crashed) in
                    lock(&self.clients.list).iter().filter(|it| it.0.ptr_eq(&own))
                {
                    has_crashed.store(true, Ordering::SeqCst);
                }
                abandon(&held.locker);
            }
            Ok(())
        })
    }

    pub fn begin_outage(&self) {
        self.settle();
        self.server.outages.fetch_add(1, Ordering::SeqCst);
        self.server.note_activity();
    }

    /// Ends what one `begin_outage` began.
    pub fn end_outage(&self) {
        self.settle();
        self.server.outages.fetch_sub(1, Ordering::SeqCst);
        self.server.note_activity();
    }

    fn holders(&self, name: &str) -> Result<Vec<Arc<Held>>> {
        check_name(name)?;
        Some(self.clients.held_locks(Some(name)))
            .filter(|locks| !locks.is_empty())
            .ok_or_else(|| Error::invalid(format!("no client holds {}", quoted(name))))
    }

    /// Makes a change, and returns when the callbacks that it leads to have run.
    fn act(&self, change: impl FnOnce() -> Result<()>) -> Result<()> {
        // Taken first, since a client that the test has dropped may end with its last lock.
        let lockers = self.clients.lockers();
        self.settle();
        self.server.note_activity();
        change()?;
        let give_up = tslock_runtime::now() + PATIENCE_WITH_CALLBACKS;
        loop {
            self.settle();
            let is_told = lockers.iter().all(|locker| locker.link.notifier.is_idle());
            if is_told || is_in_callback() || tslock_runtime::now() >= give_up {
                return Ok(());
            }
            thread::sleep(Duration::from_micros(100));
        }
    }

    fn settle(&self) {
        self.server.clock.catch_up(Instant::default());
    }
}

impl Drop for TestStore {
    fn drop(&mut self) {
        registry().remove(&self.id);
    }
}

fn check_time(argument: &'static str, time: SystemTime) -> Result<()> {
    match time.duration_since(SystemTime::UNIX_EPOCH) {
        Ok(since) if since < LATEST => Ok(()),
        _ => Err(Error::invalid(format!("{} must be from 1970 to 2199", Argument(argument)))),
    }
}
