//! What the network stores share: connecting, TLS, deadlines and buffering.

#![cfg_attr(
    not(all(
        feature = "memcached",
        feature = "postgres",
        feature = "couchbase",
        feature = "redis",
        feature = "kubernetes"
    )),
    allow(dead_code, unused_imports, reason = "each store uses its own part")
)]

mod buffered;
mod certificate;
mod endpoint;
#[cfg(any(feature = "etcd", feature = "kubernetes"))]
mod http;
#[cfg(fuzzing)]
pub mod replay;
mod socket;
mod stream;
mod tls;
mod verifier;

pub use buffered::{Buffered, MOST_IN_FLIGHT};
pub use certificate::server_end_point;
pub use endpoint::{Endpoint, first_that_answers};
#[cfg(any(feature = "etcd", feature = "kubernetes"))]
pub use http::{Http, JSON, Response};
pub use stream::Stream;
pub use tls::Tls;
pub use verifier::Verify;
