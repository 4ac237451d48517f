//! Gets the SDK as far as a collection that answers. All of this runs on the SDK's thread.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use couchbase::authenticator::PasswordAuthenticator;
use couchbase::cluster::Cluster;
use couchbase::collection::Collection;
use couchbase::error::ErrorKind;
use couchbase::options::cluster_options::{
    ClusterOptions, KvOptions, OrphanReporterOptions, TlsOptions,
};
use futures_lite::future::{or, pending};
use futures_util::future::select_all;
use tokio::task::spawn_blocking;
use tslock_rules::Instant;
use tslock_store::api::{Failure, FailureKind};

use super::refusal::{failure, saying};
use super::target::Target;

/// The SDK's own 5 s would outlast a call that comes just after a restart.
const RECONNECT_PAUSE: Duration = Duration::from_millis(250);
/// A login that takes longer than this is looked into.
const SLOW_LOGIN: Duration = Duration::from_millis(200);
const SHORTEST_SEED_TIME: Duration = Duration::from_millis(600);
/// Enough keys that one of them is on a node that is up.
const TRIAL_READS: usize = 8;

// The SDK meets each of these causes by trying again for ever, and tells only its log.
pub const LOGIN_HINT: &str = "check the user name and password, that the server is up at this \
    address, and that the scheme and any ca_file suit its TLS";
pub const BUCKET_HINT: &str = "the login worked; check that the bucket, scope and collection exist, \
    that this user may use them, that the bucket is not of the memcached type, and that every node \
    is up and reachable by the name that the cluster gives it";

pub struct Handles {
    pub cluster: Cluster,
    pub collection: Collection,
}

/// `deadline` is that of the first caller. The login may go on past it, for the next.
pub async fn log_in(
    target: &Target,
    deadline: Instant,
    is_logged_in: &AtomicBool,
) -> Result<Handles, Failure> {
    let handles = or(connect(target, deadline), find_obstacle(target, deadline)).await?;
    is_logged_in.store(true, Ordering::Relaxed);
    // The bucket may not even exist. A read finds that out, and unlike a write it leaves nothing in
    // doubt.
    let read = |number| Box::pin(handles.collection.get(format!("tslock:ping:{number}"), None));
    let (first, ..) = select_all((0..TRIAL_READS).map(read)).await;
    match first {
        Err(error) if *error.kind() != ErrorKind::DocumentNotFound => Err(failure(&error)),
        _ => Ok(handles),
    }
}

async fn connect(target: &Target, deadline: Instant) -> Result<Handles, Failure> {
    let mut connections = KvOptions::new().connect_throttle_timeout(RECONNECT_PAUSE);
    if target.seeds.len() > 1 {
        // The SDK goes through the seeds twice, and a silent one must leave time for the others.
        let share = tslock_runtime::now().until(deadline) / 3;
        connections = connections.connect_timeout(share.max(SHORTEST_SEED_TIME));
    }
    let login = PasswordAuthenticator::new(&target.login.user, target.login.password.read()?);
    let mut options = ClusterOptions::new(login.into())
        .kv_options(connections)
        .orphan_reporter_options(OrphanReporterOptions::default().enabled(false));
    if let Some(tls) = target.own_authorities() {
        options = options.tls_options(TlsOptions::new().add_ca_certificates(tls.authorities()?));
    }
    let cluster = Cluster::connect(target.connection_string(), options).await;
    let cluster = cluster.map_err(|error| saying("can't be reached", &error))?;
    let scope = cluster.bucket(&target.bucket).scope(&target.scope);
    Ok(Handles { collection: scope.collection(&target.collection), cluster })
}

/// The SDK won't say that a port is closed or a certificate untrusted, so when it is slow we dial
/// the seeds ourselves. This ends only if every one of them is sure to fail.
async fn find_obstacle(target: &Target, deadline: Instant) -> Result<Handles, Failure> {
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
