//! What the network stores share: connecting, TLS, deadlines and buffering.

#![cfg_attr(
    not(all(feature = "memcached", feature = "postgres", feature = "couchbase")),
    allow(dead_code, unused_imports, reason = "each store uses its own part")
)]

mod buffered;
mod endpoint;
mod lenient;
mod socket;
mod stream;
mod tls;

pub use buffered::{Buffered, MOST_IN_FLIGHT};
pub use endpoint::Endpoint;
pub use stream::Stream;
pub use tls::{Tls, Verify};
