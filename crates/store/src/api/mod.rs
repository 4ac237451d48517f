//! The boundary between the engine and the backends: what is asked, and what comes back.

mod backend;
mod failure;
mod key;
mod one_at_a_time;
mod record;
mod reply;
mod request;

pub use backend::{Capabilities, Connection, Risk, Store, Subscription, Ticket};
pub use failure::{Failure, FailureKind};
pub use key::{Key, Kind, digest, env_prefix, shorten};
pub use one_at_a_time::one_at_a_time;
pub use record::{Entry, Record, printable};
pub use reply::{Answer, Receipt, Reply, Stored, Taken, Written};
pub use request::{Change, LARGEST_SIDE_RECORD, Op, Request};
