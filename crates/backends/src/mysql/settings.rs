//! What a `mysql://` URL says.

use std::path::PathBuf;

use tslock_rules::Result;
use tslock_rules::names::quoted;
use tslock_store::net::{Endpoint, Tls, Verify};
use tslock_store::url::{Address, Login, Password, invalid};

use super::sql::identifier;

const DEFAULT_PORT: u16 = 3306;
const FORMS: &str = "write mysql://USER:PASSWORD@host/DATABASE, with ?socket=PATH for a socket";
const RECORDS_SUFFIX: &str = "_tslock";
const LONGEST_TABLE: usize = 64 - RECORDS_SUFFIX.len();

/// Parameters that make no difference to a lock: those of Python's clients, Prisma, mysql2, Go's
/// driver and Connector/J.
const IGNORED: &str = "\
    allow_local_infile autocommit binary_prefix buffered charset collation compress \
    connect_timeout connection_timeout consume_results get_warnings local_infile \
    max_allowed_packet pool_reset_session pool_size program_name raise_on_warnings read_timeout \
    sql_mode use_pure use_unicode write_timeout \
    max_connection_lifetime max_idle_connection_lifetime pool_timeout socket_timeout \
    statement_cache_size \
    bigNumberStrings connectionLimit connectTimeout dateStrings decimalNumbers enableKeepAlive \
    idleTimeout jsonStrings keepAliveInitialDelay maxIdle maxPreparedStatements \
    multipleStatements namedPlaceholders queueLimit supportBigNumbers timezone waitForConnections \
    checkConnLiveness clientFoundRows columnsWithAlias connectionAttributes interpolateParams loc \
    maxAllowedPacket multiStatements parseTime readTimeout rejectReadOnly timeTruncate \
    writeTimeout \
    allowMultiQueries autoReconnect cachePrepStmts characterEncoding connectionTimeZone \
    prepStmtCacheSize prepStmtCacheSqlLimit rewriteBatchedStatements serverTimezone socketTimeout \
    tcpKeepAlive tinyInt1isBit useServerPrepStmts useUnicode zeroDateTimeBehavior";

/// Parameters that matter, and that tslock can't honour.
const REFUSED: [(&str, &str); 6] = [
    (
        "ssl ssl_disabled ssl_check_hostname ssl_verify_cert ssl_verify_identity useSSL requireSSL \
         verifyServerCertificate allowFallbackToPlaintext serverPubKey serverPublicKey \
         server_public_key",
        "say what to encrypt and check with ssl-mode",
    ),
    (
        "ssl_capath sslidentity sslpassword ssl_key_password",
        "give ssl-ca, ssl-cert and ssl-key as plain PEM files",
    ),
    ("ssl_cipher ssl_crl", "tslock's ciphers and checks can't be adjusted"),
    ("user password passwd host port database db", FORMS),
    ("read_default_file read_default_group", "write those settings in the URL"),
    ("init_command sessionVariables", "tslock sets up its own sessions"),
];

const SPELLINGS: [(&str, &str); 10] = [
    ("unix_socket", "socket"),
    ("socketPath", "socket"),
    ("connection_limit", "max_connections"),
    ("ssl_mode", "ssl-mode"),
    ("sslMode", "ssl-mode"),
    ("ssl-ca", "ca_file"),
    ("ssl_ca", "ca_file"),
    // To Prisma, this is the authority.
    ("sslcert", "ca_file"),
    ("ssl_cert", "ssl-cert"),
    ("ssl_key", "ssl-key"),
];

/// From weakest to strongest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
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
        address.refuse(&REFUSED)?;
        address.ignore(IGNORED);
        address.rename(&SPELLINGS)?;
        // Without TLS, a login asks the server for its key.
        address.take_choice("allowPublicKeyRetrieval", &[("true", ())])?;
        let socket = address.take("socket");
        let endpoint = match (socket, address.hosts.as_slice()) {
            (Some(path), [] | [_]) => Endpoint::Unix(path.into()),
            (None, [host]) => Endpoint::tcp(host, DEFAULT_PORT, None),
            (None, []) => return Err(invalid("it names no server").with_hint(FORMS)),
            _ => return Err(invalid("MySQL takes one server").with_hint("give the primary")),
        };
        let login = address.take_login()?.filter(|login| !login.user.is_empty());
        let login = login.ok_or_else(|| invalid("it names no user").with_hint(FORMS))?;
        let database = address.path.trim_matches('/').to_owned();
        if database.is_empty() {
            return Err(invalid("it names no database").with_hint(FORMS));
        }
        // The login ends each of them with a zero byte.
        let has_zero = matches!(&login.password, Password::Text(text) if text.contains('\0'));
        if has_zero || [&login.user, &database].iter().any(|text| text.contains('\0')) {
            return Err(invalid("it has %00 in its login or database"));
        }
        let table = address.take("table").map_or("shedlock".into(), |it| it.trim().to_owned());
        let is_odd = |c: char| c.is_control() || c == '.';
        if table.is_empty() || table.chars().count() > LONGEST_TABLE || table.contains(is_odd) {
            let rule = format!("must be 1 to {LONGEST_TABLE} characters, with no dot");
            return Err(invalid(format!("table is {}, but {rule}", quoted(&table))));
        }
        let limit = address.take("max_connections").map(|text| {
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

/// `tls` is Go's way to say it, and `sslaccept` is Prisma's.
fn take_mode(address: &mut Address) -> Result<Option<SslMode>> {
    use SslMode::{Disabled, Preferred, Required};
    let (unchecked, checked) = (Required(Verify::Nothing), Required(Verify::Everything));
    let modes = [
        ("DISABLED", Disabled),
        ("PREFERRED", Preferred),
        ("REQUIRED", unchecked),
        ("VERIFY_CA", Required(Verify::Authority)),
        ("VERIFY_IDENTITY", checked),
    ];
    let flags = [
        ("false", Disabled),
        ("preferred", Preferred),
        ("skip-verify", unchecked),
        ("true", checked),
    ];
    let strictness = [("accept_invalid_certs", unchecked), ("strict", checked)];
    let given = [
        address.take_choice("ssl-mode", &modes)?,
        address.take_choice("tls", &flags)?,
        address.take_choice("sslaccept", &strictness)?,
    ];
    let strongest = given.into_iter().flatten().max();
    if given.contains(&Some(Disabled)) && strongest != Some(Disabled) {
        return Err(invalid("its TLS parameters contradict each other"));
    }
    Ok(strongest)
}

/// Also gives whether a server without TLS is refused.
fn take_tls(address: &mut Address) -> Result<(Option<Tls>, bool)> {
    let mode = take_mode(address)?;
    let ca_file = address.take("ca_file").map(PathBuf::from);
    let (certificate, key) = (address.take("ssl-cert"), address.take("ssl-key"));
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
