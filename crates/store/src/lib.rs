//! The boundary between the engine and the stores, and what the stores share.
//!
//! The engine hands requests to `dispatch`, which runs them on a backend's connections. Both sides
//! know only the types in `api`.

pub mod api;
pub mod cas;
pub mod credentials;
pub mod damage;
pub mod dispatch;
mod login;
#[cfg(feature = "net")]
pub mod net;
pub mod program;
pub mod ruling;
#[cfg(feature = "scram")]
pub mod scram;
pub mod sequential;
pub mod url;
pub mod versioned;
