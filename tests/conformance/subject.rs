//! The store under test.

use std::time::Duration;

use tempfile::TempDir;
use tslock::{Builder, Client};

use crate::support::{Server, secs};

pub struct Subject {
    /// The harness's name for the server, or the store's scheme.
    pub kind: &'static str,
    builder: Builder,
    /// A memory store's locks live in one client, which must then play every part.
    only_client: Option<Client>,
    server: Option<Server>,
    _folder: Option<TempDir>,
}

impl Subject {
    fn new(kind: &'static str, builder: Builder) -> Self {
        // Only tests of the timeout should meet it, however busy the machine is.
        // On a slow API server, the last of 200 contenders waits for 600 writes.
        let builder = builder.timeout(secs(40));
        Self { kind, builder, only_client: None, server: None, _folder: None }
    }

    pub fn memory() -> Self {
        let subject = Self::new("memory", Client::builder().url("memory:"));
        Self { only_client: Some(subject.client("a")), ..subject }
    }

    pub fn folder() -> Self {
        let folder = TempDir::new().unwrap();
        let url = format!("file://{}/made/on/demand", folder.path().display());
        Self { _folder: Some(folder), ..Self::new("file", Client::builder().url(url)) }
    }

    pub fn server(kind: &'static str) -> Self {
        let server = Server::start(kind);
        let subject = Self::new(kind, Client::builder().url(&server.url));
        Self { server: Some(server), ..subject }
    }

    pub fn memcache_crate(protocol: &str) -> Self {
        let server = Server::start("memcached");
        let port = server.ports[0];
        let url = format!("memcache://127.0.0.1:{port}?protocol={protocol}&tcp_nodelay=true");
        let pool = memcache::Client::with_pool_size(url, 4).unwrap();
        let kind = if protocol == "ascii" { "memcache-crate-text" } else { "memcache-crate" };
        Self { server: Some(server), ..Self::new(kind, Client::builder().memcache(pool)) }
    }

    /// The cluster at `TSLOCK_TEST_COUCHBASE_URL`, or else the stand-in's Ephemeral bucket. Tests
    /// share a cluster with each other and with earlier runs, so each has an env of its own.
    #[cfg(feature = "couchbase")]
    pub fn couchbase_cluster() -> Self {
        let (url, server) = match std::env::var("TSLOCK_TEST_COUCHBASE_URL") {
            Ok(url) => (url, None),
            Err(_) => {
                let server = Server::start("couchbase");
                (server.url.replace("/locks", "/ephemeral"), Some(server))
            }
        };
        let unique = rand::TryRng::try_next_u64(&mut rand::rngs::SysRng).unwrap();
        let builder = Client::builder().url(url).env(format!("tslock-test-{unique:x}"));
        Self { server, ..Self::new("couchbase", builder) }
    }

    pub fn client(&self, holder: &str) -> Client {
        let connect = || self.builder.clone().holder(holder).connect().unwrap();
        let client = self.only_client.clone().unwrap_or_else(connect);
        // On a busy machine, the SDK's three logins could use up the whole of a short first lease.
        if self.kind.starts_with("couchbase") {
            client.status("job").unwrap();
        }
        client
    }

    /// Clients with the holders `a` and `b`.
    pub fn rivals(&self) -> (Client, Client) {
        (self.client("a"), self.client("b"))
    }

    /// A client with the holder `a`, already connected through the relay.
    pub fn relayed(&self, timeout: Duration) -> Client {
        let builder = self.builder.clone().url(self.remote().relay_url());
        let client = builder.holder("a").timeout(timeout).connect().unwrap();
        let warm_up = || client.acquire("job", &tslock::Options::new())?.unlock();
        crate::support::eventually("the relay works", || warm_up().is_ok());
        client
    }

    pub fn remote(&self) -> &Server {
        self.server.as_ref().unwrap()
    }

    /// How much longer than asked the store may keep a lock.
    pub fn rounding(&self) -> Duration {
        let counts_seconds = ["memcache", "couchbase", "etcd", "kubernetes", "dynamodb"]
            .iter()
            .any(|s| self.kind.starts_with(s));
        if counts_seconds { secs(3) } else { Duration::ZERO }
    }

    pub fn lists_keys(&self) -> bool {
        !["memcache", "couchbase"].iter().any(|start| self.kind.starts_with(start))
    }

    /// Whether a blocking call's requests go out together, so that the relay counts them as one.
    pub fn shares_round_trips(&self) -> bool {
        ["memcached", "memcached-text", "redis", "redis-tls", "postgres"].contains(&self.kind)
    }

    pub fn speaks_memcached_text(&self) -> bool {
        self.kind.starts_with("memcache") && (self.kind.contains("text") || self.is_twemproxy())
    }

    /// Whether something between the store's code and the server reconnects without saying so.
    pub fn hides_restarts(&self) -> bool {
        self.is_twemproxy() || self.kind.starts_with("couchbase")
    }

    fn is_twemproxy(&self) -> bool {
        self.kind == "memcached-proxy"
    }

    pub fn survives_restarts(&self) -> bool {
        ["postgres", "mysql", "etcd", "kubernetes", "mongodb", "dynamodb"]
            .iter()
            .any(|store| self.kind.starts_with(store))
    }
}
