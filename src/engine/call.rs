//! One call to the store: its retries, its deadline and its error.

use std::sync::Arc;
use std::time::Duration;

use super::{Engine, Io};
use crate::duration::format_duration;
use crate::rules::{Backoff, Instant};
use crate::store::api::{Answer, Entry, Failure, FailureKind, Key, Op, Reply, Request};
use crate::{Error, Result};

/// One for a connection that had died while idle, and one for bad luck.
const RECONNECTS: u32 = 2;

impl Engine {
    /// Sends `request` until it is answered, or can't be by `deadline`.
    ///
    /// `unanswered` becomes true if a copy of it may have landed, or may yet, with no reply seen.
    /// It is right even if this future is dropped.
    pub(super) async fn call(
        &self,
        io: Io,
        request: Request,
        deadline: Instant,
        unanswered: &mut bool,
    ) -> Answer {
        let mut backoff = Backoff::new(Duration::from_micros(200), Duration::from_millis(20));
        let mut reconnects = 0;
        loop {
            let before = std::mem::replace(unanswered, true);
            let answer = self.dispatcher.submit(io, request.clone(), deadline).answer().await;
            *unanswered = before || answer.as_ref().is_err_and(|failure| failure.may_have_landed);
            let Err(failure) = &answer else { return answer };
            let pause = match failure.kind {
                // Every other write names its token. A second of these could hit the next holder.
                _ if *unanswered && matches!(request.op, Op::Clear) => return answer,
                FailureKind::Dropped if reconnects < RECONNECTS => {
                    reconnects += 1;
                    Duration::ZERO
                }
                FailureKind::Busy => backoff.pause(self.host.random()),
                _ => return answer,
            };
            self.host.sleep_until((self.host.now() + pause).min(deadline)).await;
            if self.host.now() >= deadline {
                return answer;
            }
        }
    }

    /// A call that leaves nothing to clean up if it goes unanswered.
    pub(super) async fn ask(&self, io: Io, key: &Arc<Key>, op: Op) -> Answer {
        self.call(io, Request::new(key, op), self.deadline(), &mut false).await
    }

    pub(super) async fn inspect(&self, io: Io, key: &Arc<Key>) -> Result<Option<Entry>, Failure> {
        Ok(match self.ask(io, key, Op::Inspect).await? {
            Reply::Held(entry) => Some(entry),
            _ => None,
        })
    }

    /// A store's failure as the user sees it.
    pub(super) fn explain(&self, server: usize, failure: Failure) -> Error {
        let label = &self.servers[server].label;
        if failure.kind == FailureKind::TimedOut {
            let timeout = format_duration(self.settings.timeout);
            Error::store(format!("{label} did not answer within {timeout}")).with_hint(
                failure.hint.or_else(|| self.settings.store.silence_hint(server).map(Into::into)),
            )
        } else {
            Error::store(format!("{label} {}", failure.message)).with_hint(failure.hint)
        }
    }

    /// The same, and the event callback hears of it.
    pub(super) fn report(&self, key: &Key, failure: Failure) -> Error {
        let error = self.explain(key.server, failure);
        self.notifier.failure(&key.name, &error);
        error
    }
}
