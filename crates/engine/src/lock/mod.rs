//! Taking a lock, keeping it, running a task under it, and giving it back.

mod acquire;
mod begin;
mod claim;
mod close;
mod extend;
mod fence;
mod grant;
mod handle;
mod held;
mod locker;
mod polls;
mod release;
mod scope;
pub mod slots;
mod sweep;
mod task;
mod waiting;
mod watch;

pub use begin::{Purpose, begin};
pub use close::{abandon, close, drain};
pub use grant::Grant;
pub use handle::LockHandle;
pub use held::Held;
pub use locker::Locker;
pub use scope::Scope;
pub use task::Task;
pub use waiting::outlasting;
