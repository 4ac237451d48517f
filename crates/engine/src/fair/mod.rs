//! Serves a lock's waiters in their order of arrival.

mod line;
mod place;
mod queues;
mod wakeups;

pub use place::Place;
pub use queues::Queues;
