//! What has to be read from a certificate that rustls would not take, or does not show.

use rustls::pki_types::{SubjectPublicKeyInfoDer, UnixTime};
use rustls::{CertificateError, Error};
use sha2::{Digest, Sha256, Sha384, Sha512};
use x509_cert::certificate::{CertificateInner, Raw};
use x509_cert::der::oid::db::rfc5912 as oid;
use x509_cert::der::{self, Decode, Encode};
use x509_cert::ext::pkix::{NameConstraints, SubjectAltName};

/// `Raw` lets pass what OpenSSL does, such as an over-long serial number.
pub struct Certificate(CertificateInner<Raw>);

impl Certificate {
    pub fn parse(der: &[u8]) -> Result<Self, Error> {
        CertificateInner::from_der(der).map(Self).map_err(bad_encoding)
    }

    pub fn is_version_1(&self) -> bool {
        self.0.tbs_certificate().version() == x509_cert::Version::V1
    }

    pub fn public_key(&self) -> Result<SubjectPublicKeyInfoDer<'static>, Error> {
        let key = self.0.tbs_certificate().subject_public_key_info();
        key.to_der().map(Into::into).map_err(bad_encoding)
    }

    /// What its issuer signed, and the signature.
    pub fn signed(&self) -> Result<(Vec<u8>, &[u8]), Error> {
        let contents = self.0.tbs_certificate().to_der().map_err(bad_encoding)?;
        Ok((contents, self.0.signature().raw_bytes()))
    }

    pub fn check_dates(&self, now: UnixTime) -> Result<(), Error> {
        let validity = self.0.tbs_certificate().validity();
        if now.as_secs() < validity.not_before.to_unix_duration().as_secs() {
            Err(CertificateError::NotValidYet.into())
        } else if now.as_secs() > validity.not_after.to_unix_duration().as_secs() {
            Err(CertificateError::Expired.into())
        } else {
            Ok(())
        }
    }

    /// Whether it is an authority that may vouch for only some names.
    pub fn limits_names(&self) -> bool {
        !matches!(self.0.tbs_certificate().get_extension::<NameConstraints>(), Ok(None))
    }

    /// The Common Name, which counts only where there are no alternative names.
    pub fn only_name(&self) -> Option<String> {
        let contents = self.0.tbs_certificate();
        if contents.get_extension::<SubjectAltName>().ok()?.is_some() {
            return None;
        }
        Some(contents.subject().common_name().ok()??.value().into_owned())
    }
}

/// RFC 5929's `tls-server-end-point`: the certificate's hash by the function that signed it, or by
/// SHA-256 in place of SHA-1. It is `None` for signatures other than plain RSA and ECDSA.
pub fn server_end_point(der: &[u8]) -> Option<Vec<u8>> {
    const ECDSA_WITH_SHA_1: der::oid::ObjectIdentifier =
        der::oid::ObjectIdentifier::new_unwrap("1.2.840.10045.4.1");
    Some(match Certificate::parse(der).ok()?.0.signature_algorithm().oid {
        oid::SHA_1_WITH_RSA_ENCRYPTION
        | oid::SHA_256_WITH_RSA_ENCRYPTION
        | ECDSA_WITH_SHA_1
        | oid::ECDSA_WITH_SHA_256 => Sha256::digest(der).to_vec(),
        oid::SHA_384_WITH_RSA_ENCRYPTION | oid::ECDSA_WITH_SHA_384 => Sha384::digest(der).to_vec(),
        oid::SHA_512_WITH_RSA_ENCRYPTION | oid::ECDSA_WITH_SHA_512 => Sha512::digest(der).to_vec(),
        _ => return None,
    })
}

fn bad_encoding(_: der::Error) -> Error {
    CertificateError::BadEncoding.into()
}
