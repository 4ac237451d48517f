//! How any thread reaches one JavaScript thread, which is woken once for however many messages
//! have gathered.

use std::mem;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use napi::bindgen_prelude::Function;
use napi::threadsafe_function::{ThreadsafeFunction, ThreadsafeFunctionCallMode};
use napi::{Env, Result, Status, check_status, sys};

use crate::convert::LazyValue;

pub enum Message {
    /// This call's future can go on.
    Wake(u32),
    /// A value for this subscriber.
    Notify(u32, LazyValue),
    /// This subscriber will hear no more.
    Unsubscribe(u32),
    /// A line of the core's log.
    Log { is_warning: bool, text: String },
}

pub struct MessageQueue {
    /// `None` once the JavaScript thread has ended.
    messages: Mutex<Option<Vec<Message>>>,
    /// Whether the JavaScript thread will take the messages without being woken again.
    is_awake: AtomicBool,
    /// Weak: by itself it does not keep the event loop alive.
    wake_loop: ThreadsafeFunction<(), (), (), Status, false, true>,
}

impl MessageQueue {
    pub fn new(on_message: Function<(), ()>) -> Result<Arc<Self>> {
        let wake_loop = on_message.build_threadsafe_function().weak().build()?;
        let (messages, is_awake) = (Mutex::new(Some(Vec::new())), AtomicBool::new(false));
        Ok(Arc::new(Self { messages, is_awake, wake_loop }))
    }

    pub fn post(&self, message: Message) {
        let is_open = self.messages().as_mut().map(|messages| messages.push(message)).is_some();
        if is_open && !self.is_awake.swap(true, Ordering::SeqCst) {
            self.wake_loop.call((), ThreadsafeFunctionCallMode::NonBlocking);
        }
    }

    /// Takes the messages, with those that `work` posts, which wake nobody.
    pub fn take_after(&self, work: impl FnOnce()) -> Vec<Message> {
        self.is_awake.store(true, Ordering::SeqCst);
        work();
        self.is_awake.store(false, Ordering::SeqCst);
        self.messages().as_mut().map(mem::take).unwrap_or_default()
    }

    /// Leaves the wake-ups for the event loop's next turn.
    pub fn take_all_but_wakes(&self) -> Vec<Message> {
        let is_taken = |message: &mut Message| !matches!(message, Message::Wake(_));
        self.messages().iter_mut().flat_map(|messages| messages.extract_if(.., is_taken)).collect()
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

    fn messages(&self) -> MutexGuard<'_, Option<Vec<Message>>> {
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
        self.queue.post(Message::Notify(self.id, value));
    }
}

impl Drop for Subscriber {
    fn drop(&mut self) {
        self.queue.post(Message::Unsubscribe(self.id));
    }
}
