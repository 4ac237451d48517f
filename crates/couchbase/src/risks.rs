//! What in a bucket's settings could cost a lock.

use std::sync::Arc;

use couchbase::durability_level::DurabilityLevel;
use couchbase::management::buckets::bucket_settings::{BucketSettings, EvictionPolicyType};
use couchbase::options::kv_options::UpsertOptions;
use tslock_rules::Instant;
use tslock_rules::duration::format_duration;
use tslock_store::api::{Failure, Risk};

use super::clock::BRIEFLY;
use super::login::Handles;
use super::refusal::failure;
use super::sdk::Sdk;
use super::{durability, max_ttl};

pub fn find(sdk: &Sdk, wants_durability: bool, deadline: Instant) -> Vec<Risk> {
    let mut risks = Vec::new();
    match sdk.run(async |handles| max_ttl::find(&handles.collection).await, deadline) {
        Ok(None) => {}
        Ok(Some(limit)) => {
            let limit = format_duration(limit);
            let problem =
                format!("its maxTTL is about {limit}, so jobs and longer locks are refused");
            risks.push(Risk::new("max_ttl", problem, max_ttl::REMEDY));
        }
        Err(failure) => risks.push(Risk::unchecked("maxTTL", &failure)),
    }
    let is_durable = wants_durability
        && sdk.run(takes_durable_writes, deadline).unwrap_or_else(|failure| {
            risks.push(Risk::unchecked("durability", &failure));
            true
        });
    let settings = sdk.run(bucket_settings, deadline).unwrap_or_else(|failure| {
        risks.push(Risk::unchecked("the bucket's ejection, flush and replicas", &failure));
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
        risks.push(Risk::new("no_replicas", problem, "add one"));
    } else if !is_durable && !is_forced {
        let remedy = match wants_durability {
            true => "give the bucket one or two replicas, and enough nodes for them",
            false => "take durability=none out of the URL",
        };
        let problem = "locks are written with no durability, so a failover can lose one";
        risks.push(Risk::new("no_durability", problem, remedy));
    }
    risks
}

async fn takes_durable_writes(handles: Arc<Handles>) -> Result<bool, Failure> {
    let options = UpsertOptions::new().expiry(BRIEFLY).durability_level(DurabilityLevel::MAJORITY);
    match handles.collection.upsert("tslock:durability", (), options).await {
        Ok(_) => Ok(true),
        Err(error) if durability::is_refusal(&error) => Ok(false),
        Err(error) => Err(failure(&error)),
    }
}

async fn bucket_settings(handles: Arc<Handles>) -> Result<BucketSettings, Failure> {
    let Handles { cluster, collection } = &*handles;
    let settings = cluster.buckets().get_bucket(collection.bucket_name(), None).await;
    settings.map_err(|error| failure(&error))
}
