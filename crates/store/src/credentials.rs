//! Credentials that rotate. One fetch serves all of a client's connections.

use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::Duration;

use tslock_rules::Instant;
use tslock_runtime::{PerProcess, ThreadPool, lock};

use crate::api::Failure;

/// After a failure to replace credentials that are still good.
const RETRY_AFTER: Duration = Duration::from_secs(30);

pub struct Fetched<T> {
    pub credentials: T,
    /// When to fetch the next. These go on serving meanwhile, unless they have run out.
    pub renew_after: Duration,
    pub lifetime: Duration,
}

pub trait Source: Send + Sync + 'static {
    type Credentials: Send + Sync;

    fn fetch(&self) -> Result<Fetched<Self::Credentials>, Failure>;

    /// The hint for a fetch that outlasts a call. `None` if it can't, and so needs no thread.
    fn slowness_hint(&self) -> Option<&'static str>;
}

pub struct CredentialCache<S: Source> {
    pub source: Arc<S>,
    shared: PerProcess<Arc<Shared<S::Credentials>>>,
}

type Shared<T> = (Mutex<State<T>>, Condvar);

struct State<T> {
    current: Option<Arc<T>>,
    renew_at: Instant,
    good_until: Instant,
    is_fetching: bool,
    failure: Option<Failure>,
}

impl<S: Source> CredentialCache<S> {
    pub fn new(source: S) -> Self {
        Self { source: Arc::new(source), shared: PerProcess::new() }
    }

    /// It waits only if the last have run out, or are those that the server has `refused`.
    pub fn get(
        &self,
        refused: Option<&Arc<S::Credentials>>,
        deadline: Instant,
    ) -> Result<Arc<S::Credentials>, Failure> {
        let shared = self.shared.get(|_| Arc::default());
        let (mut state, now) = (lock(&shared.0), tslock_runtime::now());
        let hint = self.source.slowness_hint();
        if state.needs_fetch(refused, now) {
            if hint.is_none() {
                state.note(self.source.fetch(), now);
            } else {
                let (source, shared) = (self.source.clone(), shared.clone());
                ThreadPool::named("credentials", 32).run(move || {
                    let fetched = source.fetch();
                    lock(&shared.0).note(fetched, tslock_runtime::now());
                    shared.1.notify_all();
                })?;
                (state.is_fetching, state.failure) = (true, None);
            }
        }
        // A slow fetch goes on after this call has given up, and its answer serves the next.
        let is_awaited = |state: &mut State<_>| state.is_fetching && state.current.is_none();
        let woken = shared.1.wait_timeout_while(state, now.until(deadline), is_awaited);
        let state = woken.unwrap_or_else(PoisonError::into_inner).0;
        let slow = || hint.into_iter().fold(Failure::timed_out(), Failure::hint);
        state.current.clone().ok_or_else(|| state.failure.clone().unwrap_or_else(slow))
    }
}

impl<T> Default for State<T> {
    fn default() -> Self {
        let (current, renew_at, good_until, is_fetching, failure) = Default::default();
        Self { current, renew_at, good_until, is_fetching, failure }
    }
}

impl<T> State<T> {
    fn needs_fetch(&mut self, refused: Option<&Arc<T>>, now: Instant) -> bool {
        let has_run_out = self.good_until <= now;
        self.current.take_if(|it| has_run_out || refused.is_some_and(|old| Arc::ptr_eq(old, it)));
        !self.is_fetching && (self.current.is_none() || self.renew_at <= now)
    }

    fn note(&mut self, fetched: Result<Fetched<T>, Failure>, now: Instant) {
        self.is_fetching = false;
        match fetched {
            Ok(Fetched { credentials, renew_after, lifetime }) => {
                self.current = Some(Arc::new(credentials));
                (self.renew_at, self.good_until) = (now + renew_after, now + lifetime);
            }
            Err(failure) => (self.failure, self.renew_at) = (Some(failure), now + RETRY_AFTER),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn they_outlast_a_failure_to_renew_them_but_not_their_lifetime() {
        let (secs, mut state) = (Duration::from_secs, State::default());
        let at = |second| Instant::default() + secs(second);
        state.note(
            Ok(Fetched { credentials: (), renew_after: secs(50), lifetime: secs(99) }),
            at(0),
        );
        assert!(!state.needs_fetch(None, at(49)) && state.needs_fetch(None, at(50)));
        state.note(Err(Failure::timed_out()), at(50));
        assert!(!state.needs_fetch(None, at(79)) && state.needs_fetch(None, at(80)));
        assert!(state.current.is_some());
        assert!(state.needs_fetch(None, at(99)) && state.current.is_none());
    }
}
