//! What in a bucket's settings could cost a lock.

use std::sync::Arc;
use std::time::Duration;

use couchbase::durability_level::DurabilityLevel;
use couchbase::management::buckets::bucket_settings::{BucketSettings, EvictionPolicyType};
use rand::TryRng;
use rand::rngs::SysRng;
use tslock_rules::Instant;
use tslock_rules::duration::format_duration;
use tslock_store::api::{Failure, Risk};
use uuid::Uuid;

use super::clock::{BRIEFLY, THIRTY_DAYS, trial};
use super::login::Handles;
use super::refusal::failure;
use super::sdk::Sdk;

/// Far more than rounding and round trips can take from a trial.
const LEEWAY: Duration = Duration::from_secs(60);

pub fn find(sdk: &Sdk, is_durable: bool, deadline: Instant) -> Vec<Risk> {
    // If the cluster can't be used at all, the probe has said why.
    let Ok(limit) = sdk.run(longest_expiry, deadline) else { return Vec::new() };
    let mut risks = Vec::from_iter(limit.map(|limit| {
        let limit = format_duration(limit);
        Risk::new(
            "max_ttl",
            format!("its maxTTL ends any lock after about {limit}, and the holder is not told"),
            "keep locks in a collection with no maxTTL, or give each a lease shorter than that",
        )
    }));
    let settings = sdk.run(bucket_settings, deadline).unwrap_or_else(|_| {
        risks.push(Risk::new(
            "no_settings",
            "it did not show the bucket's settings, so ejection and replicas can't be checked",
            "run doctor as a user who may read them, where the management port can be reached",
        ));
        BucketSettings::new("")
    });
    if settings.eviction_policy == Some(EvictionPolicyType::NOT_RECENTLY_USED) {
        let problem = "the bucket ejects documents when it is full, which can drop a held lock";
        risks.push(Risk::new("evictions", problem, "use a bucket with no ejection"));
    }
    if settings.flush_enabled == Some(true) {
        let problem = "the bucket can be flushed, which drops every lock";
        risks.push(Risk::new("flush_enabled", problem, "turn off flush in its settings"));
    }
    let is_forced = settings.minimum_durability_level.is_some_and(|it| it != DurabilityLevel::NONE);
    if settings.num_replicas == Some(0) {
        let problem = "the bucket has no replicas, so a node that fails takes its locks with it";
        risks.push(Risk::new("no_replicas", problem, "add one, and use ?durability=majority"));
    } else if !is_durable && !is_forced {
        let problem = "locks are written with no durability, so a failover can lose one";
        risks.push(Risk::new("no_durability", problem, "add ?durability=majority to the URL"));
    }
    risks
}

/// A trial shows what the bucket's and the collection's `maxTTL` come to, and needs no right to
/// read either.
async fn longest_expiry(handles: Arc<Handles>) -> Result<Option<Duration>, Failure> {
    let collection = &handles.collection;
    let token = Uuid::from_u64_pair(0, SysRng.try_next_u64().unwrap_or_default());
    let asked = THIRTY_DAYS - LEEWAY;
    let long = trial(collection, asked, token).await?;
    let brief = trial(collection, BRIEFLY, token).await?;
    let granted = long.duration_since(brief).unwrap_or_default() + BRIEFLY;
    Ok((granted + LEEWAY < asked).then_some(granted))
}

async fn bucket_settings(handles: Arc<Handles>) -> Result<BucketSettings, Failure> {
    let Handles { cluster, collection } = &*handles;
    let settings = cluster.buckets().get_bucket(collection.bucket_name(), None).await;
    settings.map_err(|error| failure(&error))
}
