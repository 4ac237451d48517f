//! Reaching the server and logging in, with or without TLS as `sslmode` says.

use std::io::{Read, Write};

use tokio_postgres::Client;
use tokio_postgres::error::SqlState;

use super::link::Link;
use super::refusal;
use super::settings::{Encryption, Settings};
use crate::rules::Instant;
use crate::store::api::{Failure, FailureKind};
use crate::store::net::{Endpoint, Stream};

/// The protocol's SSLRequest: its length, and the number 80877103.
const ASK_FOR_TLS: [u8; 8] = [0, 0, 0, 8, 0x04, 0xd2, 0x16, 0x2f];

pub fn log_in(settings: &Settings, deadline: Instant) -> Result<(Link, Client), Failure> {
    let limit = settings.connect_timeout.map(|timeout| Instant::now() + timeout);
    let Some(limit) = limit.filter(|&limit| limit < deadline) else {
        return negotiate(settings, deadline);
    };
    negotiate(settings, limit).map_err(|failure| match failure.kind {
        FailureKind::TimedOut => Failure::new("did not answer within the URL's connect_timeout"),
        _ => failure,
    })
}

/// Why one way of connecting failed.
enum Setback {
    Final(Failure),
    /// It may be down to having TLS, or to having none.
    OfEncryption(Failure),
}

impl<T: Into<Failure>> From<T> for Setback {
    fn from(failure: T) -> Self {
        Self::Final(failure.into())
    }
}

fn negotiate(settings: &Settings, deadline: Instant) -> Result<(Link, Client), Failure> {
    let attempt = |with_tls| attempt(settings, with_tls, deadline);
    let starts_with_tls = matches!(settings.encryption, Encryption::Prefer | Encryption::Require);
    let has_second_way = matches!(settings.encryption, Encryption::Allow | Encryption::Prefer);
    match attempt(starts_with_tls) {
        Ok(done) => Ok(done),
        Err(Setback::OfEncryption(first)) if has_second_way => {
            attempt(!starts_with_tls).map_err(|second| match second {
                Setback::Final(second) => second,
                Setback::OfEncryption(_) => first,
            })
        }
        Err(Setback::Final(failure) | Setback::OfEncryption(failure)) => Err(failure),
    }
}

fn attempt(
    settings: &Settings,
    with_tls: bool,
    deadline: Instant,
) -> Result<(Link, Client), Setback> {
    let mut stream = settings.endpoint.connect(deadline)?;
    if with_tls && let Endpoint::Tcp { host, .. } = &settings.endpoint {
        if offers_tls(&mut stream)? {
            stream = stream.start_tls(&settings.tls, host).map_err(Setback::OfEncryption)?;
        } else if settings.encryption == Encryption::Require {
            return Err(Failure::new("does not offer TLS, which the URL requires").into());
        }
    }
    let mut link = Link::new(stream);
    match link.log_in(&settings.driver)? {
        Ok(client) => Ok((link, client)),
        // The first is how pg_hba.conf turns a client away, and the second how PgBouncer does.
        Err(error) => Err(match error.code() {
            Some(&SqlState::INVALID_AUTHORIZATION_SPECIFICATION) => {
                Setback::OfEncryption(refusal::of_login(&error))
            }
            Some(&SqlState::PROTOCOL_VIOLATION) if !with_tls => {
                Setback::OfEncryption(refusal::of_login(&error))
            }
            _ => Setback::Final(refusal::of_login(&error)),
        }),
    }
}

/// Reads one byte and no more, so that nothing sent in the clear can pass as encrypted.
fn offers_tls(stream: &mut Stream) -> Result<bool, Failure> {
    let mut answer = [0];
    stream.write_all(&ASK_FOR_TLS)?;
    stream.read_exact(&mut answer)?;
    match &answer {
        b"S" => Ok(true),
        b"N" => Ok(false),
        _ => Err(Failure::new("did not answer as PostgreSQL does").hint("check the port")),
    }
}
