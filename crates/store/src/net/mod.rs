//! What the network stores share: connecting, TLS, deadlines and buffering.

mod buffered;
mod certificate;
mod endpoint;
#[cfg(feature = "http")]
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
#[cfg(feature = "http")]
pub use http::{Http, JSON, Response};
pub use stream::Stream;
pub use tls::Tls;
pub use verifier::Verify;
