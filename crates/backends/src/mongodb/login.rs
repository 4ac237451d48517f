//! Logging in, by SCRAM.

use bson::spec::BinarySubtype;
use bson::{Binary, RawDocument, doc};
use md5::{Digest, Md5};
use tslock_store::api::{Failure, FailureKind};
use tslock_store::scram::{Mechanism, Scram};
use tslock_store::url::Login;

use super::errors::LOGIN;
use super::wire::{Wire, elements, number};

/// The best that the reply to `hello` offers this user.
pub fn offered(hello: &RawDocument) -> Mechanism {
    let offered = elements(hello, "saslSupportedMechs");
    let has_sha256 = offered.iter().any(|name| name.as_str() == Some(Mechanism::Sha256.name()));
    if has_sha256 { Mechanism::Sha256 } else { Mechanism::Sha1 }
}

pub fn log_in(
    wire: &mut Wire,
    login: &Login,
    source: &str,
    mechanism: Mechanism,
) -> Result<(), Failure> {
    let scram = Scram::new(mechanism, &login.user).map_err(denied)?;
    let start = doc! {
        "saslStart": 1, "mechanism": mechanism.name(), "payload": payload(scram.first_message()),
        "options": {"skipEmptyExchange": true},
    };
    let reply = wire.run(source, start)?;
    let password = prepare(login, mechanism)?;
    let (answer, signature) = scram.answer(text(&reply), &password).map_err(denied)?;
    let conversation = number(&reply, "conversationId").unwrap_or(1) as i32;
    let end = doc! {"saslContinue": 1, "conversationId": conversation, "payload": payload(answer)};
    signature.check(text(&wire.run(source, end)?)).map_err(denied)
}

fn prepare(login: &Login, mechanism: Mechanism) -> Result<String, Failure> {
    let password = login.password.read()?;
    if let Mechanism::Sha1 = mechanism {
        let hash = Md5::digest(format!("{}:mongo:{password}", login.user));
        return Ok(hash.iter().map(|byte| format!("{byte:02x}")).collect());
    }
    Ok(stringprep::saslprep(&password).map_err(|_| denied("no such password can be set"))?.into())
}

fn payload(text: String) -> Binary {
    Binary { subtype: BinarySubtype::Generic, bytes: text.into() }
}

fn text(reply: &RawDocument) -> &str {
    reply.get_binary("payload").ok().and_then(|it| str::from_utf8(it.bytes).ok()).unwrap_or("")
}

fn denied(why: &str) -> Failure {
    Failure::new(format!("could not be logged in to: {why}")).kind(FailureKind::Denied).hint(LOGIN)
}
