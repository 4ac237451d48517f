//! Gives the SDK deadlines, and a runtime that is apart from the application's.
//!
//! The SDK runs on a thread of ours, where signals are blocked, and callers only wait on a channel.
//! It has tasks that retry for ever and that only the end of their runtime stops, such as the one
//! that opens a misspelt bucket. So each login has its own, and the clients of one URL share it.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, Weak, mpsc};
use std::time::Duration;
use std::{io, thread};

use futures_channel::oneshot;
use tokio::runtime::{Builder, Handle};
use tokio::task::JoinHandle;
use tokio::time::{sleep, timeout};

use super::job::{Job, Turn};
use super::link::{LOGIN_HINT, Link};
use super::target::Target;
use crate::rules::Instant;
use crate::runtime::{PerProcess, lock, without_signals};
use crate::store::api::{Failure, FailureKind};

const DROP_AFTER: Duration = Duration::from_secs(60);
const SUSPECT_AFTER: Duration = Duration::from_secs(1);
/// A session has at least this long to get its first answer, however soon its callers give up.
const TIME_TO_START: Duration = Duration::from_secs(5);

/// This process's way to one target: a session, replaced when it stops working.
pub struct Line {
    target: Arc<Target>,
    session: Mutex<Option<Arc<Session>>>,
}

/// A thread with a runtime, which ends when this is dropped.
struct Session {
    link: Arc<Link>,
    runtime: Handle,
    _stop: oneshot::Sender<()>,
}

impl Line {
    pub fn to(target: &Arc<Target>) -> Arc<Self> {
        static LINES: PerProcess<Mutex<Vec<Weak<Line>>>> = PerProcess::new();
        let mut lines = lock(LINES.get(|_| Mutex::default()));
        lines.retain(|line| line.strong_count() > 0);
        let shared = lines.iter().filter_map(Weak::upgrade).find(|line| line.target == *target);
        shared.unwrap_or_else(|| {
            let line = Arc::new(Self { target: target.clone(), session: Mutex::default() });
            lines.push(Arc::downgrade(&line));
            line
        })
    }

    /// Runs `job`, and stops it if it has not ended by `deadline`.
    pub fn run<T: Send + 'static>(
        self: &Arc<Self>,
        job: impl Job<T>,
        deadline: Instant,
    ) -> Result<T, Failure> {
        let (tell, told) = mpsc::sync_channel(1);
        let call = self.begin(job, deadline, move |result| drop(tell.send(result)))?;
        match told.recv_timeout(call.time_left()) {
            Ok(result) => call.end(result),
            Err(mpsc::RecvTimeoutError::Timeout) => call.give_up(),
            Err(mpsc::RecvTimeoutError::Disconnected) => call.end(Err(broke_the_sdk())),
        }
    }

    /// The same with no waiting: `done` gets the result, on the session's thread.
    pub fn start<T: Send + 'static>(
        self: &Arc<Self>,
        job: impl Job<T>,
        deadline: Instant,
        done: impl FnOnce(Result<T, Failure>) + Send + 'static,
    ) {
        let (tell, told) = oneshot::channel();
        let call = match self.begin(job, deadline, move |result| drop(tell.send(result))) {
            Ok(call) => call,
            Err(failure) => return done(Err(failure)),
        };
        call.session.runtime.clone().spawn(async move {
            done(match timeout(call.time_left(), told).await {
                Ok(result) => call.end(result.unwrap_or_else(|_| Err(broke_the_sdk()))),
                Err(_) => call.give_up(),
            });
        });
    }

    fn begin<T: Send + 'static>(
        self: &Arc<Self>,
        job: impl Job<T>,
        deadline: Instant,
        tell: impl FnOnce(Result<T, Failure>) + Send + 'static,
    ) -> Result<Call, Failure> {
        let session = (self.session(deadline))
            .map_err(|error| Failure::new(format!("can't be reached with no thread: {error}")))?;
        let (heard, now) = (session.link.last_answer(), Instant::now());
        let is_suspect = heard.is_some_and(|heard| heard.until(now) >= SUSPECT_AFTER);
        let deadline = match heard {
            // Silence on a suspect session must leave time to try a new one.
            Some(_) if is_suspect => now + now.until(deadline) / 2,
            Some(_) => deadline,
            // A wrong password shows only as silence. An async caller must hear that nothing was
            // sent before its own timer fires, or it would go on logging in to remove an orphan.
            None => now + now.until(deadline) / 50 * 49,
        };
        let turn = Arc::new(Turn::new(session.link.clone(), deadline));
        let jobs_turn = turn.clone();
        // The SDK's futures are large, so they are not made on the caller's stack.
        let task = session.runtime.spawn(async move { tell(Box::pin(job.run(jobs_turn)).await) });
        Ok(Call { line: self.clone(), session, turn, task, heard, is_suspect })
    }

    pub fn silence_hint(&self) -> &'static str {
        lock(&self.session).as_ref().map_or(LOGIN_HINT, |session| session.link.silence_hint())
    }

    fn session(self: &Arc<Self>, deadline: Instant) -> io::Result<Arc<Session>> {
        let mut current = lock(&self.session);
        if let Some(session) = current.as_ref().filter(|session| !session.link.has_failed()) {
            return Ok(session.clone());
        }
        let session = Session::start()?;
        session.runtime.spawn(session.link.clone().log_in(self.target.clone(), deadline));
        session.runtime.spawn(retire_when_idle(
            Arc::downgrade(self),
            session.link.clone(),
            deadline,
        ));
        Ok(current.insert(Arc::new(session)).clone())
    }

    /// Later calls get a new session. Those under way keep this one until they end.
    fn retire(&self, link: &Link) {
        lock(&self.session).take_if(|session| session.link.id == link.id);
    }
}

/// Ends an unused session, and with it the SDK's polling and reconnecting.
async fn retire_when_idle(line: Weak<Line>, link: Arc<Link>, first_deadline: Instant) {
    let mut pause = Instant::now().until(first_deadline).max(TIME_TO_START);
    while !pause.is_zero() {
        sleep(pause).await;
        let end = link.last_answer().map(|heard| heard + DROP_AFTER);
        pause = Instant::now().until(end.unwrap_or_default());
    }
    if let Some(line) = line.upgrade() {
        line.retire(&link);
    }
}

impl Session {
    fn start() -> io::Result<Self> {
        static STARTED: AtomicU64 = AtomicU64::new(0);
        let (stop, stopped) = oneshot::channel();
        let (tell, told) = mpsc::channel();
        // The runtime never leaves its thread: dropping it within an application's would panic.
        let run = move || match Builder::new_current_thread().enable_all().build() {
            Ok(runtime) => {
                let _ = tell.send(Ok(runtime.handle().clone()));
                let _ = runtime.block_on(stopped);
            }
            Err(error) => drop(tell.send(Err(error))),
        };
        without_signals(|| thread::Builder::new().name("tslock-couchbase".into()).spawn(run))?;
        let link = Arc::new(Link::new(STARTED.fetch_add(1, Ordering::Relaxed)));
        Ok(Self { link, runtime: told.recv().map_err(io::Error::other)??, _stop: stop })
    }
}

/// A job under way.
struct Call {
    line: Arc<Line>,
    session: Arc<Session>,
    turn: Arc<Turn>,
    task: JoinHandle<()>,
    /// When the session had last been answered, as the job began.
    heard: Option<Instant>,
    is_suspect: bool,
}

impl Call {
    fn time_left(&self) -> Duration {
        Instant::now().until(self.turn.deadline)
    }

    fn give_up<T>(self) -> Result<T, Failure> {
        // The first read is left to finish. Stopped while it looks up the collection, it would
        // leave the SDK waiting for that for ever.
        if self.session.link.last_answer().is_some() {
            self.task.abort();
        }
        self.end(Err(Failure::timed_out().in_doubt()))
    }

    /// Retires the session if a failure speaks against it.
    fn end<T>(self, result: Result<T, Failure>) -> Result<T, Failure> {
        result.map_err(|mut failure| {
            let link = &self.session.link;
            let timed_out = failure.kind == FailureKind::TimedOut;
            // While other requests are answered, a timeout is one node's trouble.
            let is_silent = timed_out && self.heard.is_some() && link.last_answer() == self.heard;
            if failure.kind == FailureKind::Dropped || link.has_failed() || is_silent {
                self.line.retire(link);
            }
            if timed_out {
                failure.hint = Some(link.silence_hint().into());
                failure.kind = if self.is_suspect { FailureKind::Dropped } else { failure.kind };
            }
            if failure.may_have_landed { self.turn.doubt(failure) } else { failure }
        })
    }
}

fn broke_the_sdk() -> Failure {
    Failure::new("broke its SDK").kind(FailureKind::Dropped).in_doubt()
}
