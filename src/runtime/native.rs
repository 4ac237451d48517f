//! The real host: one timer thread for the process.

use std::cell::Cell;
use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex};
use std::time::SystemTime;

use once_cell::sync::OnceCell;
use rand::rngs::{StdRng, SysRng};
use rand::{RngExt, SeedableRng};

use super::{Agenda, Host, Lane, PerProcess, Queued, lock, os};
use crate::rules::Instant;

thread_local! {
    static IS_TIMER_THREAD: Cell<bool> = const { Cell::new(false) };
}

/// Whether this is the thread that every renewal depends on, where no user code may run.
pub fn is_timer_thread() -> bool {
    IS_TIMER_THREAD.get()
}

pub struct Native {
    agenda: Agenda,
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
        let agenda = Agenda::default();
        let host = Arc::new(Self { agenda: agenda.clone(), random: Mutex::new(random) });
        os::spawn("tslock-timer", move || {
            IS_TIMER_THREAD.set(true);
            let mut timers_seen = 0;
            loop {
                // One task's panic must not end every other lock's renewals.
                while catch_unwind(AssertUnwindSafe(|| agenda.step(Instant::now()))).unwrap_or(true)
                {
                }
                agenda.rest(Instant::now(), &mut timers_seen);
            }
        })?;
        Ok(host)
    }
}

impl Host for Native {
    fn now(&self) -> Instant {
        Instant::now()
    }

    fn wall_clock(&self) -> SystemTime {
        SystemTime::now()
    }

    fn random(&self) -> u128 {
        // Machines restored from one snapshot share the generator's state, but not the time.
        let salt = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos();
        lock(&self.random).random::<u128>() ^ salt
    }

    fn agenda(&self) -> &Agenda {
        &self.agenda
    }

    fn submit(&self, lane: &Lane, call: Queued) {
        lane.push(call);
    }
}
