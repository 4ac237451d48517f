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
use tslock::binding::WeakCore;

use crate::convert::{Failure, Outcome, Reply};
use crate::mailbox::{Mailbox, Message, Subscriber};
use crate::{contain, warnings};

pub struct Driver {
    mailbox: Arc<Mailbox>,
    /// By the numbers that JavaScript gave them.
    calls: RefCell<HashMap<u32, Call>>,
    clients: RefCell<Vec<WeakCore>>,
}

struct Call {
    future: LocalBoxFuture<'static, Outcome>,
    waker: Waker,
}

struct CallWaker {
    mailbox: Arc<Mailbox>,
    id: u32,
}

impl Wake for CallWaker {
    fn wake(self: Arc<Self>) {
        self.mailbox.post(Message::Wake(self.id));
    }
}

impl Call {
    fn poll(&mut self) -> Poll<Outcome> {
        self.future.poll_unpin(&mut Context::from_waker(&self.waker))
    }
}

impl Driver {
    /// Takes the call's first step at once, so that its request is on its way before this returns.
    pub fn start(&self, id: u32, work: impl Future<Output = Outcome> + 'static) {
        let future = AssertUnwindSafe(work)
            .catch_unwind()
            .map(|outcome| outcome.unwrap_or_else(|_| Err(Failure::panicked())))
            .boxed_local();
        let waker = Arc::new(CallWaker { mailbox: self.mailbox.clone(), id }).into();
        let mut call = Call { future, waker };
        if let Poll::Ready(outcome) = call.poll() {
            call.future = ready(outcome).boxed_local();
            call.waker.wake_by_ref();
        }
        self.calls.borrow_mut().insert(id, call);
    }

    pub fn subscriber(&self, id: u32) -> Subscriber {
        Subscriber { mailbox: self.mailbox.clone(), id }
    }

    /// Has the client's leases end with this thread.
    pub fn adopt(&self, client: WeakCore) {
        let mut clients = self.clients.borrow_mut();
        if clients.len() == clients.capacity() {
            clients.retain(|client| !client.is_gone());
        }
        clients.push(client);
    }

    /// A wake-up may outlive its call.
    fn advance(&self, id: u32) -> Option<Outcome> {
        let mut calls = self.calls.borrow_mut();
        let Poll::Ready(outcome) = calls.get_mut(&id)?.poll() else { return None };
        calls.remove(&id);
        Some(outcome)
    }

    fn shut_down(&self) {
        warnings::remove_reader(&self.mailbox);
        self.mailbox.close();
        self.calls.take();
        self.clients.take().iter().for_each(WeakCore::abandon);
    }
}

#[napi(catch_unwind)]
pub fn open(env: &Env, on_mail: Function<(), ()>) -> Result<External<Rc<Driver>>> {
    let mailbox = Mailbox::new(on_mail)?;
    let driver =
        Rc::new(Driver { mailbox, calls: RefCell::default(), clients: RefCell::default() });
    // Node runs this before it finalizes the addon's objects, so those find their locks abandoned.
    env.add_env_cleanup_hook(driver.clone(), |driver| contain(|| driver.shut_down()))?;
    warnings::add_reader(&driver.mailbox);
    Ok(External::new(driver))
}

/// Hands over what is in the mailbox. A call ends and is settled in one step, so no cancellation
/// can come between the two.
#[napi(catch_unwind)]
pub fn deliver(
    driver: &External<Rc<Driver>>,
    resolve: Function<FnArgs<(u32, Reply)>, ()>,
    reject: Function<FnArgs<(u32, Failure)>, ()>,
    notify: Function<FnArgs<(u32, Reply)>, ()>,
    forget: Function<u32, ()>,
    warn: Function<String, ()>,
) -> Result<()> {
    let hand_over = |message| match message {
        Message::Wake(id) => match driver.advance(id) {
            Some(Ok(reply)) => resolve.call((id, reply).into()),
            Some(Err(failure)) => reject.call((id, failure).into()),
            None => Ok(()),
        },
        Message::Notice(id, news) => notify.call((id, news).into()),
        Message::Forget(id) => forget.call(id),
        Message::Warning(text) => warn.call(text),
    };
    driver.mailbox.take().into_iter().try_for_each(hand_over)?;
    // The calls' last events and warnings, which must arrive before their callers go on, or exit.
    driver.mailbox.take_news().into_iter().try_for_each(hand_over)
}

#[napi(catch_unwind)]
pub fn cancel(driver: &External<Rc<Driver>>, id: u32) {
    driver.calls.borrow_mut().remove(&id);
}

#[napi(catch_unwind)]
pub fn keep_alive(env: &Env, driver: &External<Rc<Driver>>, alive: bool) -> Result<()> {
    driver.mailbox.keep_loop_alive(env, alive)
}
