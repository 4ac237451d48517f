//! The client's logic, written once for every surface.
//!
//! It is all `async`. A blocking caller runs the same futures with `block_on`, under which a call to
//! the store usually finishes in its first poll.
//!
//! Each of these uses only those before it: `link`, `fair`, `job`, `lock`, `views`, `admin`, `client`.

mod admin;
mod client;
mod fair;
mod job;
mod link;
mod lock;
#[cfg(test)]
mod simulation;
pub mod testing;
mod views;

pub use admin::Checkup;
pub use client::{ClientHandle, WeakClientHandle};
pub use link::{Listener, Settings, is_in_callback};
pub use lock::{Held, LockHandle, Locker, Scope, Task, abandon};
