//! Expiry by the cluster's clock.

use std::time::{Duration, SystemTime};

use couchbase::collection::Collection;
use couchbase::error::Error;
use couchbase::options::kv_options::UpsertOptions;
use couchbase::subdoc::lookup_in_specs::{GetSpecOptions, LookupInSpec};
use tslock_store::api::Failure;
use tslock_store::cas;
use uuid::Uuid;

use super::refusal::failure;

/// From here up, the SDK sends an expiry as a date, which it works out by this machine's clock.
pub const THIRTY_DAYS: Duration = Duration::from_secs(cas::THIRTY_DAYS);
/// Long enough to read a trial document back.
pub const BRIEFLY: Duration = Duration::from_secs(10);

pub struct Expiry {
    /// `None` for a document that never expires.
    pub at: Option<SystemTime>,
    pub cas: u64,
}

pub async fn expiry_of(collection: &Collection, key: &str) -> Result<Expiry, Error> {
    let field = LookupInSpec::get("$document.exptime", GetSpecOptions::new().xattr(true));
    let found = collection.lookup_in(key, &[field], None).await?;
    let seconds: u32 = found.content_as(0)?;
    let at = (seconds > 0).then(|| SystemTime::UNIX_EPOCH + Duration::from_secs(seconds.into()));
    Ok(Expiry { at, cas: found.cas() })
}

/// When the cluster would end a document that is written now to last `lifetime`. `token` keeps the
/// trial document apart from other clients'.
pub async fn trial(
    collection: &Collection,
    lifetime: Duration,
    token: Uuid,
) -> Result<SystemTime, Failure> {
    let key = &format!("tslock:clock:{token}");
    let trial = async {
        collection.upsert(key, (), UpsertOptions::new().expiry(lifetime)).await?;
        let expiry = expiry_of(collection, key).await;
        collection.remove(key, None).await?;
        expiry
    };
    let expiry = trial.await.map_err(|error| failure(&error))?;
    expiry.at.ok_or_else(|| Failure::new("ignored a document's expiry"))
}

/// What to ask the SDK for, so that the cluster keeps a document for `seconds` even if its clock
/// and ours disagree.
pub async fn expiry_for(
    collection: &Collection,
    seconds: u64,
    token: Uuid,
) -> Result<Duration, Failure> {
    let lifetime = Duration::from_secs(seconds);
    if lifetime < THIRTY_DAYS {
        return Ok(lifetime);
    }
    let asked = SystemTime::now();
    let end = Box::pin(trial(collection, BRIEFLY, token)).await? + (lifetime - BRIEFLY);
    // The SDK drops the fractions of this and of its own time. Below thirty days it would send a
    // span again, which would be too short.
    let by_our_clock = end.duration_since(asked).unwrap_or_default() + Duration::from_secs(2);
    Ok(by_our_clock.max(THIRTY_DAYS))
}
