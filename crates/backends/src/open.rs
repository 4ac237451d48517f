//! Picks the store that a URL names.

use std::sync::Arc;
use std::time::Duration;

use tslock_rules::names::quoted;
use tslock_rules::{Error, Result, parse_duration};
use tslock_store::api::Store;
use tslock_store::url::{Address, invalid};

use crate::{file, memory};

/// Where the warning about having no URL is logged. Only naming a store may silence it.
pub const DEFAULT_STORE_LOG_TARGET: &str = "tslock::default_store";

const SCHEMES: &str = "start with memcached://, redis://, postgres://, mysql://, mongodb://, dynamodb://, etcd://, couchbase://, kubernetes:, file: or memory:";

const REDIS_SCHEMES: [&str; 6] = ["redis", "rediss", "valkey", "valkeys", "unix", "sentinel"];

/// A store, with the settings that its URL gave.
pub struct Opened {
    pub store: Arc<dyn Store>,
    pub env: Option<String>,
    pub timeout: Option<Duration>,
}

/// Opens the store in `$module`, or says which feature it needs.
macro_rules! if_built {
    ($feature:literal, $module:ident, $address:expr) => {{
        #[cfg(feature = $feature)]
        let store = crate::$module::open($address);
        #[cfg(not(feature = $feature))]
        let store = Err(Error::invalid(concat!(
            "this build of tslock has no ",
            $feature,
            " store: it needs the Cargo feature \"",
            $feature,
            "\"",
        )));
        store
    }};
}

pub fn open(url: &str) -> Result<Opened> {
    let mut address = parse(url.trim())?;
    let env = address.take("env");
    let is_redis = REDIS_SCHEMES.contains(&address.scheme.split('+').next().unwrap_or_default());
    let timeout = address.take("timeout").map(|text| match text.trim() {
        // redis-py's has no unit.
        seconds if is_redis && seconds.parse::<f64>().is_ok() => format!("{seconds}s"),
        _ => text,
    });
    let timeout = timeout.as_deref().map(parse_duration).transpose();
    let timeout = timeout.map_err(|error| error.about("the URL's timeout"))?;
    let store = match address.scheme.as_str() {
        "memcached" | "memcacheds" | "memcache" => if_built!("memcached", memcached, &mut address),
        _ if is_redis => if_built!("redis", redis, &mut address),
        "couchbase" | "couchbases" => if_built!("couchbase", couchbase, &mut address),
        "postgres" | "postgresql" | "postgis" => if_built!("postgres", postgres, &mut address),
        // SQLAlchemy names its driver in the scheme.
        scheme if scheme.starts_with("postgresql+") || scheme.starts_with("postgres+") => {
            if_built!("postgres", postgres, &mut address)
        }
        scheme if matches!(scheme.split('+').next(), Some("mysql" | "mysql2" | "mariadb")) => {
            if_built!("mysql", mysql, &mut address)
        }
        "mongodb" | "mongodb+srv" => if_built!("mongodb", mongodb, &mut address),
        "dynamodb" => if_built!("dynamodb", dynamodb, &mut address),
        "etcd" | "etcds" => if_built!("etcd", etcd, &mut address),
        "kubernetes" => if_built!("kubernetes", kubernetes, &mut address),
        "file" => file::open(&address),
        "memory" => memory::open(&address),
        unknown => Err(invalid(format!("unknown scheme {}", quoted(unknown))).with_hint(SCHEMES)),
    }?;
    address.finish()?;
    Ok(Opened { store, env, timeout })
}

pub fn open_local_with_warning() -> Result<Opened> {
    let opened = open("file:")?;
    log::warn!(
        target: DEFAULT_STORE_LOG_TARGET,
        "no store is set, so {} locks on this machine only; \
         set TSLOCK_URL to a shared store, or to file: if that is what you want",
        opened.store.servers().concat(),
    );
    Ok(opened)
}

fn parse(url: &str) -> Result<Address> {
    if url.is_empty() {
        return Err(Error::invalid("the store URL is empty").with_hint(SCHEMES));
    }
    let url = match url.split_at_checked("jdbc:".len()) {
        Some((start, rest)) if start.eq_ignore_ascii_case("jdbc:") && rest.contains(':') => rest,
        _ => url,
    };
    // Go's MySQL driver writes its server as tcp(host:port).
    if let Some((login, rest)) = url.split_once("@tcp(")
        && let Some((server, tail)) = rest.split_once(')')
    {
        return Address::parse(&format!("{login}@{server}{tail}"));
    }
    let servers = url.split('?').next().unwrap_or_default();
    // This is what file://$FOLDER becomes where the variable is not set.
    if servers.eq_ignore_ascii_case("file://") {
        let hint = "write file:///folder, or file: for this user's own";
        return Err(invalid("file:// names no folder").with_hint(hint));
    }
    // A bare `host:port,host:port` is memcached, as TSLock's `servers` is.
    let ends_in_port = |(_, port): (&str, &str)| port.parse::<u64>().is_ok();
    if !servers.contains('/') && servers.rsplit_once(':').is_some_and(ends_in_port) {
        return Address::parse(&format!("memcached://{url}"));
    }
    Address::parse(url).map_err(|error| match error.hint() {
        Some(_) => error,
        None if url.contains("://") => error,
        None => error.with_hint(SCHEMES),
    })
}
