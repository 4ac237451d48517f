//! What the network stores share: connecting, TLS, deadlines and buffering.

mod buffered;
mod certificate;
#[cfg(feature = "dns")]
pub mod dns;
mod endpoint;
#[cfg(feature = "http")]
mod http;
#[cfg(fuzzing)]
pub mod replay;
#[cfg(feature = "http")]
mod server_time;
mod socket;
mod stream;
mod tls;
mod verifier;

pub use buffered::{Buffered, MOST_IN_FLIGHT};
pub use certificate::server_end_point;
pub use endpoint::{Endpoint, first_that_answers};
#[cfg(feature = "http")]
pub use http::{Http, JSON, Response};
#[cfg(feature = "http")]
pub use server_time::ServerTime;
pub use stream::Stream;
pub use tls::Tls;
pub use verifier::Verify;
