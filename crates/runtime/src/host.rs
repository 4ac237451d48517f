//! The machine that a client runs on, and sleeps and timeouts by its clock.

use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::{Duration, SystemTime};

use futures_lite::future::or;
use tslock_rules::Instant;

use super::scheduler::{Scheduler, Timer};
use super::thread_pool::{Job, ThreadPool};

/// The real machine, or a simulated one on virtual time.
pub trait Host: Send + Sync {
    fn now(&self) -> Instant;
    fn wall_clock(&self) -> SystemTime;
    fn random(&self) -> u128;
    /// The timers and tasks that this host runs.
    fn scheduler(&self) -> &Scheduler;
    /// Runs a job that does I/O, away from the calling thread.
    fn start_job(&self, threads: &Arc<ThreadPool>, job: Job) -> io::Result<()>;
    /// A host with no thread of its own runs the background work that is due, and moves its clock
    /// if `to` is ahead. The caller must hold no mutex.
    fn catch_up(&self, _to: Instant) {}
}

impl dyn Host {
    pub fn sleep(&self, duration: Duration) -> Sleep<'_> {
        self.sleep_until(self.now() + duration)
    }

    pub fn sleep_until(&self, at: Instant) -> Sleep<'_> {
        Sleep { host: self, at, timer: None, is_timeout: false }
    }

    /// The result of `work` if it is there by `deadline`, however late this is polled.
    pub async fn timeout_at<T>(
        &self,
        deadline: Instant,
        work: impl Future<Output = T>,
    ) -> Option<T> {
        or(async { Some(work.await) }, async {
            Sleep { host: self, at: deadline, timer: None, is_timeout: true }.await;
            None
        })
        .await
    }
}

pub struct Sleep<'a> {
    host: &'a dyn Host,
    at: Instant,
    timer: Option<Timer>,
    /// Whether its caller is hoping for something other than the time to pass.
    is_timeout: bool,
}

impl Sleep<'_> {
    fn cancel(&mut self) {
        if let Some(timer) = self.timer.take() {
            self.host.scheduler().cancel(timer);
        }
    }
}

impl Future for Sleep<'_> {
    type Output = ();

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        self.cancel();
        if !self.is_timeout {
            self.host.catch_up(self.at);
        }
        if self.host.now() >= self.at {
            return Poll::Ready(());
        }
        self.timer = Some(self.host.scheduler().wake_at(self.at, cx.waker().clone()));
        Poll::Pending
    }
}

impl Drop for Sleep<'_> {
    fn drop(&mut self) {
        self.cancel();
    }
}
