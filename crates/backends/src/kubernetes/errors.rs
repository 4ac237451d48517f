//! The API server's errors, as failures.

use serde::Deserialize;
use tslock_store::api::{Failure, FailureKind};
use tslock_store::net::Response;

use super::verb::Verb;

const ROLE: &str =
    "its Role needs get, list, create, patch and delete on leases in coordination.k8s.io";

#[derive(Default, Deserialize)]
#[serde(default)]
struct Status {
    message: String,
    details: Details,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Details {
    kind: String,
}

fn status_in(response: &Response) -> Status {
    serde_json::from_slice(&response.body).unwrap_or_default()
}

/// False if the Lease is absent, present or changed, whichever stops this verb. Another server's
/// 404 is a failure, since it must not read as a free lock.
pub fn was_done(verb: Verb, response: &Response) -> Result<bool, Failure> {
    // A failed precondition has the second spelling.
    let is_about_a_lease = || matches!(&*status_in(response).details.kind, "leases" | "Lease");
    match (verb, response.status) {
        (_, 200..300) => Ok(true),
        (Verb::Get | Verb::Patch | Verb::Delete, 404) if is_about_a_lease() => Ok(false),
        (Verb::Create | Verb::Patch | Verb::Delete, 409) if is_about_a_lease() => Ok(false),
        _ => Err(of(verb, response)),
    }
}

fn of(verb: Verb, response: &Response) -> Failure {
    let (Status { message, details }, code) = (status_in(response), response.status);
    let saying = |what: &str| match message.as_bytes() {
        [] => Failure::new(format!("{what} (HTTP status {code})")),
        words => Failure::saying(&format!("{what} (HTTP status {code})"), words),
    };
    let refused = saying(&format!("refused to {} leases", verb.name()));
    match code {
        401 => saying("refused the login").kind(FailureKind::Denied),
        403 if message.contains("cannot ") => refused.kind(FailureKind::Denied).hint(ROLE),
        403 => refused.kind(FailureKind::Denied),
        404 if details.kind == "namespaces" => refused.kind(FailureKind::Denied),
        // `Full` is retried more slowly than `Busy`.
        429 => saying("is overloaded").kind(FailureKind::Full),
        500.. => saying("is unavailable").kind(FailureKind::Full).in_doubt(),
        _ if message.is_empty() => stranger(response),
        _ => refused,
    }
}

/// The lock would run out while its holder went on renewing it.
pub fn undated() -> Failure {
    Failure::new("did not note the time of a write in managedFields, so it can't keep locks")
        .kind(FailureKind::Denied)
        .hint("use Kubernetes 1.25 or later, with no webhook that strips managedFields from Leases")
        .in_doubt()
}

pub fn stranger(response: &Response) -> Failure {
    Failure::new(format!("did not answer as an API server does (HTTP status {})", response.status))
        .hint("check the server's URL")
        .in_doubt()
}

pub fn of_handshake(failure: Failure) -> Failure {
    match failure.kind {
        FailureKind::Other => failure.hint("check the cluster's URL and its certificate authority"),
        FailureKind::Dropped => Failure { hint: None, ..failure },
        _ => failure,
    }
}
