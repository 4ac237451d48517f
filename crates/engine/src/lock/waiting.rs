//! Sleeps between a call's tries, for as long as its `Waiter` says.

use std::sync::Arc;
use std::time::Duration;

use futures_lite::future::or;
use tslock_rules::error::{Error, Result};
use tslock_rules::ledger::Waiter;
use tslock_rules::options::Options;

use super::locker::Locker;
use super::polls::SharedPoll;

/// A client that has heard nothing from the store for this long has no other call under way.
const QUIET_AFTER: Duration = Duration::from_millis(100);

/// Whether the call goes on after `error`. It warns once for each outage, not for each retry.
pub fn rides_out(locker: &Locker, waiter: &mut Waiter<'_>, name: &str, error: &Error) -> bool {
    let is_news = !waiter.is_failing();
    let stays = error.is_transient() && waiter.outlasts_failure(locker.link.host.now());
    if stays && is_news {
        locker.link.notifier.warn(format!("taking lock {name:?} failed; retrying: {error}"));
    }
    stays
}

/// Does `work` again while the store is failing, as a call with `options` would.
pub async fn outlasting<T, F: Future<Output = Result<T>>>(
    locker: &Locker,
    name: &str,
    options: &Options,
    mut work: impl FnMut() -> F,
) -> Result<T> {
    let mut waiter = Waiter::new(options, None, locker.link.host.now());
    loop {
        match work().await {
            Err(error) if rides_out(locker, &mut waiter, name, &error) => {}
            done => return done,
        }
        unless_closed(locker, rest(locker, &mut waiter, &Arc::default())).await?;
    }
}

pub async fn unless_closed(locker: &Locker, pause: impl Future<Output = ()>) -> Result<()> {
    or(pause, async { *locker.closed.wait().await }).await;
    locker.check_open()
}

/// Ends when it is this waiter's turn to look at the store.
pub async fn rest(locker: &Locker, waiter: &mut Waiter<'_>, poll: &Arc<SharedPoll>) {
    let host = &locker.link.host;
    loop {
        let since = host.now();
        let next = waiter.next_look(since, host.random());
        if waiter.is_restful(since) && locker.link.store.capabilities().has_slow_writes {
            host.sleep_until(next.min(since + QUIET_AFTER)).await;
            hang_up_if_quiet(locker, since);
        }
        host.sleep_until(next).await;
        if host.now() >= waiter.deadline() || poll.is_mine(since, host.now()) {
            return;
        }
    }
}

/// A database has few connections, and a crowd of waiters must leave them to the holder.
fn hang_up_if_quiet(locker: &Locker, since: tslock_rules::Instant) {
    if !locker.has_locks() && locker.link.dispatcher.last_answer_of_any() <= Some(since) {
        locker.link.dispatcher.close_idle_connections();
    }
}
