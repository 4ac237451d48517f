//! Runs the SDK on a thread of ours, where signals are blocked, apart from any runtime of the
//! application's.
//!
//! The SDK has tasks that retry for ever and that only the end of their runtime stops, such as the
//! one that opens a misspelt bucket. So each login has its own, and the connections to one target
//! share it, whichever client they belong to.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, Weak, mpsc};
use std::time::Duration;
use std::{io, thread};

use async_lock::OnceCell;
use futures_channel::oneshot;
use tokio::runtime::{Builder, Handle};
use tslock_rules::Instant;
use tslock_runtime::{PerProcess, lock, without_signals};
use tslock_store::api::{Failure, FailureKind};

use super::login::{BUCKET_HINT, Handles, LOGIN_HINT, log_in};
use super::max_ttl::MaxTtl;
use super::target::Target;

/// A login has at least this long, however soon its callers give up.
const TIME_TO_LOG_IN: Duration = Duration::from_secs(5);

/// Its thread ends when it is dropped.
pub struct Sdk {
    pub runtime: Handle,
    pub state: Arc<State>,
    target: Arc<Target>,
    login_deadline: Instant,
    _stop: oneshot::Sender<()>,
}

/// What the SDK's tasks share with its callers.
#[derive(Default)]
pub struct State {
    /// How many requests have been answered.
    pub answers: AtomicU64,
    /// Whether new requests should go to a new login.
    pub is_retired: AtomicBool,
    pub max_ttl: MaxTtl,
    is_logged_in: AtomicBool,
    handles: OnceCell<Result<Arc<Handles>, Failure>>,
}

impl State {
    pub async fn handles(&self) -> Result<Arc<Handles>, Failure> {
        self.handles.wait().await.clone()
    }
}

impl Sdk {
    /// This process's SDK for `target`, once its collection has answered.
    pub fn logged_in(target: &Arc<Target>, deadline: Instant) -> Result<Arc<Self>, Failure> {
        let sdk = (Self::shared(target, deadline))
            .map_err(|error| Failure::new(format!("can't be reached with no thread: {error}")))?;
        match sdk.run(async |_| Ok(()), deadline) {
            Ok(()) => Ok(sdk),
            Err(failure) if failure.kind == FailureKind::TimedOut => {
                let is_logged_in = sdk.state.is_logged_in.load(Ordering::Relaxed);
                // The login goes on for the next caller.
                sdk.runtime.clone().spawn(async move {
                    tokio::time::sleep(tslock_runtime::now().until(sdk.login_deadline)).await;
                    drop(sdk);
                });
                Err(failure.hint(if is_logged_in { BUCKET_HINT } else { LOGIN_HINT }))
            }
            Err(failure) => Err(failure),
        }
    }

    /// Runs `work` after the login, and waits for it until `deadline`.
    pub fn run<T: Send + 'static, F: Future<Output = Result<T, Failure>> + Send>(
        &self,
        work: impl FnOnce(Arc<Handles>) -> F + Send + 'static,
        deadline: Instant,
    ) -> Result<T, Failure> {
        let ((tell, told), state) = (mpsc::channel(), self.state.clone());
        // The SDK's futures are large, so they are not made on the caller's stack.
        let result = async move { Box::pin(work(state.handles().await?)).await };
        let task = self.runtime.spawn(async move { drop(tell.send(result.await)) });
        let result = told.recv_timeout(tslock_runtime::now().until(deadline));
        task.abort();
        result.unwrap_or_else(|_| Err(Failure::timed_out()))
    }

    pub fn is_usable(&self) -> bool {
        match self.state.handles.get() {
            Some(login) => login.is_ok() && !self.state.is_retired.load(Ordering::Relaxed),
            None => tslock_runtime::now() < self.login_deadline,
        }
    }

    fn shared(target: &Arc<Target>, deadline: Instant) -> io::Result<Arc<Self>> {
        static RUNNING: PerProcess<Mutex<Vec<Weak<Sdk>>>> = PerProcess::new();
        let mut running = lock(RUNNING.get(|_| Mutex::default()));
        running.retain(|sdk| sdk.strong_count() > 0);
        let suits = |sdk: &Arc<Self>| sdk.target == *target && sdk.is_usable();
        if let Some(sdk) = running.iter().filter_map(Weak::upgrade).find(suits) {
            return Ok(sdk);
        }
        let sdk = Arc::new(Self::start(target.clone(), deadline)?);
        running.push(Arc::downgrade(&sdk));
        Ok(sdk)
    }

    fn start(target: Arc<Target>, deadline: Instant) -> io::Result<Self> {
        let ((stop, stopped), (tell, told)) = (oneshot::channel(), mpsc::channel());
        // The runtime never leaves its thread: dropping it within an application's would panic.
        let run = move || match Builder::new_current_thread().enable_all().build() {
            Ok(runtime) => {
                let _ = tell.send(Ok(runtime.handle().clone()));
                let _ = runtime.block_on(stopped);
            }
            Err(error) => drop(tell.send(Err(error))),
        };
        without_signals(|| thread::Builder::new().name("tslock-couchbase".into()).spawn(run))?;
        let (runtime, state) = (told.recv().map_err(io::Error::other)??, Arc::<State>::default());
        let (shared, to) = (state.clone(), target.clone());
        runtime.spawn(async move {
            let handles = Box::pin(log_in(&to, deadline, &shared.is_logged_in)).await;
            let _ = shared.handles.set(handles.map(Arc::new)).await;
        });
        let login_deadline = deadline.max(tslock_runtime::now() + TIME_TO_LOG_IN);
        Ok(Self { runtime, state, target, login_deadline, _stop: stop })
    }
}
