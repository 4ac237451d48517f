//! What a `mysql://` URL says.

use tslock_rules::Result;
use tslock_rules::names::quoted;
use tslock_store::net::{Endpoint, Tls};
use tslock_store::url::{Address, Login, Password, invalid};

use super::ssl_mode::{SWITCH, take_tls};

const DEFAULT_PORT: u16 = 3306;
const FORMS: &str = "write mysql://USER:PASSWORD@host/DATABASE, with ?socket=PATH for a socket";
const RECORDS_SUFFIX: &str = "_tslock";
const LONGEST_TABLE: usize = 64 - RECORDS_SUFFIX.len();

/// Parameters that make no difference to a lock: those of Python's clients, Prisma, mysql2, Go's
/// driver, Connector/J and Rails.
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
    tcpKeepAlive tinyInt1isBit useServerPrepStmts useUnicode zeroDateTimeBehavior \
    checkout_timeout encoding pool reaping_frequency reconnect \
    allowCleartextPasswords allowNativePasswords enable_cleartext_plugin";

/// Parameters that matter, and that tslock can't honour.
const REFUSED: [(&str, &str); 6] = [
    (
        "ssl_disabled ssl_check_hostname ssl_verify_cert ssl_verify_identity \
         allowFallbackToPlaintext serverPubKey serverPublicKey server_public_key",
        "say what to encrypt and check with ssl-mode",
    ),
    (
        "ssl_capath sslidentity sslpassword ssl_key_password",
        "give ssl-ca, ssl-cert and ssl-key as plain PEM files",
    ),
    ("ssl_cipher ssl_crl", "tslock's ciphers and checks can't be adjusted"),
    ("passwd host port database db", FORMS),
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

pub struct Settings {
    pub product: &'static str,
    pub endpoint: Endpoint,
    pub login: Login,
    pub database: String,
    pub table: String,
    /// Used if the server offers it.
    pub tls: Option<Tls>,
    pub requires_tls: bool,
    /// Whether a login without TLS may ask for the key with which to encrypt the password.
    pub may_fetch_key: bool,
    pub max_connections: Option<usize>,
}

impl Settings {
    pub fn from_address(address: &mut Address) -> Result<Self> {
        address.refuse(&REFUSED)?;
        address.ignore(IGNORED);
        address.rename(&SPELLINGS)?;
        let may_fetch_key = address.take_choice("allowPublicKeyRetrieval", &SWITCH)? != Some(false);
        let socket = address.take("socket");
        let endpoint = match (socket, address.hosts.as_slice()) {
            (Some(path), [] | [_]) => Endpoint::Unix(path.into()),
            (None, [host]) => Endpoint::tcp(host, DEFAULT_PORT, None),
            (None, []) => return Err(invalid("it names no server").with_hint(FORMS)),
            _ => return Err(invalid("MySQL takes one server").with_hint("give the primary")),
        };
        let login = take_login(address)?.filter(|login| !login.user.is_empty());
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
            may_fetch_key,
        })
    }

    pub fn record_table(&self) -> String {
        self.table.clone() + RECORDS_SUFFIX
    }
}

/// A JDBC URL has the login among its parameters.
fn take_login(address: &mut Address) -> Result<Option<Login>> {
    let (mut user, mut password) = address.login.take().unwrap_or_default();
    for (name, part) in [("user", &mut user), ("password", &mut password)] {
        match address.take_literal(name) {
            Some(_) if !part.is_empty() => return Err(invalid(format!("it gives {name} twice"))),
            Some(given) => *part = given,
            None => {}
        }
    }
    address.login = (!user.is_empty()).then_some((user, password));
    address.take_login()
}
