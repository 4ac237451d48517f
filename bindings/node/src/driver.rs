//! Runs one JavaScript thread's calls.

use std::cell::RefCell;
use std::collections::HashMap;
use std::future::ready;
use std::panic::AssertUnwindSafe;
use std::rc::Rc;
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};

use futures_util::FutureExt;
use futures_util::future::LocalBoxFuture;
use napi::bindgen_prelude::{External, FnArgs, Function};
use napi::{Env, Result};
use napi_derive::napi;
use tslock::binding::{WeakClientHandle, do_local_io, has_local_io};

use crate::convert::{CallResult, LazyValue, RawError};
use crate::logger;
use crate::panics::contain;
use crate::queue::{Message, MessageQueue, Subscriber};

pub struct Driver {
    queue: Arc<MessageQueue>,
    /// By the numbers that JavaScript gave them.
    calls: RefCell<HashMap<u32, Call>>,
    clients: RefCell<Vec<WeakClientHandle>>,
}

struct Call {
    future: LocalBoxFuture<'static, CallResult>,
    waker: Waker,
}

struct CallWaker {
    queue: Arc<MessageQueue>,
    id: u32,
}

impl Wake for CallWaker {
    fn wake(self: Arc<Self>) {
        self.queue.post(Message::Wake(self.id));
    }
}

impl Call {
    fn poll(&mut self) -> Poll<CallResult> {
        self.future.poll_unpin(&mut Context::from_waker(&self.waker))
    }
}

impl Driver {
    /// Takes the call's first step at once, so that its request goes out even if the loop then blocks.
    pub fn start(&self, id: u32, work: impl Future<Output = CallResult> + 'static) {
        let future = AssertUnwindSafe(work)
            .catch_unwind()
            .map(|outcome| outcome.unwrap_or_else(|_| Err(RawError::panicked())))
            .boxed_local();
        let waker = Arc::new(CallWaker { queue: self.queue.clone(), id }).into();
        let mut call = Call { future, waker };
        if let Poll::Ready(outcome) = call.poll() {
            call.future = ready(outcome).boxed_local();
            call.waker.wake_by_ref();
        }
        self.calls.borrow_mut().insert(id, call);
    }

    pub fn subscriber(&self, id: u32) -> Subscriber {
        Subscriber { queue: self.queue.clone(), id }
    }

    /// Has the client's leases end with this thread.
    pub fn adopt(&self, client: WeakClientHandle) {
        let mut clients = self.clients.borrow_mut();
        if clients.len() == clients.capacity() {
            clients.retain(|client| !client.is_gone());
        }
        clients.push(client);
    }

    /// A wake-up may outlive its call.
    fn advance(&self, id: u32) -> Option<CallResult> {
        let mut calls = self.calls.borrow_mut();
        let Poll::Ready(outcome) = calls.get_mut(&id)?.poll() else { return None };
        calls.remove(&id);
        Some(outcome)
    }

    fn shut_down(&self) {
        logger::remove_reader(&self.queue);
        self.queue.close();
        self.calls.take();
        self.clients.take().iter().for_each(WeakClientHandle::abandon);
    }
}

#[napi(catch_unwind)]
pub fn open(
    env: &Env,
    on_message: Function<(), ()>,
    wants_info: bool,
) -> Result<External<Rc<Driver>>> {
    let queue = MessageQueue::new(on_message)?;
    let driver = Rc::new(Driver { queue, calls: RefCell::default(), clients: RefCell::default() });
    // Node runs this before it finalizes the addon's objects, so those find their locks abandoned.
    env.add_env_cleanup_hook(driver.clone(), |driver| contain(|| driver.shut_down()))?;
    logger::add_reader(&driver.queue, wants_info);
    Ok(External::new(driver))
}

/// Does this thread's I/O, and hands over what is in the queue. A call ends and is settled in one
/// step, so no cancellation can come between the two. True if it should run again on the next turn.
#[napi(catch_unwind)]
pub fn deliver(
    driver: &External<Rc<Driver>>,
    resolve: Function<FnArgs<(u32, LazyValue)>, ()>,
    reject: Function<FnArgs<(u32, RawError)>, ()>,
    notify: Function<FnArgs<(u32, LazyValue)>, ()>,
    unsubscribe: Function<u32, ()>,
    log: Function<FnArgs<(bool, String)>, ()>,
) -> Result<bool> {
    let hand_over = |message| match message {
        Message::Wake(id) => match driver.advance(id) {
            Some(Ok(reply)) => resolve.call((id, reply).into()),
            Some(Err(raw)) => reject.call((id, raw).into()),
            None => Ok(()),
        },
        Message::Notify(id, value) => notify.call((id, value).into()),
        Message::Unsubscribe(id) => unsubscribe.call(id),
        Message::Log { is_warning, text } => log.call((is_warning, text).into()),
    };
    driver.queue.take_after(do_local_io).into_iter().try_for_each(hand_over)?;
    // The calls' last events and warnings, which must arrive before their callers go on, or exit.
    driver.queue.take_all_but_wakes().into_iter().try_for_each(hand_over)?;
    Ok(has_local_io())
}

#[napi(catch_unwind)]
pub fn cancel(driver: &External<Rc<Driver>>, id: u32) {
    driver.calls.borrow_mut().remove(&id);
}

#[napi(catch_unwind)]
pub fn keep_alive(env: &Env, driver: &External<Rc<Driver>>, alive: bool) -> Result<()> {
    driver.queue.keep_loop_alive(env, alive)
}
