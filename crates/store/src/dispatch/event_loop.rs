//! Lets an event loop do its own I/O with a server that answers within moments.
//!
//! Handing a request to another thread, and its answer back, takes longer than such a round trip. So
//! the loop gets the worker, and steps it once a turn without ever blocking. A thread takes the worker
//! over if the answer is late, or if the loop is, so that a blocked loop holds up no renewal.

use std::cell::RefCell;
use std::sync::{Arc, Mutex};
use std::task::{Wake, Waker};

use tslock_runtime::{Host, Step, Timer, lock};

use super::spin::LONGEST_STAY;
use super::worker::Worker;

thread_local! {
    /// `None` on a thread that runs no event loop.
    static STAYS: RefCell<Option<Vec<Stay>>> = const { RefCell::new(None) };
}

struct Stay {
    worker: Arc<SharedWorker>,
    host: Arc<dyn Host>,
    timer: Timer,
}

/// It goes to whichever of the loop and the timer takes it out.
struct SharedWorker(Mutex<Option<Worker>>);

/// Runs a new worker on this thread's event loop if that is quicker, or else on a thread.
pub fn place(mut worker: Worker) {
    // A blocking call may come from a destructor, after the thread's own variables have gone.
    let has_loop = STAYS.try_with(|stays| stays.borrow().is_some()).unwrap_or(false);
    if !(has_loop && worker.try_stop_waiting()) {
        return worker.move_to_thread();
    }
    let host = worker.host().clone();
    let worker = Arc::new(SharedWorker(Mutex::new(Some(worker))));
    let timer = host.scheduler().wake_at(host.now() + LONGEST_STAY, Waker::from(worker.clone()));
    STAYS.with_borrow_mut(|stays| stays.get_or_insert_default().push(Stay { worker, host, timer }));
}

/// Does what I/O it can for this thread's calls, without waiting.
///
/// A thread that has called this must call it again, on each turn of its loop, for as long as
/// [`has_local_io`] is true. Polling a call can make that so.
pub fn do_local_io() {
    // Taken out, since an answer wakes its caller, whose waker might make a new call.
    let mut stays = STAYS.take().unwrap_or_default();
    stays.retain(|stay| stay.worker.step());
    STAYS.set(Some(stays));
}

/// Whether [`do_local_io`] has anything to do on this thread.
pub fn has_local_io() -> bool {
    STAYS.with_borrow(|stays| stays.as_ref().is_some_and(|stays| !stays.is_empty()))
}

impl SharedWorker {
    /// True if the loop still has it afterwards.
    fn step(&self) -> bool {
        let mut slot = lock(&self.0);
        match slot.as_mut().map(Worker::try_step) {
            Some(Some(Step::Finished)) => *slot = None,
            Some(None) => slot.take().into_iter().for_each(Worker::move_to_thread),
            _ => {}
        }
        slot.is_some()
    }
}

impl Wake for SharedWorker {
    fn wake(self: Arc<Self>) {
        let worker = lock(&self.0).take();
        worker.into_iter().for_each(Worker::move_to_thread);
    }
}

impl Drop for Stay {
    fn drop(&mut self) {
        self.worker.wake_by_ref();
        self.host.scheduler().cancel(self.timer);
    }
}
