//! A primary that sentinels name.

mod connection;
mod quorum;
mod view;

pub use connection::Sentinels;
