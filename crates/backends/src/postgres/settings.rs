//! What a connection URL asks for, by libpq's rules and those of the clients built on it.

use std::path::PathBuf;
use std::time::Duration;

use tslock_rules::Result;
use tslock_rules::names::quoted;
use tslock_runtime::os::places;
use tslock_store::url::{Address, Password, invalid};

use super::hosts::{self, Host};
use super::security::Security;
use super::table_name::TableName;
use super::variables;

pub const FLAGS: [(&str, bool); 4] = [("true", true), ("1", true), ("false", false), ("0", false)];

/// Parameters that make no difference to a lock: libpq's, Python's clients', Prisma's,
/// node-postgres's and hosted services', pgx's, and pgJDBC's.
const IGNORED: &str = "\
    client_encoding fallback_application_name gssdelegation gsslib keepalives keepalives_count \
    keepalives_idle keepalives_interval krbsrvname load_balance_hosts max_protocol_version \
    min_protocol_version sslcompression sslkeylogfile tcp_user_timeout \
    async_fallback command_timeout max_cacheable_statement_size max_cached_statement_lifetime \
    prepare_threshold prepared_statement_cache_size statement_cache_size \
    max_connection_lifetime max_idle_connection_lifetime pool_timeout socket_timeout \
    binary idle_in_transaction_session_timeout lock_timeout query_timeout statement_timeout \
    timezone uselibpqcompat supa workaround \
    default_query_exec_mode description_cache_capacity krbspn min_read_buffer_size \
    pool_health_check_period pool_max_conn_idle_time pool_max_conn_lifetime \
    pool_max_conn_lifetime_jitter pool_max_conns pool_min_conns pool_min_idle_conns \
    prefer_simple_protocol statement_cache_capacity statement_cache_mode \
    adaptiveFetch adaptiveFetchMaximum adaptiveFetchMinimum allowEncodingChanges \
    assumeMinServerVersion autosave binaryTransfer binaryTransferDisable binaryTransferEnable \
    cancelSignalTimeout cleanupSavepoints databaseMetadataCacheFields \
    databaseMetadataCacheFieldsMiB defaultRowFetchSize disableColumnSanitiser \
    escapeSyntaxCallMode groupStartupParameters gssResponseTimeout hideUnprivilegedObjects \
    hostRecheckSeconds jaasApplicationName jaasLogin kerberosServerName loadBalanceHosts \
    loggerFile loggerLevel loginTimeout logServerErrorDetail logUnclosedConnections \
    maxResultBuffer preferQueryMode preparedStatementCacheQueries preparedStatementCacheSizeMiB \
    prepareThreshold protocolVersion quoteReturningIdentifiers readOnlyMode receiveBufferSize \
    reWriteBatchedInserts sendBufferSize socketTimeout sslResponseTimeout sspiServiceClass \
    stringtype tcpKeepAlive tcpNoDelay unknownLength useSpnego xmlFactoryFactory";

/// Parameters that matter, and that tslock can't honour.
const REFUSED: [(&str, &str); 10] = [
    ("sslpassword sslpasswordcallback", "give an sslkey that has no passphrase"),
    ("sslidentity", "convert it to PEM, and give sslcert and sslkey"),
    ("sslcrl sslcrldir", "tslock checks no revocation lists"),
    ("sslfactory sslfactoryarg sslhostnameverifier", "say what to check with sslmode"),
    ("requirepeer", "rely on the permissions of the socket's folder"),
    ("service servicefile", "write that service's settings in the URL"),
    ("replication", "a lock needs an ordinary connection"),
    ("unix_sock", "give the socket's folder as host"),
    ("socketFactory socketFactoryArg localSocketAddress", "give a host that tslock can reach"),
    (
        "oauth_issuer oauth_client_id oauth_client_secret oauth_scope scram_client_key \
         scram_server_key authenticationPluginClassName",
        "log in with a password or a client certificate",
    ),
];

/// What asyncpg, pgx and pgJDBC call some of libpq's parameters.
const SPELLINGS: [(&str, &str); 8] = [
    ("database", "dbname"),
    ("PGDBNAME", "dbname"),
    ("PGHOST", "host"),
    ("PGPORT", "port"),
    ("ApplicationName", "application_name"),
    ("channelBinding", "channel_binding"),
    ("connectTimeout", "connect_timeout"),
    ("currentSchema", "search_path"),
];

pub struct Settings {
    pub hosts: Vec<Host>,
    pub security: Security,
    pub user: String,
    pub database: String,
    pub password: Option<Password>,
    /// libpq's, with a line for each server.
    pub passfile: Option<PathBuf>,
    /// What the first message tells the server.
    pub startup: Vec<(&'static str, String)>,
    pub connect_timeout: Option<Duration>,
    pub max_connections: Option<usize>,
    /// True only if the URL says so. A pooler is noticed without that.
    pub has_pooler: bool,
    pub table: TableName,
    /// Whether the table's schema is from `schema=public`, which Prisma's URLs have unasked.
    pub has_prismas_schema: bool,
}

impl Settings {
    pub fn from_address(address: &mut Address) -> Result<Self> {
        address.refuse(&REFUSED)?;
        variables::refuse_unsupported()?;
        address.ignore(IGNORED);
        address.rename(&SPELLINGS)?;
        // A lock needs the server that takes writes, which is what these come to.
        let sessions = [("any", ()), ("read-write", ()), ("primary", ())];
        address.take_choice("target_session_attrs", &sessions)?;
        let servers = [("any", ()), ("primary", ()), ("master", ()), ("preferPrimary", ())];
        address.take_choice("targetServerType", &servers)?;
        address.take_choice("readOnly", &[("false", ())])?;
        let (schema, named) = (address.take("schema"), address.take("table"));
        let table = TableName::parse(named.as_deref(), schema.as_deref())?;
        let has_prismas_schema =
            table.schema.as_deref() == Some("public") && !named.is_some_and(|it| it.contains('.'));

        // As in libpq, a parameter wins over the same thing earlier in the URL.
        let (user, password) = address.login.take().unzip();
        let in_path = address.path.strip_prefix('/').map(str::to_owned);
        let mut take = |name, earlier: Option<String>| {
            address.take_literal(name).or(earlier).filter(|value| !value.is_empty())
        };
        let (user, database) = identity(take("user", user), take("dbname", in_path))?;
        let password = take("password", password);
        let passfile = take("passfile", variables::get("PGPASSFILE")).map(PathBuf::from);
        let password = address.take_password("password_file", password)?;
        let password = password.or_else(|| variables::get("PGPASSWORD").map(Password::Text));

        let seconds = number(address, "connect_timeout")?.filter(|&seconds| seconds > 0);
        Ok(Self {
            hosts: hosts::from_address(address)?,
            security: Security::from_address(address)?,
            startup: startup(address, &user, &database),
            user,
            database,
            password,
            passfile: passfile.or_else(places::postgres_password_file),
            connect_timeout: seconds.map(|seconds| Duration::from_secs(seconds.into())),
            max_connections: max_connections(address)?,
            has_pooler: address.take_choice("pgbouncer", &FLAGS)?.unwrap_or(false),
            table,
            has_prismas_schema,
        })
    }

    /// The schema that the URL's `search_path` starts with.
    pub fn first_of_search_path(&self) -> Option<&str> {
        // The server applies `options` first, so the parameter wins.
        let path = self.startup.iter().rev().find_map(|(name, value)| match *name {
            "search_path" => Some(value.as_str()),
            "options" => value.split_once("search_path=").map(|(_, path)| path),
            _ => None,
        });
        path?.split([',', ' ', '"']).find(|it| !it.is_empty())
    }

    /// Whether the URL says nothing of where the table is.
    pub fn leaves_schema_open(&self) -> bool {
        self.table.schema.is_none() && self.first_of_search_path().is_none()
    }
}

/// The user and the database, from what the URL gives of them.
fn identity(user: Option<String>, database: Option<String>) -> Result<(String, String)> {
    let is_user_given = user.is_some();
    let named = || variables::get("PGUSER").filter(|_| database.is_some());
    let user = user.or_else(named).or_else(|| whoami::username().ok());
    let user = user.ok_or_else(|| invalid("it names no user, and nor does the system"))?;
    if database.is_none() {
        variables::check_default("database", &user, "PGDATABASE")?;
        if !is_user_given {
            variables::check_default("user", &user, "PGUSER")?;
        }
    }
    Ok((user.clone(), database.unwrap_or(user)))
}

fn startup(address: &mut Address, user: &str, database: &str) -> Vec<(&'static str, String)> {
    // A plus is itself, as in libpq, except around a switch, where a form encoder wrote a space.
    let respace =
        |text: String| text.replace("+-c", " -c").replace("-c+", "-c ").replace("+--", " --");
    let application = address.take("application_name").or_else(|| variables::get("PGAPPNAME"));
    let parameters = [
        ("user", Some(user.to_owned())),
        ("database", Some(database.to_owned())),
        ("client_encoding", Some("UTF8".to_owned())),
        ("application_name", application.or(Some("tslock".to_owned()))),
        ("options", address.take_literal("options").map(respace)),
        ("search_path", address.take("search_path")),
    ];
    parameters.into_iter().filter_map(|(name, value)| Some((name, value?))).collect()
}

/// Prisma's `connection_limit` is for a whole application, so it can only lower the default.
fn max_connections(address: &mut Address) -> Result<Option<usize>> {
    let prismas = number(address, "connection_limit")?.filter(|limit| (1..8).contains(limit));
    match number(address, "max_connections")?.or(prismas) {
        Some(0) => Err(invalid("max_connections must be at least 1")),
        count => Ok(count.map(usize::from)),
    }
}

fn number(address: &mut Address, name: &'static str) -> Result<Option<u16>> {
    let Some(text) = address.take(name) else { return Ok(None) };
    let refusal =
        |_| invalid(format!("{name} is {}, but must be a number up to 65535", quoted(&text)));
    text.trim().parse().map(Some).map_err(refusal)
}
