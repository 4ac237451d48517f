//! How any thread reaches one JavaScript thread, which is woken once for however many messages
//! have gathered.

use std::mem;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use napi::bindgen_prelude::Function;
use napi::threadsafe_function::{ThreadsafeFunction, ThreadsafeFunctionCallMode};
use napi::{Env, Result, Status, check_status, sys};

use crate::convert::Reply;

pub enum Message {
    /// This call's future can go on.
    Wake(u32),
    /// News for this subscriber.
    Notice(u32, Reply),
    /// This subscriber will hear no more.
    Forget(u32),
    Warning(String),
}

pub struct Mailbox {
    /// `None` once the JavaScript thread has ended.
    messages: Mutex<Option<Vec<Message>>>,
    /// Weak: by itself it does not keep the event loop alive.
    bell: ThreadsafeFunction<(), (), (), Status, false, true>,
}

impl Mailbox {
    pub fn new(on_mail: Function<(), ()>) -> Result<Arc<Self>> {
        let bell = on_mail.build_threadsafe_function().weak().build()?;
        Ok(Arc::new(Self { messages: Mutex::new(Some(Vec::new())), bell }))
    }

    pub fn post(&self, message: Message) {
        let waiting = self.messages().as_mut().map(|messages| {
            messages.push(message);
            messages.len()
        });
        if waiting == Some(1) {
            self.bell.call((), ThreadsafeFunctionCallMode::NonBlocking);
        }
    }

    pub fn take(&self) -> Vec<Message> {
        self.messages().as_mut().map(mem::take).unwrap_or_default()
    }

    /// Leaves the wake-ups for the event loop's next turn.
    pub fn take_news(&self) -> Vec<Message> {
        let is_news = |message: &mut Message| !matches!(message, Message::Wake(_));
        self.messages().iter_mut().flat_map(|messages| messages.extract_if(.., is_news)).collect()
    }

    pub fn close(&self) {
        self.messages().take();
    }

    pub fn keep_loop_alive(&self, env: &Env, alive: bool) -> Result<()> {
        if self.bell.aborted() {
            return Ok(());
        }
        let set = if alive {
            sys::napi_ref_threadsafe_function
        } else {
            sys::napi_unref_threadsafe_function
        };
        // SAFETY: an `Env` exists only on its own thread, which is the one that would free the
        // function, and has not.
        check_status!(unsafe { set(env.raw(), self.bell.raw()) })
    }

    fn messages(&self) -> MutexGuard<'_, Option<Vec<Message>>> {
        self.messages.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// A JavaScript callback, as the core holds it. Dropping this lets the callback be collected.
pub struct Subscriber {
    pub mailbox: Arc<Mailbox>,
    pub id: u32,
}

impl Subscriber {
    pub fn notify(&self, news: Reply) {
        self.mailbox.post(Message::Notice(self.id, news));
    }
}

impl Drop for Subscriber {
    fn drop(&mut self) {
        self.mailbox.post(Message::Forget(self.id));
    }
}
