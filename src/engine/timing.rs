//! Sleeps and deadlines, on the host's clock.

use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use futures_lite::future::or;

use super::Engine;
use crate::rules::Instant;
use crate::runtime::{Host, Timer};

impl Engine {
    /// When a call to the store that starts now must have ended.
    pub(super) fn deadline(&self) -> Instant {
        self.host.now() + self.settings.timeout
    }

    pub(super) fn sleep(&self, duration: Duration) -> Sleep<'_> {
        self.sleep_until(self.host.now() + duration)
    }

    pub(super) fn sleep_until(&self, at: Instant) -> Sleep<'_> {
        Sleep { host: &*self.host, at, timer: None }
    }

    /// The result of `work` if it is there by `deadline`, however late this is polled.
    pub(super) async fn by<T>(
        &self,
        deadline: Instant,
        work: impl Future<Output = T>,
    ) -> Option<T> {
        or(async { Some(work.await) }, async {
            self.sleep_until(deadline).await;
            None
        })
        .await
    }
}

pub struct Sleep<'a> {
    host: &'a dyn Host,
    at: Instant,
    timer: Option<Timer>,
}

impl Sleep<'_> {
    fn cancel(&mut self) {
        if let Some(timer) = self.timer.take() {
            self.host.agenda().cancel(timer);
        }
    }
}

impl Future for Sleep<'_> {
    type Output = ();

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        self.cancel();
        if self.host.now() >= self.at {
            return Poll::Ready(());
        }
        self.timer = Some(self.host.agenda().wake_at(self.at, cx.waker().clone()));
        Poll::Pending
    }
}

impl Drop for Sleep<'_> {
    fn drop(&mut self) {
        self.cancel();
    }
}
