//! What a test store needs of the engine: to run its waits, and to reach its locks.

use std::any::Any;
use std::sync::Arc;

use futures_channel::oneshot;
use tslock_rules::error::Result;
use tslock_rules::ledger::Patience;
use tslock_rules::options::{FOREVER, Options};
use tslock_rules::outcome::Attempt;
use tslock_rules::{Instant, Loss};
use tslock_store::api::{Op, Request};

use super::grant::Grant;
use super::held::Held;
use super::job::Job;
use super::state::{Engine, Wait, WaitRunner};

impl Engine {
    /// `acquire`, which on a test's clock does its waiting in the background. It then keeps up
    /// with that clock even while its caller's thread is the one that moves it.
    pub async fn acquire_or_wait(
        self: &Arc<Self>,
        name: &str,
        options: &Options,
        job: Option<Box<Job>>,
        is_inside_holder: impl FnOnce() -> bool,
    ) -> Result<Attempt<Grant>> {
        let patience = || Patience::of(options, job.as_ref().map(|job| &job.call));
        let may_wait = || patience() != Patience::None || options.again == Some(true);
        let Some(runner) = self.settings.wait_runner.as_ref().filter(|_| may_wait()) else {
            return self.acquire(name, options, job).await;
        };
        let wait = Wait {
            lock: Some(name.to_owned()),
            is_endless: matches!(patience(), Patience::Explicit(FOREVER) | Patience::UntilSettled),
            outlasts_outage: options.wait == Some(FOREVER),
            is_inside_holder: is_inside_holder(),
        };
        let (engine, name, options) = (self.clone(), name.to_owned(), options.clone());
        let work = async move { engine.acquire(&name, &options, job).await };
        run(&**runner, wait, Box::pin(work)).await
    }

    /// The locks that this client holds now: all of them, or those with one name.
    pub fn own_locks(&self, name: Option<&str>) -> Vec<Arc<Held>> {
        let open = self.open_locks().into_iter();
        open.filter_map(|lock| (lock as Arc<dyn Any + Send + Sync>).downcast::<Held>().ok())
            .filter(|held| name.is_none_or(|name| held.name() == name))
            .filter(|held| held.update(|state, _| state.lease.is_held()))
            .collect()
    }
}

async fn run<T: Send + 'static>(
    runner: &dyn WaitRunner,
    wait: Wait,
    work: impl Future<Output = T> + Send + 'static,
) -> T {
    let (sender, result) = oneshot::channel();
    runner.run(wait, Box::pin(async move { drop(sender.send(work.await)) })).await;
    result.await.expect("the work has run to its end")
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
