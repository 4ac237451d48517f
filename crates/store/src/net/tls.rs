//! TLS that verifies the server.

use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::{fs, io};

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{
    ClientConfig, ClientConnection, RootCertStore, StreamOwned, SupportedProtocolVersion,
};
use tslock_rules::Result;
use tslock_runtime::{PerProcess, lock};

use super::socket::Socket;
use super::verifier::{Verifier, Verify};
use crate::api::{Failure, FailureKind, Risk, printable};
use crate::url::{Address, invalid};

pub type TlsStream = StreamOwned<ClientConnection, Socket>;

pub struct Tls {
    /// Trusted in place of the system's authorities.
    authority: Option<Pem>,
    verify: Verify,
    /// A client certificate and its key.
    identity: Option<(Pem, Pem)>,
    versions: Vec<&'static SupportedProtocolVersion>,
    loaded: PerProcess<Mutex<Option<Loaded>>>,
}

struct Loaded {
    /// What the authority, the certificate and the key were just before.
    sources: Vec<Option<Vec<u8>>>,
    config: Arc<ClientConfig>,
}

impl Tls {
    pub fn new(ca_file: Option<PathBuf>, verify: Verify) -> Self {
        let versions = rustls::DEFAULT_VERSIONS.to_vec();
        let authority = ca_file.map(Pem::File);
        Self { authority, verify, identity: None, versions, loaded: PerProcess::new() }
    }

    /// From PEM that is in memory. `identity` is a client certificate and its key.
    pub fn from_pem(
        authority: Option<Vec<u8>>,
        verify: Verify,
        identity: Option<(Vec<u8>, Vec<u8>)>,
    ) -> Self {
        let identity = identity.map(|(certificate, key)| (Pem::Text(certificate), Pem::Text(key)));
        Self { authority: authority.map(Pem::Text), identity, ..Self::new(None, verify) }
    }

    /// Gives the server a client certificate. Both files are PEM, and may be the same one.
    pub fn with_identity(self, certificate: PathBuf, key: PathBuf) -> Self {
        Self { identity: Some((Pem::File(certificate), Pem::File(key))), ..self }
    }

    pub fn with_only(mut self, version: &SupportedProtocolVersion) -> Self {
        self.versions.retain(|&allowed| allowed == version);
        self
    }

    pub fn risk(&self) -> Option<Risk> {
        let problem = "its TLS certificate is not verified, so an impostor could grant any lock";
        let remedy = "turn verification on in the URL, and give its authority as ?ca_file=";
        (self.verify == Verify::Nothing).then(|| Risk::new("unverified", problem, remedy))
    }

    /// Takes the `ca_file` parameter, which is an error unless the URL asks for TLS.
    pub fn from_address(address: &mut Address, wanted: bool) -> Result<Option<Arc<Self>>> {
        let ca_file = address.take("ca_file").map(PathBuf::from);
        if ca_file.is_some() && !wanted {
            return Err(invalid("it has a ca_file, but its scheme does not use TLS"));
        }
        Ok(wanted.then(|| Arc::new(Self::new(ca_file, Verify::Everything))))
    }

    pub fn ca_file(&self) -> Option<&Path> {
        if let Some(Pem::File(path)) = &self.authority { Some(path) } else { None }
    }

    pub(super) fn handshake(
        &self,
        host: &str,
        mut socket: Socket,
    ) -> Result<Box<TlsStream>, Failure> {
        let refused = |error: &dyn std::error::Error| {
            Failure::new(format!("failed the TLS handshake: {error}"))
                .hint("check that it serves TLS on this port, and give its authority as ?ca_file=")
        };
        let config = self.config()?;
        let name = ServerName::try_from(host.to_owned()).map_err(|error| refused(&error))?;
        let mut tls = ClientConnection::new(config, name).map_err(|error| refused(&error))?;
        while tls.is_handshaking() {
            tls.complete_io(&mut socket).map_err(|error| match error.kind() {
                io::ErrorKind::TimedOut => {
                    Failure::timed_out().hint("check that it is up, and serves TLS on this port")
                }
                io::ErrorKind::InvalidData => refused(&error),
                _ => refused(&error).kind(FailureKind::Dropped),
            })?;
        }
        Ok(Box::new(StreamOwned::new(tls, socket)))
    }

    /// The files are read for each connection, so that they can be renewed under a running client.
    fn config(&self) -> Result<Arc<ClientConfig>, Failure> {
        let identity = self.identity.iter().flat_map(|(chain, key)| [chain, key]);
        let sources: Vec<_> =
            self.authority.iter().chain(identity).map(|pem| pem.read().ok()).collect();
        let mut loaded = lock(self.loaded.get(|_| Mutex::default()));
        match &*loaded {
            Some(loaded) if loaded.sources == sources => Ok(loaded.config.clone()),
            _ => Ok(loaded.insert(Loaded { sources, config: self.load()? }).config.clone()),
        }
    }

    fn load(&self) -> Result<Arc<ClientConfig>, Failure> {
        let impossible = |error| Failure::new(format!("can't be reached over TLS: {error}"));
        let authorities = if self.verify == Verify::Nothing { vec![] } else { self.authorities()? };
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(authorities.iter().cloned());
        let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
        let builder = ClientConfig::builder_with_provider(provider.clone())
            .with_protocol_versions(&self.versions)
            .map_err(impossible)?;
        let builder = if self.verify == Verify::Everything && self.authority.is_none() {
            builder.with_root_certificates(roots)
        } else {
            let algorithms = provider.signature_verification_algorithms;
            let verifier = Verifier { verify: self.verify, authorities, roots, algorithms };
            builder.dangerous().with_custom_certificate_verifier(Arc::new(verifier))
        };
        let Some((chain, key)) = &self.identity else {
            return Ok(Arc::new(builder.with_no_client_auth()));
        };
        let unusable = |error: &dyn Display| key.unusable("client key", error);
        let text = key.read().map_err(|error| unusable(&error))?;
        let key = PrivateKeyDer::from_pem_slice(&text).map_err(|error| unusable(&error))?;
        let key = provider.key_provider.load_private_key(key).map_err(|error| unusable(&error))?;
        // `with_client_auth_cert` would refuse a certificate of X.509 version 1.
        let identity = CertifiedKey::new(chain.certificates("client certificate")?, key);
        Ok(Arc::new(builder.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(identity)))))
    }

    /// The certificates that a server's must lead back to.
    pub fn authorities(&self) -> Result<Vec<CertificateDer<'static>>, Failure> {
        match &self.authority {
            Some(file @ Pem::File(_)) => file.certificates("ca_file"),
            Some(text) => text.certificates("certificate authority"),
            None => Ok(rustls_native_certs::load_native_certs().certs),
        }
    }
}

enum Pem {
    File(PathBuf),
    Text(Vec<u8>),
}

impl Pem {
    fn read(&self) -> io::Result<Vec<u8>> {
        match self {
            Self::File(path) => fs::read(path),
            Self::Text(text) => Ok(text.clone()),
        }
    }

    fn certificates(&self, what: &str) -> Result<Vec<CertificateDer<'static>>, Failure> {
        let text = self.read().map_err(|error| self.unusable(what, &error))?;
        match CertificateDer::pem_slice_iter(&text).collect::<Result<Vec<_>, _>>() {
            Ok(found) if found.is_empty() => Err(self.unusable(what, &"it has no PEM certificate")),
            read => read.map_err(|error| self.unusable(what, &error)),
        }
    }

    fn unusable(&self, what: &str, why: &dyn Display) -> Failure {
        let place = match self {
            Self::File(path) => format!(" {}", printable(path.as_os_str().as_encoded_bytes())),
            Self::Text(_) => String::new(),
        };
        Failure::new(format!("can't be reached over TLS: {what}{place}: {why}"))
    }
}
