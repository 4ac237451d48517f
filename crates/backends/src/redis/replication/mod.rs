//! A write counts only once a failover can't take it back.
//!
//! That is so when every replica that could be promoted has it. When fewer have, the sentinels or the
//! cluster must say, after the write, that its server is still the primary.

mod acknowledgements;
mod census;
mod quorum;
mod witnesses;

pub use acknowledgements::{Acknowledgements, Check};
pub use quorum::{Failover, Quorum, Shortfall};
pub use witnesses::Witnesses;
