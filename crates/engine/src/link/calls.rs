//! Calls to the store, and their errors.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use tslock_rules::Instant;
use tslock_rules::duration::format_duration;
use tslock_rules::error::{Error, Result};
use tslock_rules::time::unix_millis;
use tslock_runtime::{Host, generation, may_block};
use tslock_store::api::{Answer, Entry, Failure, FailureKind, Key, Op, Record, Request, Store};
use tslock_store::dispatch::{Dispatcher, Pending};
use uuid::Uuid;

use super::keys::Keys;
use super::notifier::Notifier;
use super::retries::{Retries, more_telling};
use super::settings::Settings;

/// A forked child makes its own.
pub struct Link {
    pub store: Arc<dyn Store>,
    pub keys: Keys,
    pub timeout: Duration,
    pub host: Arc<dyn Host>,
    pub holder: Arc<str>,
    pub dispatcher: Dispatcher,
    pub notifier: Notifier,
    /// How many pieces of background work `close` should wait for.
    pub cleanups: Arc<AtomicUsize>,
    generation: u32,
}

/// Notes, if a call is cancelled, whether its request had been sent.
struct InFlight<'a> {
    pending: Pending<'a>,
    unanswered: Option<&'a mut bool>,
}

impl Drop for InFlight<'_> {
    fn drop(&mut self) {
        if let Some(unanswered) = &mut self.unanswered {
            **unanswered |= !self.pending.withdraw();
        }
    }
}

impl Link {
    pub fn new(settings: &Settings, host: Arc<dyn Host>) -> Self {
        Self {
            store: settings.store.clone(),
            keys: Keys { store: settings.store.clone(), env: settings.env.clone() },
            timeout: settings.timeout,
            holder: settings.holder().into(),
            dispatcher: Dispatcher::new(&settings.store, &host),
            notifier: Notifier::new(settings.listener.clone()),
            cleanups: Arc::default(),
            generation: generation(),
            host,
        }
    }

    /// Whether this is a copy of a parent process's link, which must not be touched.
    pub fn is_inherited(&self) -> bool {
        self.generation != generation()
    }

    /// When a call to the store that starts now must have ended.
    pub fn deadline(&self) -> Instant {
        self.host.now() + self.timeout
    }

    pub fn now_ms(&self) -> u64 {
        unix_millis(self.host.wall_clock())
    }

    /// Of version 8, which tells our tokens from a UUID that ends another library's holder.
    pub fn new_id(&self) -> Uuid {
        uuid::Builder::from_custom_bytes(self.host.random().to_le_bytes()).into_uuid()
    }

    /// What one acquisition stores, with a token of its own.
    pub fn new_record(&self) -> Record {
        let acquired_at = self.host.wall_clock();
        Record { holder: self.holder.clone(), token: self.new_id(), acquired_at }
    }

    /// On a test's clock, the background runs only when a call comes by.
    pub fn catch_up(&self) {
        self.host.catch_up(Instant::default());
    }

    pub fn spawn(&self, work: impl Future<Output = ()> + Send + 'static) {
        self.host.scheduler().spawn(work).detach();
    }

    /// The same for work that `close` should wait for, in case the process is about to exit.
    pub fn spawn_cleanup(&self, work: impl Future<Output = ()> + Send + 'static) {
        let cleanups = self.cleanups.clone();
        cleanups.fetch_add(1, Ordering::Relaxed);
        self.spawn(async move {
            work.await;
            cleanups.fetch_sub(1, Ordering::Relaxed);
        });
    }

    /// Ends when the events and warnings so far are delivered, or at the timeout.
    pub async fn flush(&self) {
        self.host.timeout_at(self.deadline(), self.notifier.flush()).await;
    }

    /// Sends `request` until it is answered, or can't be by `deadline`.
    ///
    /// `unanswered` becomes true if a copy of it may have landed, or may yet, with no reply seen.
    /// It is right even if this future is dropped.
    pub async fn call(&self, request: Request, deadline: Instant, unanswered: &mut bool) -> Answer {
        match self.send(&request, deadline, unanswered).await {
            Err(failure) => Box::pin(self.retry(&request, failure, deadline, unanswered)).await,
            answer => answer,
        }
    }

    async fn send(&self, request: &Request, deadline: Instant, unanswered: &mut bool) -> Answer {
        if may_block().await
            && let Some(answer) = self.dispatcher.exchange(request, deadline)
        {
            return answer;
        }
        let pending = self.dispatcher.submit(request.clone(), deadline);
        let mut in_flight = InFlight { pending, unanswered: Some(unanswered) };
        let answer = in_flight.pending.answer().await;
        in_flight.unanswered = None;
        answer
    }

    async fn retry(
        &self,
        request: &Request,
        mut failure: Failure,
        deadline: Instant,
        unanswered: &mut bool,
    ) -> Answer {
        let (mut retries, mut last) = (Retries::new(), None);
        loop {
            *unanswered |= failure.may_have_landed;
            // Every other write names what it replaces. A second of these could hit the next holder.
            let may_repeat = !(*unanswered && matches!(request.op, Op::Clear));
            if !(may_repeat && retries.allow(&self.host, failure.kind, deadline).await) {
                return Err(more_telling(failure, last));
            }
            last = Some(failure);
            failure = match self.send(request, deadline, unanswered).await {
                Err(failure) => failure,
                answer => return answer,
            };
        }
    }

    /// A call that leaves nothing to clean up if it goes unanswered.
    pub async fn ask(&self, key: &Arc<Key>, op: Op) -> Answer {
        self.call(Request::new(key, op), self.deadline(), &mut false).await
    }

    pub async fn inspect(&self, key: &Arc<Key>) -> Result<Option<Entry>, Failure> {
        self.ask(key, Op::Inspect).await?.inspected()
    }

    /// True if something was there.
    pub async fn clear(&self, key: &Arc<Key>) -> Result<bool, Failure> {
        self.ask(key, Op::Clear).await?.cleared()
    }

    /// A store's failure as the user sees it.
    pub fn explain(&self, key: &Key, failure: Failure) -> Error {
        let (label, is_permanent) = (self.dispatcher.label(key.server), failure.is_permanent());
        let (message, hint) = match failure.kind {
            FailureKind::TimedOut => (
                format!("{label} did not answer within {}", format_duration(self.timeout)),
                failure.hint.or_else(|| self.store.silence_hint(key.server).map(Into::into)),
            ),
            _ => (format!("{label} {}", failure.message), failure.hint),
        };
        let error = Error::store(message).with_cause(failure.cause).permanent(is_permanent);
        hint.into_iter().fold(error.busy(failure.kind == FailureKind::Busy), Error::with_hint)
    }

    /// The same, and the event callback hears of it.
    pub fn report(&self, key: &Key, failure: Failure) -> Error {
        let error = self.explain(key, failure);
        self.notifier.failure(key.lock_name(), &error);
        error
    }
}
