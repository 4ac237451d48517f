//! Calls user code: the event callback, lost callbacks and the logger. None of it runs on a thread
//! that renewals need.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering, fence};
use std::time::Duration;

use futures_channel::oneshot;
use tslock_rules::error::Error;
use tslock_rules::event::{Event, EventKind};
use tslock_rules::outcome::Skip;
use tslock_runtime::{SerialQueue, ThreadPool, UserCode, callback_threads, may_run_user_code};

/// Bounds the memory that a stuck callback can take.
const LONGEST_BACKLOG: usize = 100_000;

pub type Listener = Arc<UserCode<Box<dyn Fn(&Event) + Send + Sync>>>;
pub type Callback = UserCode<Box<dyn FnOnce() + Send>>;

thread_local! {
    static IS_DELIVERING: Cell<bool> = const { Cell::new(false) };
    static IS_TELLING_LOSS: Cell<bool> = const { Cell::new(false) };
}

pub fn is_in_callback() -> bool {
    IS_DELIVERING.get() || IS_TELLING_LOSS.get()
}

enum Notice {
    Event(Event),
    Warning(String),
    Flush(oneshot::Sender<()>),
}

pub struct Notifier {
    events: Option<Arc<SerialQueue<Notice>>>,
    warnings: Arc<SerialQueue<Notice>>,
    /// Apart from the events, so that a slow listener never holds up news of a loss.
    losses: Arc<ThreadPool>,
    /// Each loss whose callbacks have yet to end holds a clone.
    untold: Arc<()>,
    overflowed: AtomicBool,
}

impl Notifier {
    pub fn new(listener: Option<Listener>) -> Self {
        let queue = |listener: Option<Listener>| {
            SerialQueue::new(callback_threads(), move |notice| {
                IS_DELIVERING.set(true);
                deliver(notice, listener.as_ref());
                IS_DELIVERING.set(false);
            })
        };
        Self {
            events: listener.map(|listener| queue(Some(listener))),
            warnings: queue(None),
            losses: callback_threads(),
            untold: Arc::default(),
            overflowed: AtomicBool::new(false),
        }
    }

    /// `fill` adds what the kind has besides a name. It costs nothing without a listener.
    pub fn event(&self, kind: EventKind, name: &str, fill: impl FnOnce(&mut Event)) {
        let Some(events) = &self.events else { return };
        if events.backlog() < LONGEST_BACKLOG {
            let mut event = Event::new(kind, name);
            fill(&mut event);
            events.push(Notice::Event(event));
        } else if !self.overflowed.swap(true, Ordering::Relaxed) {
            self.warn("the event callback is not keeping up, so events are being dropped".into());
        }
    }

    pub fn skip(&self, name: &str, Skip { reason, holder, .. }: &Skip, elapsed: Duration) {
        contain(|| log::info!(target: "tslock", "skipped {name:?}: {reason} ({holder})"));
        self.event(EventKind::Skipped, name, |event| {
            event.holder = Some(holder.clone());
            event.reason = Some(*reason);
            event.elapsed = Some(elapsed);
        });
    }

    pub fn failure(&self, name: &str, error: &Error) {
        self.event(EventKind::Error, name, |event| {
            event.error = Some(error.clone());
        });
    }

    pub fn loss(&self, name: &str, error: Error, callbacks: Vec<Callback>) {
        let warning = error.to_string();
        self.event(EventKind::Lost, name, |event| {
            event.error = Some(error);
        });
        if !callbacks.is_empty() {
            let untold = self.untold.clone();
            // This can't fail: a thread is kept for it from before the first lock is taken.
            let _ = self.losses.run(|| {
                IS_TELLING_LOSS.set(true);
                callbacks.into_iter().map(UserCode::into_inner).for_each(contain);
                IS_TELLING_LOSS.set(false);
                drop(untold);
            });
        }
        self.warn(warning);
    }

    pub fn warn(&self, message: String) {
        if may_run_user_code() {
            deliver(Notice::Warning(message), None);
        } else if self.warnings.backlog() < LONGEST_BACKLOG {
            self.warnings.push(Notice::Warning(message));
        }
    }

    /// Whether every callback so far has run to its end.
    pub fn is_idle(&self) -> bool {
        let is_told = Arc::strong_count(&self.untold) == 1;
        // What those callbacks wrote must be seen by whoever asked.
        fence(Ordering::Acquire);
        is_told && self.events.iter().chain([&self.warnings]).all(|queue| queue.is_idle())
    }

    /// Ends when the events and warnings so far are delivered, or at once inside a callback.
    pub async fn flush(&self) {
        for queue in self.events.iter().chain([&self.warnings]) {
            if !IS_DELIVERING.get() && !queue.is_idle() {
                let (done, flushed) = oneshot::channel();
                queue.push(Notice::Flush(done));
                let _ = flushed.await;
            }
        }
    }
}

fn deliver(notice: Notice, listener: Option<&Listener>) {
    contain(|| match notice {
        Notice::Event(event) => listener.into_iter().for_each(|listener| listener(&event)),
        Notice::Warning(message) => log::warn!(target: "tslock", "{message}"),
        Notice::Flush(done) => drop(done),
    });
}

/// The panic hook has already reported a panic, and it must go no further.
fn contain(user_code: impl FnOnce()) {
    let _ = catch_unwind(AssertUnwindSafe(user_code));
}
