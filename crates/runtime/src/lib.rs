//! Clocks, timers, threads and system calls: all that the engine needs from the world, the store apart.

#[cfg(not(any(unix, windows)))]
compile_error!("tslock needs Windows or a Unix system");

mod block_on;
mod fork;
mod host;
mod manual;
mod mutex;
mod native;
pub mod os;
mod scheduler;
mod serial_queue;
mod thread_pool;
mod user_code;

pub use block_on::{block_on, block_on_checking, may_block};
pub use fork::{PerProcess, generation};
pub use host::Host;
pub use manual::ManualClock;
pub use mutex::lock;
pub use native::Native;
pub use os::{now, without_signals};
pub use scheduler::{Scheduler, Timer};
pub use serial_queue::SerialQueue;
pub use thread_pool::{Job, Step, ThreadPool};
pub use user_code::{UserCode, callback_threads, may_run_user_code};
