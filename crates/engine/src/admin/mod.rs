//! What an operator does: to a job, to what is stored, and to the store.

mod control;
mod doctor;
mod housekeeping;

pub use control::{owed, pause, resume, stop};
pub use doctor::{Checkup, doctor, init};
pub use housekeeping::{forget, prune};
