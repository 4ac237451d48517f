//! What a URL says about TLS, in the words of each client.

use std::path::PathBuf;

use SslMode::{Disabled, Preferred, Required};
use tslock_rules::Result;
use tslock_store::net::{Tls, Verify};
use tslock_store::url::{Address, invalid};

pub const SWITCH: [(&str, bool); 4] = [("true", true), ("false", false), ("1", true), ("0", false)];

/// From weakest to strongest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum SslMode {
    Disabled,
    Preferred,
    Required(Verify),
}

const UNCHECKED: SslMode = Required(Verify::Nothing);
const CHECKED: SslMode = Required(Verify::Everything);

/// The `mysql` client's words, and then those of MariaDB's JDBC driver.
const MODES: [(&str, SslMode); 9] = [
    ("DISABLED", Disabled),
    ("PREFERRED", Preferred),
    ("REQUIRED", UNCHECKED),
    ("VERIFY_CA", Required(Verify::Authority)),
    ("VERIFY_IDENTITY", CHECKED),
    ("disable", Disabled),
    ("trust", UNCHECKED),
    ("verify-ca", Required(Verify::Authority)),
    ("verify-full", CHECKED),
];
/// Go's.
const TLS: [(&str, SslMode); 4] =
    [("false", Disabled), ("preferred", Preferred), ("skip-verify", UNCHECKED), ("true", CHECKED)];
/// Prisma's.
const SSLACCEPT: [(&str, SslMode); 2] = [("accept_invalid_certs", UNCHECKED), ("strict", CHECKED)];
/// Node's.
const SSL: [(&str, SslMode); 6] = [
    ("true", CHECKED),
    ("false", Disabled),
    ("1", CHECKED),
    ("0", Disabled),
    (r#"{"rejectUnauthorized":true}"#, CHECKED),
    (r#"{"rejectUnauthorized":false}"#, UNCHECKED),
];

/// The strongest that any parameter asks for.
fn take_mode(address: &mut Address) -> Result<Option<SslMode>> {
    let given = [
        address.take_choice("ssl-mode", &MODES)?,
        address.take_choice("tls", &TLS)?,
        address.take_choice("sslaccept", &SSLACCEPT)?,
        address.take_choice("ssl", &SSL)?,
        take_jdbc_mode(address)?,
    ];
    let strongest = given.into_iter().flatten().max();
    if given.contains(&Some(Disabled)) && strongest != Some(Disabled) {
        return Err(invalid("its TLS parameters contradict each other"));
    }
    Ok(strongest)
}

/// With `useSSL` alone, MariaDB's driver verifies the server and MySQL's does not.
fn take_jdbc_mode(address: &mut Address) -> Result<Option<SslMode>> {
    let uses = address.take_choice("useSSL", &SWITCH)?;
    let requires = address.take_choice("requireSSL", &SWITCH)?;
    let verifies = address.take_choice("verifyServerCertificate", &SWITCH)?;
    let usually_verifies = address.scheme.starts_with("mariadb");
    Ok(match (uses, requires, verifies) {
        (Some(false), None | Some(false), _) => Some(Disabled),
        (None, None | Some(false), None | Some(false)) => None,
        _ => Some(if verifies.unwrap_or(usually_verifies) { CHECKED } else { UNCHECKED }),
    })
}

/// Also gives whether a server without TLS is refused.
pub fn take_tls(address: &mut Address) -> Result<(Option<Tls>, bool)> {
    let mode = take_mode(address)?;
    let ca_file = address.take("ca_file").map(PathBuf::from);
    let (certificate, key) = (address.take("ssl-cert"), address.take("ssl-key"));
    let verify = match (mode, &ca_file) {
        (Some(Disabled), _) => return Ok((None, false)),
        (None | Some(Preferred), None) => None,
        (Some(Required(Verify::Nothing) | Preferred), Some(_)) => Some(Verify::Authority),
        (Some(Required(verify)), _) => Some(verify),
        (None, Some(_)) => Some(Verify::Everything),
    };
    // Any of the system's authorities would vouch for a stranger's name.
    if verify == Some(Verify::Authority) && ca_file.is_none() {
        return Err(invalid("ssl-mode=VERIFY_CA needs a ca_file"));
    }
    let tls = Tls::new(ca_file, verify.unwrap_or(Verify::Nothing));
    let tls = match (certificate, key) {
        (None, None) => tls,
        (Some(certificate), Some(key)) => tls.with_identity(certificate.into(), key.into()),
        _ => return Err(invalid("ssl-cert and ssl-key go together")),
    };
    Ok((Some(tls), verify.is_some()))
}
