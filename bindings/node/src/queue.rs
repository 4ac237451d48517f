//! How any thread reaches one JavaScript thread, which is woken once for however many messages
//! have gathered.

use std::mem;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use napi::bindgen_prelude::Function;
use napi::threadsafe_function::{ThreadsafeFunction, ThreadsafeFunctionCallMode};
use napi::{Env, Result, Status, check_status, sys};

use crate::convert::LazyValue;

pub enum Notice {
    /// A value for this subscriber.
    Value(u32, LazyValue),
    /// This subscriber will hear no more.
    Unsubscribe(u32),
    /// A line of the core's log.
    Log { is_warning: bool, text: String },
}

#[derive(Default)]
struct Messages {
    /// The calls whose futures can go on.
    woken: Vec<u32>,
    notices: Vec<Notice>,
}

pub struct MessageQueue {
    /// `None` once the JavaScript thread has ended.
    messages: Mutex<Option<Messages>>,
    /// Whether the JavaScript thread will take the messages without being woken again.
    is_awake: AtomicBool,
    /// Weak: by itself it does not keep the event loop alive.
    wake_loop: ThreadsafeFunction<(), (), (), Status, false, true>,
}

impl MessageQueue {
    pub fn new(on_message: Function<(), ()>) -> Result<Arc<Self>> {
        let wake_loop = on_message.build_threadsafe_function().weak().build()?;
        let (messages, is_awake) = (Mutex::new(Some(Messages::default())), AtomicBool::new(false));
        Ok(Arc::new(Self { messages, is_awake, wake_loop }))
    }

    pub fn wake(&self, id: u32) {
        self.add(|messages| messages.woken.push(id));
    }

    pub fn post(&self, notice: Notice) {
        self.add(|messages| messages.notices.push(notice));
    }

    fn add(&self, add: impl FnOnce(&mut Messages)) {
        let is_open = self.messages().as_mut().map(add).is_some();
        if is_open && !self.is_awake.swap(true, Ordering::SeqCst) {
            self.wake_loop.call((), ThreadsafeFunctionCallMode::NonBlocking);
        }
    }

    /// What `work` adds wakes nobody, so the caller must take the notices next.
    pub fn take_wakes_after(&self, work: impl FnOnce()) -> Vec<u32> {
        self.is_awake.store(true, Ordering::SeqCst);
        work();
        self.is_awake.store(false, Ordering::SeqCst);
        self.messages().as_mut().map(|it| mem::take(&mut it.woken)).unwrap_or_default()
    }

    pub fn take_notices(&self) -> Vec<Notice> {
        self.messages().as_mut().map(|it| mem::take(&mut it.notices)).unwrap_or_default()
    }

    pub fn close(&self) {
        self.messages().take();
    }

    pub fn keep_loop_alive(&self, env: &Env, alive: bool) -> Result<()> {
        if self.wake_loop.aborted() {
            return Ok(());
        }
        let set = if alive {
            sys::napi_ref_threadsafe_function
        } else {
            sys::napi_unref_threadsafe_function
        };
        // SAFETY: an `Env` exists only on its own thread, which is the one that would free the
        // function, and has not.
        check_status!(unsafe { set(env.raw(), self.wake_loop.raw()) })
    }

    fn messages(&self) -> MutexGuard<'_, Option<Messages>> {
        self.messages.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// A JavaScript callback, as the core holds it. Dropping this lets the callback be collected.
pub struct Subscriber {
    pub queue: Arc<MessageQueue>,
    pub id: u32,
}

impl Subscriber {
    pub fn notify(&self, value: LazyValue) {
        self.queue.post(Notice::Value(self.id, value));
    }
}

impl Drop for Subscriber {
    fn drop(&mut self) {
        self.queue.post(Notice::Unsubscribe(self.id));
    }
}
