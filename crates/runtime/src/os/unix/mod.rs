//! Linux, macOS and the other Unix systems.

pub mod file;
pub mod flag;
pub mod places;
pub mod process;
pub mod program;
mod sharing;
pub mod socket;
