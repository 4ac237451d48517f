//! Runs one JavaScript thread's calls.

use std::cell::RefCell;
use std::future::ready;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};

use futures_util::FutureExt;
use futures_util::future::LocalBoxFuture;
use napi::bindgen_prelude::{FnArgs, Function};
use napi::{Env, Result};
use napi_derive::napi;
use slab::Slab;
use tslock::binding::{WeakClientHandle, do_local_io, has_local_io};

use crate::convert::{Batch, CallResult, LazyValue, RawError};
use crate::kept::Kept;
use crate::logger;
use crate::panics::contain;
use crate::queue::{MessageQueue, Notice, Subscriber};

/// Well within the most arguments that a function can take.
const LARGEST_BATCH: usize = 1000;

pub struct Driver {
    queue: Arc<MessageQueue>,
    calls: RefCell<Slab<LocalBoxFuture<'static, CallResult>>>,
    /// One for each number that a call has had. A wake-up that outlives its call does no harm.
    wakers: RefCell<Vec<Waker>>,
    clients: RefCell<Vec<WeakClientHandle>>,
}

struct CallWaker {
    queue: Arc<MessageQueue>,
    id: u32,
}

impl Wake for CallWaker {
    fn wake(self: Arc<Self>) {
        self.queue.wake(self.id);
    }
}

impl Driver {
    /// Takes the call's first step at once, so that its request goes out even if the loop then blocks.
    pub fn start(&self, work: impl Future<Output = CallResult> + 'static) -> u32 {
        let id = self.calls.borrow_mut().insert(work.boxed_local());
        if id == self.wakers.borrow().len() {
            let waker = CallWaker { queue: self.queue.clone(), id: id as u32 };
            self.wakers.borrow_mut().push(Arc::new(waker).into());
        }
        if let Some(outcome) = self.poll(id) {
            self.calls.borrow_mut()[id] = ready(outcome).boxed_local();
            self.queue.wake(id as u32);
        }
        id as u32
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

    fn poll(&self, id: usize) -> Option<CallResult> {
        let (mut calls, wakers) = (self.calls.borrow_mut(), self.wakers.borrow());
        let (call, mut context) = (calls.get_mut(id)?, Context::from_waker(&wakers[id]));
        match catch_unwind(AssertUnwindSafe(|| call.poll_unpin(&mut context))) {
            Ok(Poll::Ready(outcome)) => Some(outcome),
            Ok(Poll::Pending) => None,
            Err(_) => Some(Err(RawError::panicked())),
        }
    }

    fn advance(&self, id: u32) -> Option<CallResult> {
        let outcome = self.poll(id as usize)?;
        drop(self.calls.borrow_mut().remove(id as usize));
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
pub fn open(env: &Env, on_message: Function<(), ()>, wants_info: bool) -> Result<Kept<Driver>> {
    let (calls, wakers, clients) = Default::default();
    let queue = MessageQueue::new(on_message)?;
    let driver = Kept::new(Driver { queue, calls, wakers, clients });
    // Node runs this before it finalizes the addon's objects, so those find their locks abandoned.
    env.add_env_cleanup_hook(driver.clone(), |driver| contain(|| driver.shut_down()))?;
    logger::add_reader(&driver.queue, wants_info);
    Ok(driver)
}

/// Does this thread's I/O, and hands over what is in the queue. No user's code runs between a call's
/// end and `settle`, so no cancellation can come there. True if it should run again on the next turn.
#[napi(catch_unwind)]
pub fn deliver(
    driver: Kept<Driver>,
    settle: Function<Batch, ()>,
    notify: Function<FnArgs<(u32, LazyValue)>, ()>,
    unsubscribe: Function<u32, ()>,
    log: Function<FnArgs<(bool, String)>, ()>,
) -> Result<bool> {
    let hand_over = |notice| match notice {
        Notice::Value(id, value) => notify.call((id, value).into()),
        Notice::Unsubscribe(id) => unsubscribe.call(id),
        Notice::Log { is_warning, text } => log.call((is_warning, text).into()),
    };
    let woken = driver.queue.take_wakes_after(do_local_io);
    driver.queue.take_notices().into_iter().try_for_each(hand_over)?;
    for ids in woken.chunks(LARGEST_BATCH) {
        let ended = Vec::from_iter(ids.iter().filter_map(|&id| Some((id, driver.advance(id)?))));
        if !ended.is_empty() {
            settle.call(Batch(ended))?;
        }
    }
    // The calls' last events and warnings, which must arrive before their callers go on, or exit.
    driver.queue.take_notices().into_iter().try_for_each(hand_over)?;
    Ok(has_local_io())
}

#[napi(catch_unwind)]
pub fn cancel(driver: Kept<Driver>, id: u32) {
    driver.calls.borrow_mut().try_remove(id as usize);
}

#[napi(catch_unwind)]
pub fn keep_alive(env: &Env, driver: Kept<Driver>, alive: bool) -> Result<()> {
    driver.queue.keep_loop_alive(env, alive)
}
