//! etcd's errors, as failures.

use serde::Deserialize;
use tslock_store::api::{Failure, FailureKind};
use tslock_store::net::Response;

pub const NO_QUORUM: &str = "check that most of its members are up and can reach each other";
pub const NO_USER: &str = "user name is empty";
const WRONG_PORT: &str = "check that this is etcd's client port; for TLS write etcds://, with \
    ?cert= and &key= if it wants a client certificate";
const RIGHTS: &str = "the user needs readwrite on the prefixes shedlock: and tslock:";
const LOGIN: &str = "write etcd://USER:PASSWORD@host";

/// gRPC's status codes.
const CANCELLED: u32 = 1;
const DEADLINE_EXCEEDED: u32 = 4;
const UNAVAILABLE: u32 = 14;

#[derive(Deserialize)]
struct Status {
    code: u32,
    message: String,
}

pub fn of_connection(failure: Failure) -> Failure {
    if failure.kind == FailureKind::TimedOut { failure } else { failure.hint(WRONG_PORT) }
}

pub fn says(response: &Response, phrase: &str) -> bool {
    serde_json::from_slice(&response.body).is_ok_and(|it: Status| it.message.contains(phrase))
}

pub fn of(response: &Response) -> Failure {
    let Ok(Status { code, message }) = serde_json::from_slice(&response.body) else {
        return of_stranger(response);
    };
    let words = message.strip_prefix("etcdserver: ").unwrap_or(&message);
    let saying = |what, kind| Failure::saying(what, words.as_bytes()).kind(kind);
    let has = |phrase| words.contains(phrase);
    match code {
        // The login has run out, and a new connection makes another.
        _ if has("invalid auth token") || has("revision of auth store is old") => {
            saying("refused the request", FailureKind::Dropped)
        }
        _ if has("permission denied") => {
            saying("refused the request", FailureKind::Denied).hint(RIGHTS)
        }
        _ if has(NO_USER) => Failure::new("wants a login").kind(FailureKind::Denied).hint(LOGIN),
        _ if has("not supported for learner") => {
            saying("refused the request", FailureKind::Dropped).hint("list its voting members")
        }
        _ if has("authentication failed") => {
            saying("refused the login", FailureKind::Denied).hint(LOGIN)
        }
        _ if has("database space exceeded") => saying("is full", FailureKind::Other)
            .hint("compact and defragment it, then run: etcdctl alarm disarm"),
        _ if has("too many requests") => saying("is busy", FailureKind::Busy),
        // The lease ran out before the write that was to use it.
        _ if has("lease not found") => saying("is busy", FailureKind::Busy),
        _ if has("no leader") => saying("has no quorum", FailureKind::Busy).hint(NO_QUORUM),
        CANCELLED | DEADLINE_EXCEEDED | UNAVAILABLE => {
            saying("is unavailable", FailureKind::Busy).hint(NO_QUORUM).in_doubt()
        }
        _ => saying("failed", FailureKind::Other).in_doubt(),
    }
}

/// The gateway itself, a proxy, or another kind of server.
fn of_stranger(Response { status, body, .. }: &Response) -> Failure {
    if body.starts_with(b"CommonName of client") {
        return Failure::new("takes no certificate's Common Name as a login over HTTP")
            .kind(FailureKind::Denied)
            .hint("use a certificate that has none, and a user and password");
    }
    let failure = Failure::new(format!("did not answer as etcd does (HTTP status {status})"));
    match status {
        429 | 500.. => failure.kind(FailureKind::Dropped),
        _ => failure.hint("tslock needs etcd 3.4 or later, with its JSON gateway enabled"),
    }
    .in_doubt()
}
