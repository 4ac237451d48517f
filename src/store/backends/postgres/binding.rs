//! Channel binding, by which a SCRAM login proves that nobody sits between the two ends of TLS.

use sha2::{Digest, Sha256, Sha384, Sha512};
use yasna::BERReader;
use yasna::models::ObjectIdentifier;

/// RFC 5929's `tls-server-end-point`: the certificate's hash by the function that signed it, or by
/// SHA-256 in place of SHA-1. It is `None` for signatures other than plain RSA and ECDSA.
pub fn server_end_point(certificate: &[u8]) -> Option<Vec<u8>> {
    let algorithm = yasna::parse_der(certificate, signature_algorithm).ok()?;
    Some(match algorithm.components().as_slice() {
        [1, 2, 840, 113549, 1, 1, 5 | 11]
        | [1, 2, 840, 10045, 4, 1]
        | [1, 2, 840, 10045, 4, 3, 2] => Sha256::digest(certificate).to_vec(),
        [1, 2, 840, 113549, 1, 1, 12] | [1, 2, 840, 10045, 4, 3, 3] => {
            Sha384::digest(certificate).to_vec()
        }
        [1, 2, 840, 113549, 1, 1, 13] | [1, 2, 840, 10045, 4, 3, 4] => {
            Sha512::digest(certificate).to_vec()
        }
        _ => return None,
    })
}

fn signature_algorithm(certificate: BERReader) -> yasna::ASN1Result<ObjectIdentifier> {
    certificate.read_sequence(|fields| {
        let _signed = fields.next().read_der()?;
        let algorithm = fields.next().read_sequence(|fields| {
            let identifier = fields.next().read_oid()?;
            let _parameters = fields.read_optional(|field| field.read_der())?;
            Ok(identifier)
        })?;
        let _signature = fields.next().read_der()?;
        Ok(algorithm)
    })
}
