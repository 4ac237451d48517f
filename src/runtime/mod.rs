//! Clocks, timers and threads: all that the engine needs from the world, the store apart.

mod block_on;
mod fork;
mod host;
#[cfg(feature = "testing")]
mod manual;
mod mutex;
mod native;
mod os;
mod scheduler;
mod serial_queue;
mod thread_pool;
mod user_code;

pub use block_on::{block_on, block_on_checking};
pub use fork::{PerProcess, generation};
pub use host::Host;
#[cfg(feature = "testing")]
pub use manual::ManualClock;
pub use mutex::lock;
pub use native::Native;
pub use os::without_signals;
pub use scheduler::Timer;
pub use serial_queue::SerialQueue;
pub use thread_pool::{Step, ThreadPool};
pub use user_code::{UserCode, callback_threads, may_run_user_code};
#[cfg(test)]
pub use {scheduler::Scheduler, thread_pool::Job};
