//! What a client's locks share, in one process.

use std::any::Any;
use std::sync::{Arc, Mutex, Weak};

use async_lock::OnceCell;
use futures_util::future::BoxFuture;
use slab::Slab;
use tslock_rules::error::{Error, Result};
use tslock_runtime::lock;

use super::polls::Polls;
use super::sweep::Sweeper;
use crate::fair::Queues;
use crate::link::Link;

/// What the list of open locks keeps of the memory that a burst took.
const RESTING_CAPACITY: usize = 64;

/// A lock that is held or being released, as closing the client sees it.
pub trait OpenLock: Any + Send + Sync {
    /// Tells the holder that it has lost the lock. False for a running task's, which stays.
    fn close(self: Arc<Self>) -> bool;
    /// Releases it, or with no `try_now` leaves that to a sweep. False if the store failed.
    fn give_back(self: Arc<Self>, try_now: bool) -> BoxFuture<'static, bool>;
    /// Stops renewal and leaves the lock to run out.
    fn abandon(self: Arc<Self>);
}

pub struct Locker {
    pub link: Arc<Link>,
    pub queues: Arc<Queues>,
    pub sweeper: Arc<Sweeper>,
    pub polls: Polls,
    pub closed: OnceCell<()>,
    pub locks: Mutex<Slab<Weak<dyn OpenLock>>>,
}

impl Locker {
    pub fn new(link: Link) -> Arc<Self> {
        let link = Arc::new(link);
        let (queues, sweeper) = (Queues::new(&link).into(), Sweeper::new(&link).into());
        let (polls, closed, locks) = Default::default();
        Arc::new(Self { link, queues, sweeper, polls, closed, locks })
    }

    pub fn refuse_new_locks(&self) {
        let _ = self.closed.set_blocking(());
    }

    pub fn check_open(&self) -> Result<()> {
        if self.closed.is_initialized() { Err(Error::closed()) } else { Ok(()) }
    }

    pub fn open_locks(&self) -> Vec<Arc<dyn OpenLock>> {
        lock(&self.locks).iter().filter_map(|(_, open)| open.upgrade()).collect()
    }

    pub fn unlist(&self, place: usize) {
        let mut locks = lock(&self.locks);
        locks.remove(place);
        if locks.is_empty() && locks.capacity() > RESTING_CAPACITY {
            *locks = Slab::new();
        }
    }

    pub fn has_locks(&self) -> bool {
        !lock(&self.locks).is_empty()
    }
}
