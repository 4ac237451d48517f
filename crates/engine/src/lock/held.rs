//! One acquisition's state, and the timer that keeps it up to date.

use std::mem;
use std::sync::atomic::AtomicUsize;
use std::sync::{Arc, Mutex, MutexGuard, Weak};
use std::task::{Wake, Waker};
use std::time::Duration;

use async_lock::{OnceCell, Semaphore};
use tslock_rules::error::{Error, ErrorKind, Result};
use tslock_rules::options::Options;
use tslock_rules::{Change, Instant, Lease, Loss};
use tslock_runtime::{Timer, lock};
use tslock_store::api::{Key, Receipt, Record};

use super::claim::Claim;
use super::locker::{Locker, OpenLock};
use super::sweep::Leftover;
use super::watch::Watch;
use crate::link::{Callback, Link};

/// While the lock is held its timer owns this, so it outlives every handle.
pub struct Held {
    pub locker: Arc<Locker>,
    pub key: Arc<Key>,
    pub slot: u32,
    /// Whether it was taken with `slots`, so that others may hold the lock too.
    pub has_siblings: bool,
    /// Whether it was taken with `fair`, so that its release wakes the next waiter.
    pub is_fair: bool,
    pub acquired: Instant,
    /// One write at a time, so that the store sees them in the order that the lease does. The
    /// crate's own mutex reads the real clock to decide who goes next, so a simulation would not replay.
    pub writing: Semaphore,
    /// How many are waiting for `writing`.
    pub writers: AtomicUsize,
    pub lost: OnceCell<()>,
    state: Mutex<State>,
}

pub struct State {
    pub lease: Lease,
    pub record: Record,
    pub receipt: Option<Receipt>,
    /// Whether an unanswered write may yet land after the release, and undo it.
    pub stray: bool,
    pub release: Release,
    /// The longest that the store has been asked to keep it.
    pub longest_ttl: Duration,
    pub fence: Option<u64>,
    /// Held by the tasks that run under the lock, and by the call that is taking it.
    pub shares: usize,
    pub on_lost: Vec<Callback>,
    /// Why the *lost* signal fired.
    pub fired: Option<Loss>,
    /// Whether the holder has seen the signal fired, or has something listening for it.
    pub is_heeded: bool,
    pub is_stopped: bool,
    pub watch: Option<Watch>,
    /// Whether the last background renewal failed.
    failing: bool,
    timer: Option<Timer>,
    /// Its place among the client's open locks.
    listing: Option<usize>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Release {
    /// Not asked for, or on its way.
    Open,
    /// It failed, and a sweep has taken over.
    Sweeping,
    /// There is nothing more to do.
    Settled,
}

impl Held {
    /// A lock with one share.
    pub fn start(
        claim: Claim<'_>,
        receipt: Option<Receipt>,
        slot: u32,
        options: &Options,
    ) -> Arc<Self> {
        let (locker, key, write) = (claim.locker.clone(), claim.key.clone(), claim.write);
        let now = claim.granted_at.unwrap_or(write.sent);
        let (record, stray) = claim.keep();
        let held = Arc::new(Self {
            locker,
            key,
            slot,
            has_siblings: options.slot_count() > 1,
            is_fair: options.fair == Some(true),
            acquired: write.sent,
            writing: Semaphore::new(1),
            writers: AtomicUsize::new(0),
            lost: OnceCell::new(),
            state: Mutex::new(State {
                lease: Lease::new(write),
                record,
                receipt,
                stray,
                release: Release::Open,
                longest_ttl: write.stored_for(),
                fence: None,
                shares: 1,
                on_lost: Vec::new(),
                fired: None,
                is_heeded: false,
                is_stopped: false,
                watch: None,
                failing: false,
                timer: None,
                listing: None,
            }),
        });
        held.apply(lock(&held.state), now, |_, _| ());
        held
    }

    pub fn link(&self) -> &Link {
        &self.locker.link
    }

    pub fn name(&self) -> &str {
        self.key.lock_name()
    }

    /// Changes the state. It brings the lease up to now, and afterwards acts on whatever
    /// changed: it moves the timer and tells of a loss.
    pub fn update<T>(self: &Arc<Self>, change: impl FnOnce(&mut State, Instant) -> T) -> T {
        self.apply(lock(&self.state), self.link().host.now(), change)
    }

    /// The same for a lock that is unlocked, whose lease no longer depends on the time.
    pub fn update_unlocked<T>(self: &Arc<Self>, change: impl FnOnce(&mut State) -> T) -> T {
        self.apply(lock(&self.state), Instant::default(), |state, _| change(state))
    }

    fn apply<T>(
        self: &Arc<Self>,
        mut state: MutexGuard<'_, State>,
        now: Instant,
        change: impl FnOnce(&mut State, Instant) -> T,
    ) -> T {
        state.lease.handle_time(now);
        let result = change(&mut state, now);
        self.act_on(state);
        result
    }

    fn act_on(self: &Arc<Self>, mut state: MutexGuard<'_, State>) {
        self.set_timer(&mut state);
        self.set_listing(&mut state);
        let stop = (state.is_stopped && state.fired.is_none()).then_some(Loss::Stopped);
        if let Some(loss) = state.lease.poll_loss().or(stop) {
            state.fired.get_or_insert(loss);
            let callbacks = mem::take(&mut state.on_lost);
            drop(state);
            self.link().notifier.loss(self.name(), Error::lost(self.name(), loss), callbacks);
            let _ = self.lost.set_blocking(());
        }
    }

    /// Why the *lost* signal has fired. It does so now if that is due.
    pub fn fired(self: &Arc<Self>) -> Option<Loss> {
        self.update(|_, _| ());
        self.peek(|state| state.fired)
    }

    pub fn check_held(self: &Arc<Self>) -> Result<()> {
        self.update(|state, _| state.lease.check_held(self.name()))
    }

    /// For what doesn't depend on the time.
    pub fn peek<T>(&self, read: impl FnOnce(&State) -> T) -> T {
        read(&lock(&self.state))
    }

    /// True if none are left.
    pub fn remove_shares(&self, count: usize) -> bool {
        let mut state = lock(&self.state);
        state.shares -= count;
        state.shares == 0
    }

    /// What a sweep must remove if the present record stays in the store.
    pub fn leftover(&self, state: &State, may_land_late: bool) -> Leftover {
        let (key, record, minimum) =
            (self.key.clone(), state.record.clone(), state.lease.minimum());
        Leftover { key, record, minimum, ttl: state.longest_ttl, may_land_late }
    }

    fn set_timer(self: &Arc<Self>, state: &mut State) {
        let look = state.watch.as_ref().and_then(|watch| watch.next);
        let due = state.lease.poll_timeout().map(|due| look.map_or(due, |look| look.min(due)));
        if due != state.timer.map(|timer| timer.at) {
            let scheduler = self.link().host.scheduler();
            let timer = due.map(|at| scheduler.wake_at(at, Waker::from(self.clone())));
            if let Some(outdated) = mem::replace(&mut state.timer, timer) {
                scheduler.cancel(outdated);
            }
        }
    }

    fn set_listing(self: &Arc<Self>, state: &mut State) {
        let releasing = state.lease.is_unlocked() && state.release == Release::Open;
        match (state.listing, state.lease.is_held() || releasing) {
            (None, true) => {
                let open = Arc::downgrade(self) as Weak<dyn OpenLock>;
                state.listing = Some(lock(&self.locker.locks).insert(open));
            }
            (Some(place), false) => {
                state.listing = None;
                self.locker.unlist(place);
            }
            _ => {}
        }
    }

    async fn renew_in_background(self: Arc<Self>) {
        let deadline = self.update(|state, now| now + state.lease.patience(now));
        let failure = match self.rewrite(Change::None, deadline).await {
            Err(error) if error.kind() == ErrorKind::Store => Some(error),
            _ => None,
        };
        let was_failing =
            self.update(|state, _| mem::replace(&mut state.failing, failure.is_some()));
        // One line for each outage, not for each retry.
        if let Some(error) = failure.filter(|_| !was_failing) {
            let name = self.name();
            self.link().notifier.warn(format!("renewing lock {name:?} failed; retrying: {error}"));
        }
    }
}

impl Wake for Held {
    fn wake(self: Arc<Self>) {
        if self.update(|state, now| state.lease.poll_renewal(now)) {
            self.link().spawn(self.clone().renew_in_background());
        }
        self.look_if_due();
    }
}
