//! Sleeps between a call's tries, for as long as its `Waiter` says.

use std::sync::Arc;
use std::time::Duration;

use futures_lite::future::or;
use tslock_rules::error::{Error, Result};
use tslock_rules::ledger::Waiter;
use tslock_rules::options::Options;
use tslock_runtime::lock;

use crate::polls::SharedPoll;
use crate::state::Engine;

/// A client that has heard nothing from the store for this long has no other call under way.
const QUIET_AFTER: Duration = Duration::from_millis(100);

impl Engine {
    /// Whether the call goes on after `error`. It warns once for each outage, not for each retry.
    pub fn rides_out(&self, waiter: &mut Waiter<'_>, name: &str, error: &Error) -> bool {
        let is_news = !waiter.is_failing();
        let stays = error.is_transient() && waiter.outlasts_failure(self.host.now());
        if stays && is_news {
            self.notifier.warn(format!("taking lock {name:?} failed; retrying: {error}"));
        }
        stays
    }

    /// Does `work` again while the store is failing, as a call with `options` would.
    pub async fn outlasting<T, F: Future<Output = Result<T>>>(
        &self,
        name: &str,
        options: &Options,
        mut work: impl FnMut() -> F,
    ) -> Result<T> {
        let mut waiter = Waiter::new(options, None, self.host.now());
        loop {
            match work().await {
                Err(error) if self.rides_out(&mut waiter, name, &error) => {}
                done => return done,
            }
            self.unless_closed(self.rest(&mut waiter, &Arc::default())).await?;
        }
    }

    pub async fn unless_closed(&self, pause: impl Future<Output = ()>) -> Result<()> {
        or(pause, async { *self.closed.wait().await }).await;
        self.check_open()
    }

    /// Ends when it is this waiter's turn to look at the store.
    pub async fn rest(&self, waiter: &mut Waiter<'_>, poll: &Arc<SharedPoll>) {
        let host = &self.host;
        loop {
            let since = host.now();
            let next = waiter.next_look(since, host.random());
            if waiter.is_restful(since) && self.settings.store.capabilities().has_slow_writes {
                host.sleep_until(next.min(since + QUIET_AFTER)).await;
                self.hang_up_if_quiet(since);
            }
            host.sleep_until(next).await;
            if host.now() >= waiter.deadline() || poll.is_mine(since, host.now()) {
                return;
            }
        }
    }

    /// A database has few connections, and a crowd of waiters must leave them to the holder.
    fn hang_up_if_quiet(&self, since: tslock_rules::Instant) {
        let mut answers = (0..self.probing.len()).map(|it| self.dispatcher.last_answer(it));
        if lock(&self.locks).is_empty() && answers.all(|heard| heard <= Some(since)) {
            self.dispatcher.close_idle_connections();
        }
    }
}
