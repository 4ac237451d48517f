//! What the network stores share: connecting, TLS, deadlines and pooling.

#![cfg_attr(
    not(all(feature = "memcached", feature = "postgres", feature = "couchbase")),
    allow(dead_code, unused_imports, reason = "each store uses its own part")
)]

mod endpoint;
mod lenient;
mod pipeline;
mod pool;
mod socket;
mod stream;
mod tls;

pub use endpoint::Endpoint;
pub use pipeline::{Answers, pipeline};
pub use pool::{Connection, DROP_AFTER, Pool, SUSPECT_AFTER};
pub use stream::Stream;
pub use tls::{Tls, Verify};
