//! What the network stores share: connecting, TLS, deadlines and pooling.

mod endpoint;
mod pool;
mod socket;
mod stream;
mod tls;

pub use endpoint::Endpoint;
pub use pool::{Connection, Pool};
pub use stream::Stream;
pub use tls::Tls;
