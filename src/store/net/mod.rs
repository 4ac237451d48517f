//! What the network stores share: connecting, TLS, deadlines and pooling.

mod endpoint;
#[cfg(any(feature = "redis", feature = "postgres"))]
mod pipeline;
mod pool;
mod socket;
mod stream;
mod tls;

pub use endpoint::Endpoint;
#[cfg(any(feature = "redis", feature = "postgres"))]
pub use pipeline::pipeline;
pub use pool::{Connection, Pool};
pub use stream::Stream;
pub use tls::Tls;
