//! The parameters of a Redis URL, as redis-py, ioredis, go-redis and Celery spell them.

use std::path::PathBuf;
use std::sync::Arc;

use tslock_rules::Result;
use tslock_rules::names::quoted;
use tslock_store::net::{Tls, Verify};
use tslock_store::url::{Address, Login, invalid};

/// These tune another client, and make no difference to a lock. tslock has its own `timeout`, and
/// tries each of a name's addresses.
const IRRELEVANT: &str = "\
    socket_timeout socket_connect_timeout socket_keepalive socket_read_size socket_type \
    retry_on_timeout retry_on_error health_check_interval protocol legacy_responses encoding \
    encoding_errors charset errors decode_responses client_name lib_name lib_version \
    family connectTimeout commandTimeout socketTimeout blockingTimeout blockingTimeoutGrace \
    disconnectTimeout keepAlive noDelay connectionName disableClientInfo clientInfoTag lazyConnect \
    autoResubscribe autoResendUnfulfilledCommands readOnly stringNumbers replyMapping \
    maxRetriesPerRequest maxLoadingRetryTime enableAutoPipelining enableOfflineQueue \
    enableReadyCheck showFriendlyErrorStack dropBufferSupport maintNotifications \
    maintEndpointType maintRelaxedCommandTimeout maintRelaxedSocketTimeout offlineQueue \
    conn_max_idle_time conn_max_lifetime conn_max_lifetime_jitter context_timeout_enabled \
    dial_timeout dialer_retries dialer_retry_timeout disable_identity failing_timeout_seconds \
    identity_suffix idle_check_frequency idle_timeout max_active_conns max_concurrent_dials \
    max_conn_age max_idle_conns max_redirects max_retries max_retry_backoff min_idle_conns \
    min_retry_backoff pipeline_min_idle_conns pipeline_pool_size pipeline_read_buffer_size \
    pipeline_write_buffer_size pool_fifo pool_size pool_timeout read_buffer_size read_only \
    read_timeout route_by_latency route_randomly unstable_resp3 write_buffer_size write_timeout";

const UNSUPPORTED: [(&str, &str); 8] = [
    ("ssl_ca_path ssl_ca_data", "give one PEM file as ca_file"),
    ("ssl_password", "give a key that is not encrypted"),
    (
        "ssl_validate_ocsp ssl_validate_ocsp_stapled ssl_ocsp_expected_cert \
         ssl_include_verify_flags",
        "tslock does not check whether a certificate has been revoked",
    ),
    ("ssl_ciphers ssl_exclude_verify_flags", "tslock's ciphers and checks can't be adjusted"),
    ("credential_provider", "put the user name and the password in the URL"),
    ("host port path natMap", "name the server before the ?"),
    ("addr", "write redis+cluster://host,host or redis+sentinel://host,host/SERVICE"),
    (
        "master_name name role sentinels enableTLSForSentinelMode sentinelTLS",
        "write redis+sentinel://host,host/SERVICE, or rediss+sentinel:// for TLS",
    ),
];

const YES_OR_NO: [(&str, bool); 8] = [
    ("true", true),
    ("false", false),
    ("1", true),
    ("0", false),
    ("yes", true),
    ("no", false),
    ("on", true),
    ("off", false),
];

/// To a client, `optional` is the same as `required`.
const CERTIFICATE_REQUIREMENTS: [(&str, bool); 6] = [
    ("required", true),
    ("optional", true),
    ("none", false),
    ("CERT_REQUIRED", true),
    ("CERT_OPTIONAL", true),
    ("CERT_NONE", false),
];

pub fn dismiss_the_rest(address: &mut Address) -> Result<()> {
    address.ignore(IRRELEVANT);
    address.refuse(&UNSUPPORTED)
}

pub fn tls(address: &mut Address, is_in_scheme: bool) -> Result<Option<Arc<Tls>>> {
    let asked = [address.take_choice("ssl", &YES_OR_NO)?, address.take_choice("tls", &YES_OR_NO)?];
    let is_wanted = one_of("TLS", asked.into_iter().chain([is_in_scheme.then_some(true)]))?;
    let ca_file = one_of("ca_file", [address.take("ca_file"), address.take("ssl_ca_certs")])?;
    let verifies = address.take_choice("ssl_cert_reqs", &CERTIFICATE_REQUIREMENTS)?;
    let skips = address.take_choice("skip_verify", &YES_OR_NO)?;
    let verifies = one_of("choice of verification", [verifies, skips.map(|skips| !skips)])?;
    let checks_name = address.take_choice("ssl_check_hostname", &YES_OR_NO)?;
    let (certificate, key) = (address.take("ssl_certfile"), address.take("ssl_keyfile"));
    // Python's numbers for TLS 1.0 to 1.3. Nothing below 1.2 is ever used.
    let versions = [("769", false), ("770", false), ("771", false), ("772", true)];
    let only_newest = address.take_choice("ssl_min_version", &versions)?;
    if is_wanted != Some(true) {
        let has_files = ca_file.or(certificate).or(key).is_some();
        if has_files || verifies.or(checks_name).or(only_newest).is_some() {
            return Err(invalid("it has a TLS parameter, but its scheme does not use TLS")
                .with_hint("write rediss://"));
        }
        return Ok(None);
    }
    let verify = match (verifies, checks_name) {
        (Some(false), _) => Verify::Nothing,
        (_, Some(false)) => Verify::Authority,
        _ => Verify::Everything,
    };
    let mut tls = Tls::new(ca_file.map(PathBuf::from), verify);
    if only_newest == Some(true) {
        tls = tls.with_only(&rustls::version::TLS13);
    }
    Ok(Some(Arc::new(match (certificate, key) {
        (Some(certificate), key) => {
            let key = key.unwrap_or_else(|| certificate.clone());
            tls.with_identity(certificate.into(), key.into())
        }
        (None, Some(_)) => return Err(invalid("it has an ssl_keyfile, but no ssl_certfile")),
        (None, None) => tls,
    })))
}

pub fn login(address: &mut Address) -> Result<Option<Login>> {
    let (user, password) = address.login.take().unzip();
    let (user, password) = ([user, address.take("username")], [password, address.take("password")]);
    login_from(address, user, password, "password_file")
}

pub fn sentinel_login(address: &mut Address) -> Result<Option<Login>> {
    let user = [address.take("sentinel_username"), address.take("sentinelUsername")];
    let password = [address.take("sentinel_password"), address.take("sentinelPassword")];
    login_from(address, user, password, "sentinel_password_file")
}

fn login_from(
    address: &mut Address,
    user: [Option<String>; 2],
    password: [Option<String>; 2],
    file: &'static str,
) -> Result<Option<Login>> {
    let given = |parts: [Option<String>; 2]| parts.map(|part| part.filter(|it| !it.is_empty()));
    let (user, password) =
        (one_of("user name", given(user))?, one_of("password", given(password))?);
    let password = address.take_password(file, password)?;
    Ok((user.is_some() || password.is_some())
        .then(|| Login { user: user.unwrap_or_default(), password: password.unwrap_or_default() }))
}

pub fn database(address: &mut Address, in_path: &str) -> Result<u32> {
    let in_path = Some(in_path.to_owned()).filter(|text| !text.is_empty());
    let given = one_of("database", [in_path, address.take("db"), address.take("virtual_host")])?;
    given.map_or(Ok(0), |text| number("the database", text.trim_matches('/')))
}

pub fn count(address: &mut Address, name: &'static str) -> Result<Option<u32>> {
    address.take(name).map(|text| number(name, &text)).transpose()
}

fn number(what: &str, text: &str) -> Result<u32> {
    let refusal = || invalid(format!("{what} is {}, but must be a number", quoted(text)));
    text.trim().parse().map_err(|_| refusal())
}

/// A setting that has several spellings. Clients differ on which one wins, so they must agree.
fn one_of<T: PartialEq>(
    what: &str,
    given: impl IntoIterator<Item = Option<T>>,
) -> Result<Option<T>> {
    let mut given = given.into_iter().flatten();
    let first = given.next();
    if given.any(|other| Some(other) != first) {
        return Err(invalid(format!("it gives the {what} twice, and the two differ")));
    }
    Ok(first)
}
