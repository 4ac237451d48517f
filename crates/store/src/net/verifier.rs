//! Checks a server's certificate as OpenSSL's clients do, where the URL names its own authority or
//! asks for less than everything.
//!
//! rustls keeps to the web's rules. Those refuse what the usual recipes for a private server make:
//! a certificate that is its own authority, one of X.509 version 1, or one with only a Common Name.

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls13_signature_with_raw_key};
use rustls::pki_types::{CertificateDer, ServerName, SignatureVerificationAlgorithm};
use rustls::pki_types::{SubjectPublicKeyInfoDer, TrustAnchor, UnixTime};
use rustls::{CertificateError, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};
use webpki::RawPublicKeyEntity;

use super::certificate::Certificate;

/// How much of a server's certificate is checked, from least to most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verify {
    Nothing,
    Authority,
    /// The authority, and that it is for the server's name.
    Everything,
}

/// Whatever `verify` says, the server must prove that it has the certificate's key, which channel
/// binding relies on.
#[derive(Debug)]
pub struct Verifier {
    pub verify: Verify,
    pub authorities: Vec<CertificateDer<'static>>,
    /// The same authorities.
    pub roots: RootCertStore,
    pub algorithms: WebPkiSupportedAlgorithms,
}

impl Verifier {
    fn check_authority(
        &self,
        der: &CertificateDer,
        chain: &[CertificateDer],
        now: UnixTime,
    ) -> Result<(), Error> {
        let (certificate, all) = (Certificate::parse(der)?, self.algorithms.all);
        if self.authorities.contains(der) {
            return certificate.check_dates(now);
        }
        if !certificate.is_version_1() {
            let parsed = der.try_into()?;
            return verify_server_cert_signed_by_trust_anchor(
                &parsed,
                &self.roots,
                chain,
                now,
                all,
            );
        }
        let (contents, signature) = certificate.signed()?;
        let has_signed = |root: &TrustAnchor| {
            root.name_constraints.is_none()
                && is_signed(&webpki::spki_for_anchor(root), all, &contents, signature)
        };
        if !self.roots.roots.iter().any(has_signed) {
            return Err(CertificateError::UnknownIssuer.into());
        }
        certificate.check_dates(now)
    }

    fn check_name(
        &self,
        der: &CertificateDer,
        chain: &[CertificateDer],
        name: &ServerName,
    ) -> Result<(), Error> {
        // An authority's limits on names are applied only to the alternative ones.
        let is_limited = self.roots.roots.iter().any(|root| root.name_constraints.is_some())
            || chain.iter().any(|der| Certificate::parse(der).map_or(true, |it| it.limits_names()));
        let Some(common) = Certificate::parse(der)?.only_name().filter(|_| !is_limited) else {
            return verify_server_name(&der.try_into()?, name);
        };
        let host = name.to_str();
        let wildcard = host.split_once('.').filter(|_| matches!(name, ServerName::DnsName(_)));
        let wildcard = wildcard.map(|(_, domain)| format!("*.{domain}"));
        if [Some(&*host), wildcard.as_deref()]
            .iter()
            .flatten()
            .any(|it| it.eq_ignore_ascii_case(&common))
        {
            return Ok(());
        }
        let (expected, presented) = (name.to_owned(), vec![format!("{common:?}")]);
        Err(CertificateError::NotValidForNameContext { expected, presented }.into())
    }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer,
        chain: &[CertificateDer],
        name: &ServerName,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        if self.verify >= Verify::Authority {
            self.check_authority(certificate, chain, now)?;
        }
        if self.verify == Verify::Everything {
            self.check_name(certificate, chain, name)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let key = Certificate::parse(certificate)?.public_key()?;
        let mut mapping = self.algorithms.mapping.iter();
        match mapping.find(|(scheme, _)| *scheme == signed.scheme) {
            Some((_, algorithms)) if is_signed(&key, algorithms, message, signed.signature()) => {
                Ok(HandshakeSignatureValid::assertion())
            }
            _ => Err(CertificateError::BadSignature.into()),
        }
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let key = Certificate::parse(certificate)?.public_key()?;
        verify_tls13_signature_with_raw_key(message, &key, signed, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

fn is_signed(
    key: &SubjectPublicKeyInfoDer,
    algorithms: &[&dyn SignatureVerificationAlgorithm],
    message: &[u8],
    signature: &[u8],
) -> bool {
    RawPublicKeyEntity::try_from(key).is_ok_and(|key| {
        algorithms.iter().any(|&by| key.verify_signature(by, message, signature).is_ok())
    })
}
