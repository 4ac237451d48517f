//! A client's side of SCRAM, as in RFC 5802, with no channel binding. It does no I/O.
//!
//! The PostgreSQL library's can't serve other stores: it sends no user name, and has no SHA-1.

use std::num::NonZeroU32;
use std::ops::RangeInclusive;

use aws_lc_rs::{digest, hmac, pbkdf2};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;

/// Fewer would make the password easy to guess from the proof, and more would outlast any timeout.
const ITERATIONS: RangeInclusive<u32> = 4096..=1_000_000;

/// What was wrong with the server's part.
type Result<T> = std::result::Result<T, &'static str>;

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

    /// The RFC's `SaltedPassword`.
    fn salt(self, password: &str, salt: &[u8], rounds: NonZeroU32) -> hmac::Key {
        let (derivation, algorithm) = match self {
            Self::Sha1 => (pbkdf2::PBKDF2_HMAC_SHA1, hmac::HMAC_SHA1_FOR_LEGACY_USE_ONLY),
            Self::Sha256 => (pbkdf2::PBKDF2_HMAC_SHA256, hmac::HMAC_SHA256),
        };
        let mut salted = vec![0; algorithm.digest_algorithm().output_len()];
        pbkdf2::derive(derivation, rounds, salt, password.as_bytes(), &mut salted);
        hmac::Key::new(algorithm, &salted)
    }
}

pub struct Scram {
    mechanism: Mechanism,
    nonce: String,
    /// The first message, without its header.
    first: String,
}

/// What a server that knows the password says last.
pub struct Signature(String);

impl Scram {
    pub fn new(mechanism: Mechanism, user: &str) -> Result<Self> {
        let mut nonce = [0; 24];
        aws_lc_rs::rand::fill(&mut nonce).map_err(|_| "there are no random numbers")?;
        Ok(Self::with_nonce(mechanism, user, STANDARD.encode(nonce)))
    }

    fn with_nonce(mechanism: Mechanism, user: &str, nonce: String) -> Self {
        let first = format!("n={},r={nonce}", user.replace('=', "=3D").replace(',', "=2C"));
        Self { mechanism, nonce, first }
    }

    pub fn first_message(&self) -> String {
        format!("n,,{}", self.first)
    }

    /// The answer to the server's challenge. `password` is as the store prepares it.
    pub fn answer(&self, challenge: &str, password: &str) -> Result<(String, Signature)> {
        let (Some(both_nonces), Some(salt), Some(rounds)) = (
            field(challenge, "r=").filter(|it| it.starts_with(&self.nonce)),
            field(challenge, "s=").and_then(|it| STANDARD.decode(it).ok()),
            field(challenge, "i=").and_then(|it| it.parse::<NonZeroU32>().ok()),
        ) else {
            return Err("its SCRAM challenge was wrong");
        };
        if !ITERATIONS.contains(&rounds.get()) {
            return Err("it asked for too few or too many SCRAM iterations");
        }
        let salted = self.mechanism.salt(password, &salt, rounds);
        let (algorithm, unproven) = (salted.algorithm(), format!("c=biws,r={both_nonces}"));
        let transcript = format!("{},{challenge},{unproven}", self.first);
        let sign = |key: &[u8]| hmac::sign(&hmac::Key::new(algorithm, key), transcript.as_bytes());
        let client_key = hmac::sign(&salted, b"Client Key");
        let ours = sign(digest::digest(algorithm.digest_algorithm(), client_key.as_ref()).as_ref());
        let proof =
            Vec::from_iter(client_key.as_ref().iter().zip(ours.as_ref()).map(|(a, b)| a ^ b));
        let theirs = STANDARD.encode(sign(hmac::sign(&salted, b"Server Key").as_ref()));
        Ok((format!("{unproven},p={}", STANDARD.encode(proof)), Signature(theirs)))
    }
}

impl Signature {
    pub fn check(&self, last_message: &str) -> Result<()> {
        let is_proven = field(last_message, "v=") == Some(&self.0);
        is_proven.then_some(()).ok_or("it did not prove that it knows the password")
    }
}

fn field<'a>(message: &'a str, name: &str) -> Option<&'a str> {
    message.split(',').find_map(|part| part.strip_prefix(name))
}

#[cfg(test)]
mod tests {
    use super::*;

    const CHALLENGE: &str =
        "r=fyko+d2lbbFgONRv9qkxdawL3rfcNHYJY1ZVvWVs7j,s=QSXCR+Q6sek8bf92,i=4096";

    #[test]
    fn the_rfcs_example_passes_and_a_server_that_cheats_does_not() {
        let scram = Scram::with_nonce(Mechanism::Sha1, "user", "fyko+d2lbbFgONRv9qkxdawL".into());
        let (answer, signature) = scram.answer(CHALLENGE, "pencil").unwrap();
        assert!(answer.ends_with(",p=v0X8v3Bz2T0CJGbJQyF0X+HI4Ts="), "{answer}");
        assert!(signature.check("v=rmF9pqV8S7suAoZWja4dJRkFsKQ=").is_ok());
        assert!(signature.check("v=").is_err() && signature.check("").is_err());
        for (right, wrong) in [("fyko", "fake"), ("4096", "1"), ("4096", "4000000000")] {
            assert!(scram.answer(&CHALLENGE.replace(right, wrong), "pencil").is_err());
        }
    }
}
