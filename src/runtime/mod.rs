//! Clocks, timers and threads: all that the engine needs from the world, the store apart.

mod agenda;
mod block_on;
mod crew;
mod fork;
mod lane;
mod native;
mod os;

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::SystemTime;

pub use agenda::{Agenda, Timer};
pub use block_on::{block_on, block_on_checking};
pub use crew::{Crew, Queue};
pub use fork::{PerProcess, generation};
pub use lane::{Lane, Queued};
pub use native::{Native, is_timer_thread};
pub use os::without_signals;

use crate::rules::Instant;

/// The real machine, or a simulated one on virtual time.
pub trait Host: Send + Sync {
    fn now(&self) -> Instant;
    fn wall_clock(&self) -> SystemTime;
    fn random(&self) -> u128;
    /// The timers and tasks that this host runs.
    fn agenda(&self) -> &Agenda;
    /// Has a request sent to the lane's server, away from the calling thread.
    fn submit(&self, lane: &Lane, call: Queued);
}

/// Locks a mutex. No user code runs under ours, so a poisoned one still holds sound state.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
