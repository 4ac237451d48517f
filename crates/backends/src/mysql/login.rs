//! The greeting, TLS and the two password methods that the servers use by default.

use std::io::{Read, Write};

use aws_lc_rs::digest::{Algorithm, SHA1_FOR_LEGACY_USE_ONLY, SHA256, digest};
use aws_lc_rs::rsa::{OAEP_SHA1_MGF1SHA1, OaepPublicEncryptingKey, PublicEncryptingKey};
use rustls::pki_types::SubjectPublicKeyInfoDer;
use rustls::pki_types::pem::PemObject;
use tslock_rules::Instant;
use tslock_store::api::{Failure, FailureKind};
use tslock_store::net::{Buffered, Endpoint, Stream};

use super::settings::Settings;
use super::wire::{EOF, ERR, Fields, OK, ServerError, Wire, frame, garbled};

/// LONG_PASSWORD, FOUND_ROWS, CONNECT_WITH_DB, PROTOCOL_41, TRANSACTIONS, SECURE_CONNECTION,
/// MULTI_STATEMENTS, MULTI_RESULTS and PLUGIN_AUTH.
const CAPABILITIES: u32 = 1 | 1 << 1 | 1 << 3 | 1 << 9 | 1 << 13 | 1 << 15 | 3 << 16 | 1 << 19;
const PROTOCOL_VERSION: u8 = 10;
const SSL: u32 = 1 << 11;
const UTF8MB4: u8 = 45;
const NATIVE: &[u8] = b"mysql_native_password";
const CACHING_SHA2: &[u8] = b"caching_sha2_password";
const MORE_DATA: u8 = 1;
const SEND_PUBLIC_KEY: u8 = 2;
const PASSWORD_WAS_CACHED: u8 = 3;
const SEND_PASSWORD: u8 = 4;

struct Greeting {
    offers_tls: bool,
    nonce: Vec<u8>,
    method: &'static [u8],
}

pub fn log_in(settings: &Settings, deadline: Instant) -> Result<Wire, Failure> {
    let mut stream = settings.endpoint.connect(deadline)?;
    let Greeting { offers_tls, mut nonce, method } = read_greeting(&mut stream)?;
    let (mut start, mut sequence) = (response_start(CAPABILITIES), 1);
    let mut is_private = matches!(settings.endpoint, Endpoint::Unix(_));
    if let (Some(tls), Endpoint::Tcp { host, .. }, true) =
        (&settings.tls, &settings.endpoint, offers_tls)
    {
        start = response_start(CAPABILITIES | SSL);
        stream.write_all(&frame(&start, sequence))?;
        (stream, sequence, is_private) = (stream.start_tls(tls, host)?, 2, true);
    } else if settings.requires_tls {
        return Err(Failure::new("does not offer TLS, which the URL requires"));
    }

    let mut wire = Wire { stream: Buffered::new(stream), sequence };
    let password = settings.login.password.read()?;
    let (user, password) = (settings.login.user.as_bytes(), password.as_bytes());
    let (proof, database) = (prove(method, password, &nonce)?, settings.database.as_bytes());
    let proof = [&[proof.len() as u8], &proof[..]].concat();
    wire.write(&[&start, user, &[0], &proof, database, &[0], method, &[0]].concat());
    let terminated = [password, &[0]].concat();
    loop {
        match wire.read()??.as_slice() {
            [OK, ..] => return Ok(wire),
            // The user has another method than the server's default.
            [EOF, rest @ ..] => {
                let mut fields = Fields(rest);
                let method = fields.terminated();
                nonce = fields.0.iter().copied().take(20).collect();
                wire.write(&prove(method, password, &nonce)?);
            }
            [MORE_DATA, PASSWORD_WAS_CACHED] => {}
            [MORE_DATA, SEND_PASSWORD] if is_private => wire.write(&terminated),
            [MORE_DATA, SEND_PASSWORD] => {
                wire.write(&[SEND_PUBLIC_KEY]);
                let key = wire.read()??;
                let encrypted = encrypt(&xor(&terminated, &nonce), &key[1..]).ok_or_else(|| {
                    Failure::new("gave no key that can encrypt the password").hint("use TLS")
                })?;
                wire.write(&encrypted);
            }
            _ => return Err(garbled()),
        }
    }
}

/// Unbuffered, since TLS may start right after it.
fn read_greeting(stream: &mut Stream) -> Result<Greeting, Failure> {
    let mut header = [0; 4];
    stream.read_exact(&mut header)?;
    let [low, high, 0, 0] = header else { return Err(garbled()) };
    let mut payload = vec![0; u16::from_le_bytes([low, high]).into()];
    stream.read_exact(&mut payload)?;
    let mut fields = Fields(&payload);
    match fields.bytes(1)?[0] {
        PROTOCOL_VERSION => {}
        ERR => return Err(ServerError::parse(fields)?.into()),
        _ => return Err(garbled()),
    }
    let (_version, _connection_id) = (fields.terminated(), fields.bytes(4)?);
    let (nonce_start, _filler) = (fields.bytes(8)?, fields.bytes(1)?);
    let (capabilities, _unused) = (fields.integer(2)? as u32, fields.bytes(16)?);
    let nonce = [nonce_start, &fields.bytes(13)?[..12]].concat();
    let method = if fields.terminated() == CACHING_SHA2 { CACHING_SHA2 } else { NATIVE };
    Ok(Greeting { offers_tls: capabilities & SSL != 0, nonce, method })
}

fn response_start(capabilities: u32) -> Vec<u8> {
    let largest_packet = 1u32 << 24;
    [&capabilities.to_le_bytes()[..], &largest_packet.to_le_bytes(), &[UTF8MB4], &[0; 23]].concat()
}

fn prove(method: &[u8], password: &[u8], nonce: &[u8]) -> Result<Vec<u8>, Failure> {
    let algorithm: &'static Algorithm = match method {
        NATIVE => &SHA1_FOR_LEGACY_USE_ONLY,
        CACHING_SHA2 => &SHA256,
        _ => {
            return Err(Failure::saying("wants a login method that tslock lacks", method)
                .kind(FailureKind::Denied)
                .hint("give the user caching_sha2_password or mysql_native_password"));
        }
    };
    if password.is_empty() {
        return Ok(Vec::new());
    }
    let hash = |bytes: &[u8]| digest(algorithm, bytes).as_ref().to_vec();
    let (once, twice) = (hash(password), hash(&hash(password)));
    let salted = if method == NATIVE { [nonce, &twice] } else { [&twice, nonce] };
    Ok(xor(&once, &hash(&salted.concat())))
}

fn xor(bytes: &[u8], mask: &[u8]) -> Vec<u8> {
    bytes.iter().zip(mask.iter().cycle()).map(|(byte, mask)| byte ^ mask).collect()
}

fn encrypt(secret: &[u8], pem: &[u8]) -> Option<Vec<u8>> {
    let der = SubjectPublicKeyInfoDer::from_pem_slice(pem).ok()?;
    let key = OaepPublicEncryptingKey::new(PublicEncryptingKey::from_der(&der).ok()?).ok()?;
    let mut output = vec![0; key.ciphertext_size()];
    Some(key.encrypt(&OAEP_SHA1_MGF1SHA1, secret, &mut output, None).ok()?.to_vec())
}
