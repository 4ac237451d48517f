//! The start-up exchange: saying who we are, and proving it.

use std::io;

use fallible_iterator::FallibleIterator;
use postgres_protocol::authentication::md5_hash;
use postgres_protocol::authentication::sasl::{self, ChannelBinding, ScramSha256};
use postgres_protocol::message::backend::Message;
use postgres_protocol::message::frontend;
use tslock_store::api::{Failure, FailureKind};
use tslock_store::net::server_end_point;

use super::errors::{ServerError, not_understood};
use super::hosts::Host;
use super::password;
use super::security::{Binding, Method};
use super::settings::Settings;
use super::wire::Wire;

/// The inner error is the server's own refusal.
pub fn authenticate(
    wire: &mut Wire,
    settings: &Settings,
    host: &Host,
    certificate: Option<&[u8]>,
) -> Result<Result<(), ServerError>, Failure> {
    let Settings { user, security, .. } = settings;
    let parameters = settings.startup.iter().map(|(name, value)| (*name, value.as_str()));
    wire.write(|bytes| frontend::startup_message(parameters, bytes))?;
    let password = || password::find(settings, host);
    let (mut has_begun, mut is_accepted, mut scram) = (false, false, None);
    let mut begin = |method: Method, is_bound: bool| match std::mem::replace(&mut has_begun, true) {
        true if method == Method::None => Ok(()),
        _ => security.permit(method, is_bound).map_err(denied),
    };
    loop {
        match (wire.read_message()?, &mut scram) {
            (Message::ErrorResponse(body), _) => return Ok(Err(ServerError::new(body.fields()))),
            (Message::AuthenticationCleartextPassword, None) => {
                begin(Method::Password, false)?;
                let password = password()?;
                wire.has_sent_password = true;
                wire.write(|bytes| frontend::password_message(password.as_bytes(), bytes))?;
            }
            (Message::AuthenticationMd5Password(body), None) => {
                begin(Method::Md5, false)?;
                let hash = md5_hash(user.as_bytes(), password()?.as_bytes(), body.salt());
                wire.write(|bytes| frontend::password_message(hash.as_bytes(), bytes))?;
            }
            (Message::AuthenticationSasl(body), None) => {
                let offered: Vec<_> = body.mechanisms().collect().map_err(not_understood)?;
                let end_point = certificate.filter(|_| security.binding != Binding::Disable);
                let (mechanism, binding) = choose(&offered, end_point.and_then(server_end_point))?;
                begin(Method::Scram, mechanism == sasl::SCRAM_SHA_256_PLUS)?;
                let scram = scram.insert(ScramSha256::new(password()?.as_bytes(), binding));
                wire.write(|bytes| {
                    frontend::sasl_initial_response(mechanism, scram.message(), bytes)
                })?;
            }
            (Message::AuthenticationSaslContinue(body), Some(scram)) => {
                scram.update(body.data()).map_err(unproven)?;
                wire.write(|bytes| frontend::sasl_response(scram.message(), bytes))?;
            }
            (Message::AuthenticationSaslFinal(body), Some(exchange)) => {
                exchange.finish(body.data()).map_err(unproven)?;
                scram = None;
            }
            // Not in the midst of SCRAM, where the server has yet to prove that it knows us.
            (Message::AuthenticationOk, None) => {
                begin(Method::None, false)?;
                is_accepted = true;
            }
            (Message::BackendKeyData(body), _) => wire.announced_pid = body.process_id(),
            (Message::ParameterStatus(_) | Message::NoticeResponse(_), _) => {}
            (Message::ReadyForQuery(_), None) if is_accepted => return Ok(Ok(())),
            _ => return Err(unsupported()),
        }
    }
}

/// Channel binding proves that nobody sits between the two ends of TLS.
fn choose(
    offered: &[&str],
    end_point: Option<Vec<u8>>,
) -> Result<(&'static str, ChannelBinding), Failure> {
    match end_point {
        Some(hash) if offered.contains(&sasl::SCRAM_SHA_256_PLUS) => {
            Ok((sasl::SCRAM_SHA_256_PLUS, ChannelBinding::tls_server_end_point(hash)))
        }
        _ if !offered.contains(&sasl::SCRAM_SHA_256) => Err(unsupported()),
        Some(_) => Ok((sasl::SCRAM_SHA_256, ChannelBinding::unrequested())),
        None => Ok((sasl::SCRAM_SHA_256, ChannelBinding::unsupported())),
    }
}

fn denied(why: &str) -> Failure {
    Failure::new(format!("could not be logged in to: {why}")).kind(FailureKind::Denied)
}

fn unproven(error: io::Error) -> Failure {
    denied(&format!("its part of the SCRAM exchange was wrong: {error}"))
}

fn unsupported() -> Failure {
    denied("it asked for a kind of login that tslock doesn't have")
        .hint("in pg_hba.conf, give this user scram-sha-256, md5, password, cert or peer")
}
