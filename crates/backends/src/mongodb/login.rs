//! SCRAM, as in RFC 5802. PostgreSQL's can't serve, since it sends no user name and has no SHA-1.

use std::num::NonZeroU32;

use aws_lc_rs::{digest, hmac, pbkdf2};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use bson::spec::BinarySubtype;
use bson::{Binary, RawDocument, doc};
use md5::{Digest, Md5};
use tslock_store::api::{Failure, FailureKind};
use tslock_store::url::Login;

use super::errors::LOGIN;
use super::wire::{Wire, elements, number};

/// Fewer would make the password easy to guess from the proof, and more would outlast any timeout.
const ITERATIONS: std::ops::RangeInclusive<u32> = 4096..=1_000_000;

#[derive(Clone, Copy)]
pub enum Mechanism {
    Sha1,
    Sha256,
}

impl Mechanism {
    pub fn name(self) -> &'static str {
        match self {
            Self::Sha1 => "SCRAM-SHA-1",
            Self::Sha256 => "SCRAM-SHA-256",
        }
    }

    /// The best that the reply to `hello` offers this user.
    pub fn offered(hello: &RawDocument) -> Self {
        let offered = elements(hello, "saslSupportedMechs");
        let has = |it: Self| offered.iter().any(|name| name.as_str() == Some(it.name()));
        if has(Self::Sha256) { Self::Sha256 } else { Self::Sha1 }
    }

    /// RFC 5802's `SaltedPassword`.
    fn salt(self, login: &Login, salt: &[u8], rounds: NonZeroU32) -> Result<hmac::Key, Failure> {
        let password = login.password.read()?;
        let (derivation, algorithm, secret) = match self {
            Self::Sha1 => {
                let hash = Md5::digest(format!("{}:mongo:{password}", login.user));
                let hex = hash.iter().map(|byte| format!("{byte:02x}")).collect();
                (pbkdf2::PBKDF2_HMAC_SHA1, hmac::HMAC_SHA1_FOR_LEGACY_USE_ONLY, hex)
            }
            Self::Sha256 => {
                let prepared = stringprep::saslprep(&password);
                let prepared = prepared.map_err(|_| denied("no such password can be set"))?;
                (pbkdf2::PBKDF2_HMAC_SHA256, hmac::HMAC_SHA256, prepared.into_owned())
            }
        };
        let mut salted = vec![0; algorithm.digest_algorithm().output_len()];
        pbkdf2::derive(derivation, rounds, salt, secret.as_bytes(), &mut salted);
        Ok(hmac::Key::new(algorithm, &salted))
    }
}

pub fn log_in(
    wire: &mut Wire,
    login: &Login,
    source: &str,
    mechanism: Mechanism,
) -> Result<(), Failure> {
    let mut nonce = [0; 24];
    let random = aws_lc_rs::rand::fill(&mut nonce);
    random.map_err(|_| Failure::new("can't be used without random numbers"))?;
    let (nonce, user) = (STANDARD.encode(nonce), login.user.replace('=', "=3D"));
    let first = format!("n={},r={nonce}", user.replace(',', "=2C"));
    let start = doc! {
        "saslStart": 1, "mechanism": mechanism.name(), "payload": payload(format!("n,,{first}")),
        "options": {"skipEmptyExchange": true},
    };
    let reply = wire.run(source, start)?;
    let challenge = text(&reply);
    let (Some(both_nonces), Some(salt), Some(rounds)) = (
        field(challenge, "r=").filter(|it| it.starts_with(&nonce)),
        field(challenge, "s=").and_then(|it| STANDARD.decode(it).ok()),
        field(challenge, "i=").and_then(|it| it.parse::<NonZeroU32>().ok()),
    ) else {
        return Err(denied("its SCRAM challenge was wrong"));
    };
    if !ITERATIONS.contains(&rounds.get()) {
        return Err(denied("it asked for too few or too many SCRAM iterations"));
    }

    let salted = mechanism.salt(login, &salt, rounds)?;
    let (algorithm, unproven) = (salted.algorithm(), format!("c=biws,r={both_nonces}"));
    let transcript = format!("{first},{challenge},{unproven}");
    let sign = |key: &[u8]| hmac::sign(&hmac::Key::new(algorithm, key), transcript.as_bytes());
    let client_key = hmac::sign(&salted, b"Client Key");
    let signature =
        sign(digest::digest(algorithm.digest_algorithm(), client_key.as_ref()).as_ref());
    let proof =
        Vec::from_iter(client_key.as_ref().iter().zip(signature.as_ref()).map(|(a, b)| a ^ b));
    let finish = doc! {
        "saslContinue": 1, "conversationId": number(&reply, "conversationId").unwrap_or(1) as i32,
        "payload": payload(format!("{unproven},p={}", STANDARD.encode(proof))),
    };
    let reply = wire.run(source, finish)?;
    let expected = STANDARD.encode(sign(hmac::sign(&salted, b"Server Key").as_ref()));
    if field(text(&reply), "v=") != Some(&expected) {
        return Err(denied("it did not prove that it knows the password"));
    }
    Ok(())
}

fn payload(text: String) -> Binary {
    Binary { subtype: BinarySubtype::Generic, bytes: text.into() }
}

fn text(reply: &RawDocument) -> &str {
    reply.get_binary("payload").ok().and_then(|it| str::from_utf8(it.bytes).ok()).unwrap_or("")
}

fn field<'a>(message: &'a str, name: &str) -> Option<&'a str> {
    message.split(',').find_map(|part| part.strip_prefix(name))
}

fn denied(why: &str) -> Failure {
    Failure::new(format!("could not be logged in to: {why}")).kind(FailureKind::Denied).hint(LOGIN)
}
