//! The greeting, TLS and the login, whose methods are `mysql_common`'s.

use std::io::{Read, Write};

use aws_lc_rs::rsa::PublicEncryptingKey;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use mysql_common::auth::plugins::{AuthProc, ChallengeResponsePlugin, Context, Response};
use mysql_common::constants::CapabilityFlags as Can;
use mysql_common::io::ParseBuf;
use mysql_common::packets::{
    AuthPlugin, AuthSwitchRequest, HandshakePacket, HandshakeResponse, SslRequest,
};
use mysql_common::proto::MySerialize;
use rustls::pki_types::SubjectPublicKeyInfoDer;
use rustls::pki_types::pem::PemObject;
use tslock_rules::Instant;
use tslock_store::api::{Failure, FailureKind};
use tslock_store::net::{Buffered, Endpoint, Stream};

use super::settings::Settings;
use super::wire::{EOF, ERR, Fields, OK, ServerError, Transport, Wire, frame, garbled};

const CAPABILITIES: Can = Can::CLIENT_LONG_PASSWORD
    .union(Can::CLIENT_FOUND_ROWS)
    .union(Can::CLIENT_CONNECT_WITH_DB)
    .union(Can::CLIENT_PROTOCOL_41)
    .union(Can::CLIENT_TRANSACTIONS)
    .union(Can::CLIENT_SECURE_CONNECTION)
    .union(Can::CLIENT_MULTI_STATEMENTS)
    .union(Can::CLIENT_MULTI_RESULTS)
    .union(Can::CLIENT_PLUGIN_AUTH);
const PROTOCOL_VERSION: u8 = 10;
const OLDEST_SERVER: (u16, u16, u16) = (5, 7, 0);
const LARGEST_PACKET: u32 = 1 << 24;
const UTF8MB4: u8 = 45;
const MORE_DATA: u8 = 1;
/// What RSA's padding takes of a block, with the zero that ends the password.
const PADDING: usize = 43;
const VERIFY: &str = "give the server TLS, and add ?ssl-mode=VERIFY_IDENTITY to the URL";

pub fn log_in(settings: &Settings, deadline: Instant) -> Result<Wire, Failure> {
    let password = settings.login.password.read()?;
    let mut stream = settings.endpoint.connect(deadline)?;
    let greeting = read_greeting(&mut stream)?;
    let (mut capabilities, mut sequence) = (CAPABILITIES, 1);
    let offers_tls = greeting.capabilities().contains(Can::CLIENT_SSL);
    let transport = match (&settings.endpoint, &settings.tls) {
        (Endpoint::Unix(_), _) => Transport::Socket,
        (Endpoint::Tcp { host, .. }, Some(tls)) if offers_tls => {
            (capabilities, sequence) = (CAPABILITIES | Can::CLIENT_SSL, 2);
            let request = SslRequest::new(capabilities, LARGEST_PACKET, UTF8MB4);
            stream.write_all(&frame(&serialize(&request), 1))?;
            stream = stream.start_tls(tls, host)?;
            if tls.risk().is_none() { Transport::VerifiedTls } else { Transport::Tls }
        }
        _ if settings.requires_tls => {
            return Err(Failure::new("does not offer TLS, which the URL requires"));
        }
        _ => Transport::Plain,
    };

    let mut wire = Wire::new(Buffered::new(stream), sequence, transport, greeting.connection_id());
    // The server switches to any other method that the user has.
    let method = match greeting.auth_plugin() {
        Some(AuthPlugin::CachingSha2Password) => AuthPlugin::CachingSha2Password,
        _ => AuthPlugin::MysqlNativePassword,
    };
    let mut login = Login { settings, password, transport, nonce: greeting.nonce() };
    let mut steps = login.start(&method)?;
    let mut response = login.step(&mut steps, &login.nonce)?;
    wire.write(&serialize(&HandshakeResponse::new(
        response.data(),
        OLDEST_SERVER,
        Some(settings.login.user.as_bytes()),
        Some(settings.database.as_bytes()),
        Some(method),
        capabilities,
        None,
        LARGEST_PACKET,
    )));
    loop {
        let packet = wire.read()??;
        response = match packet.as_slice() {
            [OK, ..] => return Ok(wire),
            [EOF, ..] => {
                let switch: AuthSwitchRequest = ParseBuf(&packet).parse(()).or(Err(garbled()))?;
                login.nonce = switch.plugin_data().to_vec();
                steps = login.start(&switch.auth_plugin())?;
                login.step(&mut steps, &login.nonce)?
            }
            [MORE_DATA, key @ ..] if asks_for_key(&response) => {
                login.step(&mut steps, login.checked_key(key)?.as_bytes())?
            }
            [MORE_DATA, challenge @ ..] => login.step(&mut steps, challenge)?,
            _ => return Err(garbled()),
        };
        if let Some(data) = response.data() {
            wire.write(data);
        }
    }
}

struct Login<'a> {
    settings: &'a Settings,
    password: String,
    transport: Transport,
    nonce: Vec<u8>,
}

impl Login<'_> {
    fn start(&self, method: &AuthPlugin) -> Result<AuthProc, Failure> {
        use AuthPlugin::*;
        let lacking = || {
            Failure::saying("wants a login method that tslock lacks", method.as_bytes())
                .kind(FailureKind::Denied)
                .hint("give the user caching_sha2_password, ed25519 or mysql_native_password")
        };
        match method {
            MysqlClearPassword if matches!(self.transport, Transport::Plain | Transport::Tls) => {
                Err(Failure::new("wants the password itself, which goes only over verified TLS")
                    .kind(FailureKind::Denied)
                    .hint(VERIFY))
            }
            MysqlClearPassword | MysqlNativePassword | CachingSha2Password | Sha256Password
            | Ed25519 => AuthProc::init(method).map_err(|_| lacking()),
            _ => Err(lacking()),
        }
    }

    fn step(&self, steps: &mut AuthProc, challenge: &[u8]) -> Result<Response, Failure> {
        let response = steps.run(self, challenge).or(Err(garbled()))?;
        let may_ask = self.settings.may_fetch_key || self.transport == Transport::Socket;
        if asks_for_key(&response) && !may_ask {
            let why = "needs its public key fetched, which allowPublicKeyRetrieval=false forbids";
            return Err(Failure::new(why).kind(FailureKind::Denied).hint(VERIFY));
        }
        Ok(response)
    }

    /// `mysql_common` panics on a key that is malformed, or too short for the password.
    fn checked_key(&self, pem: &[u8]) -> Result<String, Failure> {
        let key = SubjectPublicKeyInfoDer::from_pem_slice(pem).ok().filter(|der| {
            PublicEncryptingKey::from_der(der)
                .is_ok_and(|key| self.password.len() + PADDING <= key.key_size_bytes())
        });
        let key = key
            .ok_or_else(|| Failure::new("gave no key that can encrypt the password").hint(VERIFY));
        Ok(format!("-----BEGIN PUBLIC KEY-----{}-----END PUBLIC KEY-----", STANDARD.encode(key?)))
    }
}

impl Context for &Login<'_> {
    fn pass(&self) -> &[u8] {
        self.password.as_bytes()
    }

    fn is_ipc_transport(&self) -> bool {
        self.transport == Transport::Socket
    }

    fn is_tls_transport(&self) -> bool {
        matches!(self.transport, Transport::Tls | Transport::VerifiedTls)
    }

    fn scramble(&self) -> &[u8] {
        &self.nonce
    }

    fn server_key_pem(&self) -> Option<&[u8]> {
        None
    }
}

/// Both methods that encrypt the password ask for the server's key with a single byte.
fn asks_for_key(response: &Response) -> bool {
    matches!(response, Response::Next { packet: Some(packet) } if packet.len() == 1)
}

/// Unbuffered, since TLS may start right after it.
fn read_greeting(stream: &mut Stream) -> Result<HandshakePacket<'static>, Failure> {
    let mut header = [0; 4];
    stream.read_exact(&mut header)?;
    let [low, high, 0, 0] = header else { return Err(garbled()) };
    let mut payload = vec![0; u16::from_le_bytes([low, high]).into()];
    stream.read_exact(&mut payload)?;
    // The parser overflows on a nonce whose length is over 127.
    let nonce_length = payload.iter().skip_while(|&&byte| byte != 0).nth(21);
    match payload.as_slice() {
        [ERR, rest @ ..] => Err(ServerError::parse(Fields(rest))?.into()),
        [PROTOCOL_VERSION, ..] if nonce_length.is_some_and(|&length| length < 128) => {
            ParseBuf(&payload).parse(()).map(HandshakePacket::into_owned).or(Err(garbled()))
        }
        _ => Err(garbled()),
    }
}

fn serialize(packet: &impl MySerialize) -> Vec<u8> {
    let mut bytes = Vec::new();
    packet.serialize(&mut bytes);
    bytes
}
