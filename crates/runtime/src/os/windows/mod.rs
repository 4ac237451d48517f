//! Windows 10 and later.

pub mod file;
pub mod flag;
pub mod places;
pub mod process;
pub mod program;
pub mod socket;
