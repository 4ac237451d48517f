//! Threads for work that may block: I/O, name look-ups and callbacks.

use std::collections::{HashMap, VecDeque};
use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Condvar, Mutex, PoisonError, Weak};
use std::time::Duration;

use super::{PerProcess, lock, os};

const MOST_THREADS: usize = 4;
/// Longer than the default lease's renewal interval.
const LONGEST_IDLE: Duration = Duration::from_secs(15);

/// Returns true to be run again, after the jobs that are waiting.
type Job = Box<dyn FnMut() -> bool + Send>;

/// A few threads for one purpose, such as one server, shared by every client in the process.
/// However stuck they get, other purposes have their own. They start on demand and end when idle.
#[derive(Default)]
pub struct Crew {
    state: Mutex<CrewState>,
    work_waiting: Condvar,
}

#[derive(Default)]
struct CrewState {
    jobs: VecDeque<Job>,
    threads: usize,
    idle: usize,
}

impl Crew {
    pub fn named(purpose: &str) -> Arc<Self> {
        static CREWS: PerProcess<Mutex<HashMap<String, Weak<Crew>>>> = PerProcess::new();
        let mut crews = lock(CREWS.get(|_| Mutex::default()));
        crews.get(purpose).and_then(Weak::upgrade).unwrap_or_else(|| {
            let crew = Arc::new(Self::default());
            crews.retain(|_, crew| crew.strong_count() > 0);
            crews.insert(purpose.to_owned(), Arc::downgrade(&crew));
            crew
        })
    }

    /// Fails only if the crew has no thread and the system refuses one.
    pub fn run(self: &Arc<Self>, job: impl FnOnce() + Send + 'static) -> io::Result<()> {
        let mut job = Some(job);
        self.submit(Box::new(move || {
            job.take().into_iter().for_each(|job| job());
            false
        }))
    }

    fn submit(self: &Arc<Self>, job: Job) -> io::Result<()> {
        let mut state = lock(&self.state);
        if state.jobs.len() >= state.idle && state.threads < MOST_THREADS {
            let crew = self.clone();
            match os::spawn("tslock-worker", move || crew.work()) {
                Ok(()) => state.threads += 1,
                Err(error) if state.threads == 0 => return Err(error),
                Err(_) => {}
            }
        }
        state.jobs.push_back(job);
        drop(state);
        self.work_waiting.notify_one();
        Ok(())
    }

    fn work(&self) {
        let mut again = None;
        while let Some(mut job) = self.next_job(again.take()) {
            if catch_unwind(AssertUnwindSafe(&mut job)).unwrap_or(true) {
                again = Some(job);
            }
        }
    }

    fn next_job(&self, again: Option<Job>) -> Option<Job> {
        let mut state = lock(&self.state);
        state.jobs.extend(again);
        state.idle += 1;
        let woken =
            self.work_waiting.wait_timeout_while(state, LONGEST_IDLE, |s| s.jobs.is_empty());
        let mut state = woken.unwrap_or_else(PoisonError::into_inner).0;
        state.idle -= 1;
        let job = state.jobs.pop_front();
        state.threads -= usize::from(job.is_none());
        job
    }
}

/// Items that a crew handles in order, as many at a time as have gathered.
pub struct Queue<T> {
    crew: Arc<Crew>,
    largest_batch: usize,
    handle: Box<dyn Fn(Vec<T>) + Send + Sync>,
    state: Mutex<QueueState<T>>,
}

struct QueueState<T> {
    items: VecDeque<T>,
    with_crew: bool,
}

impl<T: Send + 'static> Queue<T> {
    pub fn new(
        crew: Arc<Crew>,
        largest_batch: usize,
        handle: impl Fn(Vec<T>) + Send + Sync + 'static,
    ) -> Arc<Self> {
        let state = Mutex::new(QueueState { items: VecDeque::new(), with_crew: false });
        Arc::new(Self { crew, largest_batch, handle: Box::new(handle), state })
    }

    pub fn len(&self) -> usize {
        lock(&self.state).items.len()
    }

    /// Whether every item so far has been handled.
    pub fn is_idle(&self) -> bool {
        !lock(&self.state).with_crew
    }

    /// If no thread can be had, the item waits for the next push.
    pub fn push(self: &Arc<Self>, item: T) {
        let mut state = lock(&self.state);
        state.items.push_back(item);
        if !std::mem::replace(&mut state.with_crew, true) {
            drop(state);
            let queue = self.clone();
            if self.crew.submit(Box::new(move || queue.handle_batch())).is_err() {
                lock(&self.state).with_crew = false;
            }
        }
    }

    fn handle_batch(&self) -> bool {
        let mut state = lock(&self.state);
        let count = state.items.len().min(self.largest_batch);
        if count == 0 {
            state.items.shrink_to(self.largest_batch);
            state.with_crew = false;
            return false;
        }
        let batch = state.items.drain(..count).collect();
        drop(state);
        (self.handle)(batch);
        true
    }
}
