//! Closing a client.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use futures_util::{StreamExt, stream};
use tslock_rules::Instant;

use super::locker::{Locker, OpenLock};
use crate::link::Link;

/// Few enough that each release is answered within its timeout, even by a slow store.
const RELEASES_AT_ONCE: usize = 128;
/// How long `close` waits for background work on a store that is silent.
const LEAST_LINGER: Duration = Duration::from_millis(200);
const CHECK_EVERY: Duration = Duration::from_millis(10);

/// Gives the holders until then to finish.
pub async fn drain(locker: Arc<Locker>, until: Instant) {
    let host = &locker.link.host;
    while host.now() < until && locker.has_locks() {
        host.sleep_until((host.now() + CHECK_EVERY).min(until)).await;
    }
}

/// Gives back the locks that no task is using, and lets the background finish.
pub async fn close(locker: &Locker) {
    let (mut locks, is_answering) = (locker.open_locks(), AtomicBool::new(true));
    locks.retain(|open| open.clone().close());
    let releases =
        locks.into_iter().map(|open| open.give_back(is_answering.load(Ordering::Relaxed)));
    let mut releases = stream::iter(Box::new(releases) as Box<dyn Iterator<Item = Release> + Send>)
        .buffer_unordered(RELEASES_AT_ONCE);
    while let Some(is_answered) = releases.next().await {
        is_answering.fetch_and(is_answered, Ordering::Relaxed);
    }
    locker.queues.end_heartbeats();
    linger(&locker.link).await;
    locker.link.flush().await;
    locker.link.dispatcher.close_idle_connections();
}

/// For a runtime that is being torn down. As at process exit, nothing is unlocked.
pub fn abandon(locker: &Locker) {
    locker.refuse_new_locks();
    locker.open_locks().into_iter().for_each(OpenLock::abandon);
}

/// Waits for the background's releases and results, for as long as they are getting through.
async fn linger(link: &Link) {
    link.catch_up();
    let started = link.host.now();
    let (mut fewest, mut last_progress) = (usize::MAX, started);
    while let left @ 1.. = link.cleanups.load(Ordering::Relaxed) {
        let now = link.host.now();
        if left < fewest {
            (fewest, last_progress) = (left, now);
        }
        let hope = link
            .dispatcher
            .last_answer_of_any()
            .map(|heard| heard.min(last_progress) + link.timeout);
        if Some(now) >= hope.max(Some(started + LEAST_LINGER)) {
            return link.notifier.warn(format!(
                "closing with releases or results still to reach the store ({left}); \
                     if the process exits now, their locks may stay taken until they run out"
            ));
        }
        link.host.sleep(CHECK_EVERY).await;
    }
}

type Release = futures_util::future::BoxFuture<'static, bool>;
