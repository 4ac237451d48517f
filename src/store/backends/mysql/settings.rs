//! What a `mysql://` URL says.

use std::path::PathBuf;

use super::sql::identifier;
use crate::Result;
use crate::names::quoted;
use crate::store::net::{Endpoint, Tls, Verify};
use crate::store::url::{Address, Login, invalid};

const DEFAULT_PORT: u16 = 3306;
const FORMS: &str = "write mysql://USER:PASSWORD@host/DATABASE, with ?socket=PATH for a socket";
const RECORDS_SUFFIX: &str = "_tslock";
const LONGEST_TABLE: usize = 64 - RECORDS_SUFFIX.len();
/// Other clients' parameters that make no difference to a lock.
const IGNORED: &str = "allowPublicKeyRetrieval autoReconnect characterEncoding charset collation \
    compress connect_timeout connectTimeout parseTime pool_timeout read_timeout socket_timeout \
    use_unicode useUnicode write_timeout";

#[derive(Clone, Copy, PartialEq, Eq)]
enum SslMode {
    Disabled,
    Preferred,
    Required(Verify),
}

pub struct Settings {
    pub product: &'static str,
    pub endpoint: Endpoint,
    pub login: Login,
    pub database: String,
    pub table: String,
    /// Used if the server offers it.
    pub tls: Option<Tls>,
    pub requires_tls: bool,
    pub max_connections: Option<usize>,
}

impl Settings {
    pub fn from_address(address: &mut Address) -> Result<Self> {
        address.ignore(&Vec::from_iter(IGNORED.split(' ')));
        let socket = take_any(address, &["socket", "unix_socket", "socketpath"])?;
        let endpoint = match (socket, address.hosts.as_slice()) {
            (Some(path), [] | [_]) => Endpoint::Unix(path.into()),
            (None, [host]) => Endpoint::tcp(host, DEFAULT_PORT, None),
            (None, []) => return Err(invalid("it names no server").with_hint(FORMS)),
            _ => return Err(invalid("MySQL takes one server").with_hint("give the primary")),
        };
        let login = address.login.take().filter(|login| !login.user.is_empty());
        let login = login.ok_or_else(|| invalid("it names no user").with_hint(FORMS))?;
        let database = address.path.trim_matches('/').to_owned();
        if database.is_empty() {
            return Err(invalid("it names no database").with_hint(FORMS));
        }
        // The login ends each of them with a zero byte.
        if [&login.user, &login.password, &database].iter().any(|text| text.contains('\0')) {
            return Err(invalid("it has %00 in its login or database"));
        }
        let table = address.take("table").map_or("shedlock".into(), |it| it.trim().to_owned());
        let is_odd = |c: char| c.is_control() || c == '.';
        if table.is_empty() || table.chars().count() > LONGEST_TABLE || table.contains(is_odd) {
            let rule = format!("must be 1 to {LONGEST_TABLE} characters, with no dot");
            return Err(invalid(format!("table is {}, but {rule}", quoted(&table))));
        }
        let limit = take_any(address, &["max_connections", "connection_limit"])?.map(|text| {
            text.trim().parse().ok().filter(|count| (1..=1000).contains(count)).ok_or_else(|| {
                invalid(format!("max_connections is {}, but must be 1 to 1000", quoted(&text)))
            })
        });
        let (tls, requires_tls) = take_tls(address)?;
        if requires_tls && matches!(endpoint, Endpoint::Unix(_)) {
            return Err(invalid("a unix socket takes no TLS"));
        }
        Ok(Self {
            product: if address.scheme.starts_with("mariadb") { "MariaDB" } else { "MySQL" },
            max_connections: limit.transpose()?,
            endpoint,
            login,
            database,
            table,
            tls,
            requires_tls,
        })
    }

    /// Quoted, ready for SQL.
    pub fn lock_table(&self) -> String {
        format!("{}.{}", identifier(&self.database), identifier(&self.table))
    }

    pub fn record_table(&self) -> String {
        let table = self.table.clone() + RECORDS_SUFFIX;
        format!("{}.{}", identifier(&self.database), identifier(&table))
    }
}

/// Also gives whether a server without TLS is refused.
fn take_tls(address: &mut Address) -> Result<(Option<Tls>, bool)> {
    let modes = [
        ("DISABLED", SslMode::Disabled),
        ("PREFERRED", SslMode::Preferred),
        ("REQUIRED", SslMode::Required(Verify::Nothing)),
        ("VERIFY_CA", SslMode::Required(Verify::Authority)),
        ("VERIFY_IDENTITY", SslMode::Required(Verify::Everything)),
    ];
    let mode = address.take_choice("ssl-mode", &modes)?;
    let mode = mode.or(address.take_choice("ssl_mode", &modes)?);
    let ca_file = take_any(address, &["ca_file", "ssl-ca", "ssl_ca"])?.map(PathBuf::from);
    let certificate = take_any(address, &["ssl-cert", "ssl_cert"])?;
    let key = take_any(address, &["ssl-key", "ssl_key"])?;
    let verify = match (mode, &ca_file) {
        (Some(SslMode::Disabled), _) => return Ok((None, false)),
        (None | Some(SslMode::Preferred), None) => None,
        (Some(SslMode::Required(Verify::Nothing) | SslMode::Preferred), Some(_)) => {
            Some(Verify::Authority)
        }
        (Some(SslMode::Required(verify)), _) => Some(verify),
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

/// A parameter that clients spell in several ways.
fn take_any(address: &mut Address, names: &[&'static str]) -> Result<Option<String>> {
    let mut given = Vec::from_iter(names.iter().filter_map(|name| address.take(name)));
    if given.len() > 1 {
        return Err(invalid(format!("it has more than one of {}", names.join(", "))));
    }
    Ok(given.pop())
}
