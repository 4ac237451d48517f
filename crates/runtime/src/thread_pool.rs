//! Threads for work that may block: I/O, name look-ups and callbacks.

use std::collections::{HashMap, VecDeque};
use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Condvar, Mutex, PoisonError, Weak};
use std::time::Duration;

use super::fork::PerProcess;
use super::mutex::lock;
use super::os;

/// Longer than the default lease's renewal interval.
const LONGEST_IDLE: Duration = Duration::from_secs(15);

/// Work that is done a step at a time, so that many jobs can share a few threads.
pub type Job = Box<dyn FnMut() -> Step + Send>;

/// How far a job's step got. Unless it has finished, it runs again after those that are waiting.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    Progressed,
    /// It waited briefly for the outside world, and nothing came.
    Waited,
    Finished,
}

/// Threads for one purpose, such as one server, shared by every client in the process. However
/// stuck they get, other purposes have their own. They start on demand and end when idle.
pub struct ThreadPool {
    most_threads: usize,
    state: Mutex<State>,
    work_waiting: Condvar,
}

#[derive(Default)]
struct State {
    jobs: VecDeque<Job>,
    threads: usize,
    idle: usize,
    /// Threads start one after another, so that a burst of quick jobs needs only a few.
    is_growing: bool,
    keeps_a_thread: bool,
}

impl ThreadPool {
    pub fn named(purpose: &str, most_threads: usize) -> Arc<Self> {
        static POOLS: PerProcess<Mutex<HashMap<String, Weak<ThreadPool>>>> = PerProcess::new();
        let mut pools = lock(POOLS.get(|_| Mutex::default()));
        pools.get(purpose).and_then(Weak::upgrade).unwrap_or_else(|| {
            let (state, work_waiting) = Default::default();
            let pool = Arc::new(Self { most_threads, state, work_waiting });
            pools.retain(|_, pool| pool.strong_count() > 0);
            pools.insert(purpose.to_owned(), Arc::downgrade(&pool));
            pool
        })
    }

    /// Starts a thread that never ends, so that no later job is refused.
    pub fn keep_a_thread(self: &Arc<Self>) -> io::Result<()> {
        let mut state = lock(&self.state);
        state.keeps_a_thread = true;
        if state.threads == 0 { self.add_thread(&mut state) } else { Ok(()) }
    }

    /// Fails only if the pool has no thread and the system refuses one.
    pub fn run(self: &Arc<Self>, work: impl FnOnce() + Send + 'static) -> io::Result<()> {
        let mut work = Some(work);
        self.start(Box::new(move || {
            work.take().into_iter().for_each(|work| work());
            Step::Finished
        }))
    }

    /// The same for a job of several steps.
    pub fn start(self: &Arc<Self>, job: Job) -> io::Result<()> {
        let mut state = lock(&self.state);
        if state.threads == 0 {
            self.add_thread(&mut state)?;
        }
        state.jobs.push_back(job);
        self.grow_if_behind(&mut state);
        drop(state);
        self.work_waiting.notify_one();
        Ok(())
    }

    fn grow_if_behind(self: &Arc<Self>, state: &mut State) {
        if state.jobs.len() > state.idle && !state.is_growing && state.threads < self.most_threads {
            // The threads that there are will get to the job.
            let _ = self.add_thread(state);
        }
    }

    fn add_thread(self: &Arc<Self>, state: &mut State) -> io::Result<()> {
        let pool = self.clone();
        os::spawn("tslock-worker", move || pool.work())?;
        (state.threads, state.is_growing) = (state.threads + 1, true);
        Ok(())
    }

    fn work(self: Arc<Self>) {
        let mut state = lock(&self.state);
        state.is_growing = false;
        loop {
            state.idle += 1;
            let is_empty = |state: &mut State| state.jobs.is_empty();
            let woken = self.work_waiting.wait_timeout_while(state, LONGEST_IDLE, is_empty);
            state = woken.unwrap_or_else(PoisonError::into_inner).0;
            state.idle -= 1;
            let mut job = match state.jobs.pop_front() {
                Some(job) => job,
                None if state.keeps_a_thread && state.threads == 1 => continue,
                None => break,
            };
            self.grow_if_behind(&mut state);
            drop(state);
            let step = catch_unwind(AssertUnwindSafe(&mut job)).unwrap_or(Step::Finished);
            // A finished job is dropped here, outside the mutex.
            let unfinished = (step != Step::Finished).then_some(job);
            state = lock(&self.state);
            state.jobs.extend(unfinished);
        }
        state.threads -= 1;
    }
}
