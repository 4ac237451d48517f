//! Where locks live. The engine hands requests to `dispatch`, which runs them on the connections of
//! one of the `backends`. Both sides know only the types in `api`.

pub mod api;
pub mod backends;
pub mod dispatch;
#[cfg(feature = "_net")]
mod net;
pub mod open;
mod url;

#[cfg(all(fuzzing, feature = "_net"))]
pub use net::replay;
