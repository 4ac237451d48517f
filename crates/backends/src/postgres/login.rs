//! Reaching a server, with or without TLS as `sslmode` says.

use std::io::{Read, Write};

use postgres_protocol::message::frontend;
use tslock_rules::Instant;
use tslock_store::api::{Failure, FailureKind};
use tslock_store::net::{Endpoint, Stream};

use super::authentication::authenticate;
use super::hosts::Host;
use super::security::Encryption;
use super::settings::Settings;
use super::wire::Wire;

const SLOW_TO_WAKE: &str = "no login was finished; check the address, and if the server is slow to \
    wake, lengthen ?timeout=, which limits connect_timeout too";

pub fn log_in(settings: &Settings, host: &Host, deadline: Instant) -> Result<Wire, Failure> {
    let limit = settings.connect_timeout.map(|timeout| tslock_runtime::now() + timeout);
    let limit = limit.filter(|&limit| limit < deadline);
    let mut wire =
        negotiate(settings, host, limit.unwrap_or(deadline)).map_err(|failure| {
            match (failure.kind, limit) {
                (FailureKind::TimedOut, Some(_)) => {
                    Failure::new("did not answer within the URL's connect_timeout")
                }
                (FailureKind::TimedOut, None) => failure.hint(SLOW_TO_WAKE),
                _ => failure,
            }
        })?;
    wire.stream.set_deadline(deadline);
    Ok(wire)
}

/// `allow` and `prefer` try the other way only if the server itself turned the first down. libpq
/// also gives up on TLS when a handshake fails, but it accepts older ciphers and keys than rustls
/// does, so here that could mean going without where it would have encrypted.
fn negotiate(settings: &Settings, host: &Host, deadline: Instant) -> Result<Wire, Failure> {
    let encryption = match host.endpoint {
        Endpoint::Unix(_) => Encryption::Disable,
        _ => settings.security.encryption,
    };
    let attempt = |asks_for_tls: bool| {
        let mut stream = host.endpoint.connect(deadline)?;
        if asks_for_tls && offers_tls(&mut stream)? {
            stream = start_tls(stream, settings, host)?;
        } else if encryption == Encryption::Require {
            return Err(Failure::new("does not offer TLS, which the URL or PGSSLMODE requires"));
        }
        let certificate = stream.certificate().map(<[u8]>::to_vec);
        let mut wire = Wire::new(stream);
        let refusal = authenticate(&mut wire, settings, host, certificate.as_deref())?.err();
        Ok((wire, refusal))
    };
    let starts_with_tls = matches!(encryption, Encryption::Prefer | Encryption::Require);
    let (wire, refusal) = attempt(starts_with_tls)?;
    let Some(first) = refusal else { return Ok(wire) };
    let has_other_way = match encryption {
        Encryption::Allow => true,
        Encryption::Prefer => wire.is_encrypted,
        Encryption::Disable | Encryption::Require => false,
    };
    if !has_other_way || !first.may_be_about_tls() {
        return Err(first.at_login());
    }
    match attempt(!starts_with_tls)? {
        (wire, None) => Ok(wire),
        (_, Some(second)) => Err(if second.may_be_about_tls() { first } else { second }.at_login()),
    }
}

fn start_tls(stream: Stream, settings: &Settings, host: &Host) -> Result<Stream, Failure> {
    stream.start_tls(&settings.security.tls, &host.name).map_err(|failure| {
        if failure.kind == FailureKind::Other && settings.security.encryption != Encryption::Require
        {
            return failure.hint("if the connection need not be encrypted, add ?sslmode=disable");
        }
        failure
    })
}

/// Reads one byte and no more, so that nothing sent in the clear can pass as encrypted.
fn offers_tls(stream: &mut Stream) -> Result<bool, Failure> {
    let (mut request, mut answer) = (bytes::BytesMut::new(), [0]);
    frontend::ssl_request(&mut request);
    stream.write_all(&request)?;
    stream.read_exact(&mut answer)?;
    match &answer {
        b"S" => Ok(true),
        b"N" => Ok(false),
        _ => Err(Failure::new("did not answer as PostgreSQL does").hint("check the port")),
    }
}
