//! What a test store needs of the engine: to run its waits, and to reach its locks. No other client
//! comes here.

use std::any::Any;
use std::sync::Arc;

use futures_channel::oneshot;
use futures_util::future::BoxFuture;
use tslock_rules::error::Result;
use tslock_rules::ledger::{Call, Patience};
use tslock_rules::options::{FOREVER, Options};
use tslock_rules::outcome::Attempt;
use tslock_rules::{Instant, Loss};
use tslock_store::api::{Op, Request};

use crate::lock::{self, Grant, Held, Locker, Purpose, Scope};

/// Runs the calls that may wait, for a client whose clock is a test's.
pub trait WaitRunner: Send + Sync {
    /// Ends when `work` has. Dropping the future cancels it.
    fn run(&self, wait: Wait, work: BoxFuture<'static, ()>) -> BoxFuture<'_, ()>;
}

/// What a call is waiting for.
#[derive(Default)]
pub struct Wait {
    /// `None` stands for every lock.
    pub lock: Option<String>,
    pub is_endless: bool,
    /// Whether it would wait for ever for a store that is down.
    pub outlasts_outage: bool,
    /// Whether the caller runs inside a task that has a lock of this name.
    pub is_inside_holder: bool,
}

/// `lock::begin`, with its waiting done in the background. It then keeps up with the test's clock
/// even while its caller's thread is the one that moves it.
pub(crate) async fn begin(
    runner: &dyn WaitRunner,
    locker: &Arc<Locker>,
    name: &str,
    options: &Options,
    purpose: Purpose,
) -> Result<Attempt<Grant>> {
    let call = options.check().and_then(|()| Call::new(options, || locker.link.now_ms()));
    let patience = call.map_or(Patience::None, |call| Patience::of(options, call.as_ref()));
    if patience == Patience::None && options.again != Some(true) {
        return lock::begin(locker, name, options, purpose).await;
    }
    let wait = Wait {
        lock: Some(name.to_owned()),
        is_endless: matches!(patience, Patience::Explicit(FOREVER) | Patience::UntilSettled),
        outlasts_outage: options.wait == Some(FOREVER),
        is_inside_holder: match &purpose {
            Purpose::Handle => Scope::current().has(name),
            Purpose::Task(outer) => outer.has(name),
        },
    };
    let (locker, name, options) = (locker.clone(), name.to_owned(), options.clone());
    let (sender, result) = oneshot::channel();
    let work =
        async move { drop(sender.send(lock::begin(&locker, &name, &options, purpose).await)) };
    runner.run(wait, Box::pin(work)).await;
    result.await.expect("the work has run to its end")
}

/// The locks that this client holds now: all of them, or those with one name.
pub fn own_locks(locker: &Locker, name: Option<&str>) -> Vec<Arc<Held>> {
    let open = locker.open_locks().into_iter();
    open.filter_map(|lock| (lock as Arc<dyn Any + Send + Sync>).downcast::<Held>().ok())
        .filter(|held| name.is_none_or(|name| held.name() == name))
        .filter(|held| held.update(|state, _| state.lease.is_held()))
        .collect()
}

impl Held {
    pub fn is_in_task(self: &Arc<Self>) -> bool {
        self.update(|state, _| state.shares > 0)
    }

    /// Whether it will still be held at `time`, if its holder does nothing.
    pub fn outlasts(self: &Arc<Self>, time: Instant) -> bool {
        self.update(|state, _| state.lease.limit().is_none_or(|limit| limit > time))
    }

    /// Tells the holder that the store has lost the lock. Gives the request that makes it so.
    pub fn lose(self: &Arc<Self>) -> Request {
        self.update(|state, _| state.lease.handle_loss(Loss::Gone));
        Request::new(&self.key, Op::Clear)
    }
}
