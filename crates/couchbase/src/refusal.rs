//! The SDK's errors, as failures.

use couchbase::error::{Error, ErrorKind};
use tslock_store::api::{Failure, FailureKind};

/// An error from a request. It is in doubt unless the server is known to have refused.
pub fn failure(error: &Error) -> Failure {
    use ErrorKind::*;
    let refused = || saying("refused the request", error);
    match error.kind() {
        // The SDK has no kind for a broken connection, nor for a document with no node.
        OtherFailure(_) => {
            saying("dropped the request", error).kind(FailureKind::Dropped).in_doubt()
        }
        AuthenticationFailure => refused()
            .kind(FailureKind::Denied)
            .hint("the user needs the roles Data Reader and Data Writer here"),
        DurabilityImpossible => {
            refused().hint("too few of the bucket's replicas are up for this durability")
        }
        DurabilityLevelNotAvailable | FeatureNotAvailable(_) => refused()
            .hint("durability needs Couchbase 6.5, and an Ephemeral bucket takes only majority"),
        DurabilityWriteInProgress | DurableWriteRecommitInProgress => {
            refused().kind(FailureKind::Busy)
        }
        InvalidArgument(_) | RateLimitedFailure | QuotaLimitedFailure => refused(),
        _ => saying("failed the request", error).in_doubt(),
    }
}

pub fn saying(what: &str, error: &Error) -> Failure {
    Failure::saying(what, error.kind().to_string().as_bytes())
}
