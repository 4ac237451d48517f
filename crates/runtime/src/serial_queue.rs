//! Items that a thread pool handles one at a time, in order.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use super::mutex::lock;
use super::thread_pool::{Step, ThreadPool};

/// How many items are handled before other jobs get the thread.
const BATCH: usize = 64;

pub struct SerialQueue<T> {
    threads: Arc<ThreadPool>,
    handle: Box<dyn Fn(T) + Send + Sync>,
    state: Mutex<State<T>>,
}

struct State<T> {
    items: VecDeque<T>,
    is_running: bool,
}

impl<T: Send + 'static> SerialQueue<T> {
    /// `handle` must not panic.
    pub fn new(threads: Arc<ThreadPool>, handle: impl Fn(T) + Send + Sync + 'static) -> Arc<Self> {
        let state = Mutex::new(State { items: VecDeque::new(), is_running: false });
        Arc::new(Self { threads, handle: Box::new(handle), state })
    }

    pub fn backlog(&self) -> usize {
        lock(&self.state).items.len()
    }

    /// Whether every item so far has been handled.
    pub fn is_idle(&self) -> bool {
        !lock(&self.state).is_running
    }

    /// If no thread can be had, the item waits for the next push.
    pub fn push(self: &Arc<Self>, item: T) {
        let mut state = lock(&self.state);
        state.items.push_back(item);
        if !std::mem::replace(&mut state.is_running, true) {
            drop(state);
            let queue = self.clone();
            if self.threads.start(Box::new(move || queue.handle_batch())).is_err() {
                lock(&self.state).is_running = false;
            }
        }
    }

    fn handle_batch(&self) -> Step {
        let mut state = lock(&self.state);
        let count = state.items.len().min(BATCH);
        if count == 0 {
            state.items.shrink_to(BATCH);
            state.is_running = false;
            return Step::Finished;
        }
        let batch: Vec<_> = state.items.drain(..count).collect();
        drop(state);
        batch.into_iter().for_each(&self.handle);
        Step::Progressed
    }
}
