//! The client's logic, written once for every surface.
//!
//! It is all `async`. A blocking caller runs the same futures with `block_on`, under which a
//! call to the store usually finishes in its first poll.

mod acquire;
mod call;
mod client;
mod close;
mod doctor;
mod extend;
mod fair;
mod fence;
mod grant;
mod handle;
mod held;
mod job;
mod line;
mod notifier;
mod polls;
mod queue;
mod release;
mod side;
#[cfg(test)]
mod simulation;
mod slots;
mod state;
mod sweep;
mod task;
mod testing;
mod views;
mod waiting;
mod wakeups;
mod watch;

pub use client::{ClientHandle, WeakClientHandle};
pub use doctor::Checkup;
pub use handle::LockHandle;
pub use held::Held;
pub use notifier::{Listener, is_in_callback};
pub use state::{Engine, Settings, Wait, WaitRunner};
pub use task::{Scope, Task};
