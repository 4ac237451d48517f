//! TLS that verifies the server.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use once_cell::sync::OnceCell;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName};
use rustls::{ClientConfig, ClientConnection, RootCertStore, StreamOwned};

use super::Stream;
use super::lenient::Lenient;
use super::socket::Socket;
use crate::Result;
use crate::runtime::PerProcess;
use crate::store::api::{Failure, FailureKind};
use crate::store::url::{Address, invalid};

/// How much of a server's certificate is checked, from least to most.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verify {
    Nothing,
    Authority,
    /// The authority, and that it is for the server's name.
    Everything,
}

pub struct Tls {
    /// Trusted in place of the system's authorities.
    ca_file: Option<PathBuf>,
    verify: Verify,
    config: PerProcess<OnceCell<Arc<ClientConfig>>>,
}

impl Tls {
    pub fn new(ca_file: Option<PathBuf>, verify: Verify) -> Self {
        Self { ca_file, verify, config: PerProcess::new() }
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
        self.ca_file.as_deref()
    }

    pub(super) fn handshake(&self, host: &str, mut socket: Socket) -> Result<Stream, Failure> {
        let refused = |error: &dyn std::error::Error| {
            Failure::new(format!("failed the TLS handshake: {error}"))
                .hint("check that it serves TLS on this port, and give its authority as ?ca_file=")
        };
        let config = self.config.get(|_| OnceCell::new()).get_or_try_init(|| self.load())?;
        let name = ServerName::try_from(host.to_owned()).map_err(|error| refused(&error))?;
        let mut tls =
            ClientConnection::new(config.clone(), name).map_err(|error| refused(&error))?;
        while tls.is_handshaking() {
            tls.complete_io(&mut socket).map_err(|error| match error.kind() {
                io::ErrorKind::TimedOut => {
                    Failure::timed_out().hint("check that it is up, and serves TLS on this port")
                }
                io::ErrorKind::InvalidData => refused(&error),
                _ => refused(&error).kind(FailureKind::Dropped),
            })?;
        }
        Ok(Stream::Tls(Box::new(StreamOwned::new(tls, socket))))
    }

    fn load(&self) -> Result<Arc<ClientConfig>, Failure> {
        let mut roots = RootCertStore::empty();
        if self.verify != Verify::Nothing {
            roots.add_parsable_certificates(self.authorities()?);
        }
        let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
        let algorithms = provider.signature_verification_algorithms;
        let builder = ClientConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .map_err(|error| Failure::new(format!("can't be reached over TLS: {error}")))?;
        let builder = if self.verify == Verify::Everything {
            builder.with_root_certificates(roots)
        } else {
            let roots = (self.verify == Verify::Authority).then_some(roots);
            let lenient = Arc::new(Lenient { roots, algorithms });
            builder.dangerous().with_custom_certificate_verifier(lenient)
        };
        Ok(Arc::new(builder.with_no_client_auth()))
    }

    /// The certificates that a server's must lead back to.
    pub fn authorities(&self) -> Result<Vec<CertificateDer<'static>>, Failure> {
        let Some(path) = &self.ca_file else {
            return Ok(rustls_native_certs::load_native_certs().certs);
        };
        let unusable = |why: String| {
            Failure::new(format!("can't be verified: ca_file {}: {why}", path.display()))
        };
        match CertificateDer::pem_file_iter(path).and_then(Iterator::collect::<Result<Vec<_>, _>>) {
            Ok(found) if found.is_empty() => Err(unusable("it has no PEM certificate".into())),
            read => read.map_err(|error| unusable(error.to_string())),
        }
    }
}
