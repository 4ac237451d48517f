//! Gives a lock its fencing token.

use std::sync::Arc;

use tslock_rules::error::Result;
use tslock_rules::fence::{Fence, KEPT_FOR};
use tslock_store::api::{Failure, Key, Kind};
use uuid::Uuid;

use crate::link::{Link, Side};

/// For the holder whose record at `lock` has `token`.
///
/// It asks the store afterwards whose the lock is. A holder that the store has forgotten, or that
/// was forced out, could otherwise draw its number after its successor had.
pub async fn next_fence(link: &Link, name: &str, lock: &Arc<Key>, token: Uuid) -> Result<u64> {
    let key = link.keys.of(Kind::Fence, name)?;
    let raise = |fence: &mut Fence| fence.next(link.host.wall_clock());
    let next = async { Side::read(link, &key).await?.update(link, Some(KEPT_FOR), raise).await };
    let fence = next.await.map_err(|failure| link.report(&key, failure))?;
    let failure = match link.inspect(lock).await {
        Ok(Some(entry)) if entry.token == Some(token) => return Ok(fence),
        Ok(_) => Failure::new("no longer had the lock when its fencing token was ready"),
        Err(failure) => failure,
    };
    Err(link.report(lock, failure))
}
