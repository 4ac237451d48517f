//! The SDK's connections to one collection. All of this runs on a session's thread.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use async_lock::OnceCell;
use couchbase::authenticator::PasswordAuthenticator;
use couchbase::cluster::Cluster;
use couchbase::collection::Collection;
use couchbase::error::{Error, ErrorKind};
use couchbase::options::cluster_options::{
    ClusterOptions, KvOptions, OrphanReporterOptions, TlsOptions,
};
use futures_lite::future::{or, pending};
use tokio::task::spawn_blocking;

use super::target::Target;
use crate::rules::Instant;
use crate::runtime::lock;
use crate::store::api::{Failure, FailureKind};

/// The SDK's own 5 s would outlast a call that comes just after a restart.
const RECONNECT_PAUSE: Duration = Duration::from_millis(250);
/// A login that takes longer than this is looked into.
const SLOW_LOGIN: Duration = Duration::from_millis(200);
const SHORTEST_SEED_TIME: Duration = Duration::from_millis(600);

// The SDK meets each of these causes by trying again for ever, and tells only its log.
pub const LOGIN_HINT: &str = "check the user name and password, that the server is up at this \
    address, and that the scheme and any ca_file suit its TLS";
const BUCKET_HINT: &str = "the login worked; check that the bucket, scope and collection exist, \
    that this user may use them, that the bucket is not of the memcached type, and that every node \
    is up and reachable by the name that the cluster gives it";
const NODE_HINT: &str = "a node may be down or failing over";

pub struct Sdk {
    pub cluster: Cluster,
    pub collection: Collection,
}

pub struct Link {
    /// Unique in the process.
    pub id: u64,
    sdk: OnceCell<Result<Sdk, Failure>>,
    last_answer: Mutex<Option<Instant>>,
}

impl Link {
    pub fn new(id: u64) -> Self {
        Self { id, sdk: OnceCell::new(), last_answer: Mutex::default() }
    }

    /// `deadline` is that of the first call. The login may go on past it, for the next.
    pub async fn log_in(self: Arc<Self>, target: Arc<Target>, deadline: Instant) {
        let sdk = or(connect(&target, deadline), find_obstacle(&target, deadline));
        self.sdk.get_or_init(|| Box::pin(sdk)).await;
    }

    pub async fn sdk(&self) -> Result<&Sdk, Failure> {
        self.sdk.wait().await.as_ref().map_err(Failure::clone)
    }

    pub fn has_failed(&self) -> bool {
        self.sdk.get().is_some_and(Result::is_err)
    }

    /// When the collection last answered a request.
    pub fn last_answer(&self) -> Option<Instant> {
        *lock(&self.last_answer)
    }

    pub fn note_answer(&self) {
        *lock(&self.last_answer) = Some(Instant::now());
    }

    pub fn silence_hint(&self) -> &'static str {
        match (self.sdk.get(), self.last_answer()) {
            (Some(Ok(_)), Some(_)) => NODE_HINT,
            (Some(Ok(_)), None) => BUCKET_HINT,
            _ => LOGIN_HINT,
        }
    }
}

async fn connect(target: &Target, deadline: Instant) -> Result<Sdk, Failure> {
    let mut connections = KvOptions::new().connect_throttle_timeout(RECONNECT_PAUSE);
    if target.seeds.len() > 1 {
        // The SDK goes through the seeds twice, and a silent one must leave time for the others.
        let share = Instant::now().until(deadline) / 3;
        connections = connections.connect_timeout(share.max(SHORTEST_SEED_TIME));
    }
    let login = PasswordAuthenticator::new(&target.login.user, &target.login.password);
    let mut options = ClusterOptions::new(login.into())
        .kv_options(connections)
        .orphan_reporter_options(OrphanReporterOptions::default().enabled(false));
    if let Some(tls) = target.own_authorities() {
        options = options.tls_options(TlsOptions::new().add_ca_certificates(tls.authorities()?));
    }
    let cluster = Cluster::connect(target.connection_string(), options).await;
    let cluster = cluster.map_err(|error| saying("can't be reached", &error))?;
    let scope = cluster.bucket(&target.bucket).scope(&target.scope);
    Ok(Sdk { collection: scope.collection(&target.collection), cluster })
}

/// The SDK won't say that a port is closed or a certificate untrusted, so when it is slow we dial
/// the seeds ourselves. This ends only if every one of them is sure to fail.
async fn find_obstacle(target: &Target, deadline: Instant) -> Result<Sdk, Failure> {
    tokio::time::sleep(SLOW_LOGIN).await;
    let mut obstacle = None;
    for endpoint in target.endpoints() {
        match spawn_blocking(move || endpoint.connect(deadline)).await {
            Ok(Err(failure)) if failure.kind == FailureKind::Other => obstacle = Some(failure),
            _ => return pending().await,
        }
    }
    match obstacle {
        Some(failure) => Err(failure),
        None => pending().await,
    }
}

/// An error from a request. It is in doubt unless the server is known to have refused.
pub fn failure(error: &Error) -> Failure {
    use ErrorKind::*;
    let refused = || saying("refused the request", error);
    match error.kind() {
        // The SDK has no kind for a broken connection, nor for a document with no node.
        OtherFailure(_) => {
            saying("dropped the request", error).kind(FailureKind::Dropped).in_doubt()
        }
        AuthenticationFailure => {
            refused().hint("the user needs the roles Data Reader and Data Writer here")
        }
        DurabilityImpossible => {
            refused().hint("too few of the bucket's replicas are up for this durability")
        }
        DurabilityLevelNotAvailable | FeatureNotAvailable(_) => refused()
            .hint("durability needs Couchbase 6.5, and an Ephemeral bucket takes only majority"),
        InvalidArgument(_) | RateLimitedFailure | QuotaLimitedFailure => refused(),
        _ => saying("failed the request", error).in_doubt(),
    }
}

fn saying(what: &str, error: &Error) -> Failure {
    Failure::saying(what, error.kind().to_string().as_bytes())
}
