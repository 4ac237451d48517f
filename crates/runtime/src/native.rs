//! The real host: one timer thread for the process.

use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex};
use std::time::SystemTime;

use once_cell::sync::OnceCell;
use rand::rngs::{StdRng, SysRng};
use rand::{RngExt, SeedableRng};
use tslock_rules::Instant;

use super::fork::PerProcess;
use super::host::Host;
use super::mutex::lock;
use super::os;
use super::scheduler::Scheduler;
use super::thread_pool::{Job, ThreadPool};
use super::user_code::{callback_threads, reserve_this_thread};

pub struct Native {
    scheduler: Scheduler,
    random: Mutex<StdRng>,
}

impl Native {
    /// This process's host, started if need be.
    pub fn get() -> io::Result<Arc<Self>> {
        static HOST: PerProcess<OnceCell<Arc<Native>>> = PerProcess::new();
        HOST.get(|_| OnceCell::new()).get_or_try_init(Self::start).cloned()
    }

    fn start() -> io::Result<Arc<Self>> {
        let random = StdRng::try_from_rng(&mut SysRng).map_err(io::Error::other)?;
        // Now, since a loss must be told even if the system has no thread to spare by then.
        callback_threads().keep_a_thread()?;
        let scheduler = Scheduler::default();
        let host = Arc::new(Self { scheduler: scheduler.clone(), random: Mutex::new(random) });
        os::spawn("tslock-timer", move || {
            reserve_this_thread();
            let mut timers_seen = 0;
            loop {
                // One task's panic must not end every other lock's renewals.
                while catch_unwind(AssertUnwindSafe(|| scheduler.step(os::now()))).unwrap_or(true) {
                }
                scheduler.rest(os::now(), &mut timers_seen);
            }
        })?;
        Ok(host)
    }
}

impl Host for Native {
    fn now(&self) -> Instant {
        os::now()
    }

    fn wall_clock(&self) -> SystemTime {
        SystemTime::now()
    }

    fn random(&self) -> u128 {
        // Machines restored from one snapshot share the generator's state, but not the time.
        let salt = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos();
        lock(&self.random).random::<u128>() ^ salt
    }

    fn scheduler(&self) -> &Scheduler {
        &self.scheduler
    }

    fn start_job(&self, threads: &Arc<ThreadPool>, mut job: Job) -> io::Result<()> {
        threads.start(Box::new(move || {
            reserve_this_thread();
            job()
        }))
    }
}
