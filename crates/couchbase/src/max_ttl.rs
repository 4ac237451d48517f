//! A bucket's or a collection's `maxTTL`, which cuts every document's life short and says nothing.

use std::time::Duration;

use couchbase::collection::Collection;
use rand::TryRng;
use rand::rngs::SysRng;
use tslock_rules::Instant;
use tslock_rules::duration::format_duration;
use tslock_store::api::{Failure, FailureKind, Kind, Op, Request};
use tslock_store::cas;
use uuid::Uuid;

use super::clock::{BRIEFLY, expiry_of, trial};
use super::refusal::failure;

pub const REMEDY: &str = "keep locks in a bucket and a collection with no maxTTL";
/// It is written with no expiry, and left there. Every client gets the same answer from it.
const TRIAL_KEY: &str = "tslock:max-ttl";
/// A default lease is within this, and so costs no trial.
const SURELY_ALLOWED_SECS: u64 = 60;
const FINDING_LIFETIME: Duration = Duration::from_secs(10 * 60);

/// The last trial's finding, and when that was.
#[derive(Default)]
pub struct MaxTtl(async_lock::Mutex<Option<(Option<Duration>, Instant)>>);

impl MaxTtl {
    /// Refuses a write that the collection would forget too soon.
    pub async fn check(&self, collection: &Collection, request: &Request) -> Result<(), Failure> {
        let is_only_an_aid = matches!(request.key.kind, Kind::Queue | Kind::Waiter | Kind::Slots);
        let needed = match cas::lifetime(&request.op) {
            _ if is_only_an_aid || matches!(request.op, Op::Release { .. }) => return Ok(()),
            None | Some(1..=SURELY_ALLOWED_SECS) => return Ok(()),
            Some(0) => Duration::MAX,
            Some(seconds) => Duration::from_secs(seconds),
        };
        let mut known = self.0.lock().await;
        let now = tslock_runtime::now();
        let limit = match *known {
            Some((limit, at)) if at.until(now) < FINDING_LIFETIME => limit,
            _ => known.insert((Box::pin(find(collection)).await?, now)).0,
        };
        let Some(limit) = limit.filter(|&limit| limit < needed) else { return Ok(()) };
        let what =
            if request.key.kind.is_lock() { "end this lock early" } else { "forget what was done" };
        let message = format!("has a maxTTL of about {}, and would {what}", format_duration(limit));
        Err(Failure::new(message).kind(FailureKind::Denied).hint(REMEDY))
    }
}

/// A trial shows what the two settings come to, and needs no right to read either.
pub async fn find(collection: &Collection) -> Result<Option<Duration>, Failure> {
    let harmless = |failure| Failure { may_have_landed: false, ..failure };
    let written = async {
        collection.upsert(TRIAL_KEY, (), None).await?;
        expiry_of(collection, TRIAL_KEY).await
    };
    let expiry = written.await.map_err(|error| harmless(failure(&error)))?;
    let Some(end) = expiry.at else { return Ok(None) };
    let token = Uuid::from_u64_pair(0, SysRng.try_next_u64().unwrap_or_default());
    let soon = trial(collection, BRIEFLY, token).await.map_err(harmless)?;
    Ok(Some(end.duration_since(soon).unwrap_or_default() + BRIEFLY))
}
