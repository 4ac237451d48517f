//! Gives a lock its fencing token.

use tslock_rules::error::Result;
use tslock_rules::fence::{Fence, KEPT_FOR};
use tslock_store::api::Kind;

use crate::link::{Link, Side};

/// The caller holds the lock, and must check afterwards that it still does. Only then is the
/// token sure to have been stored before the next holder reads it.
pub async fn next_fence(link: &Link, name: &str) -> Result<u64> {
    let key = link.keys.of(Kind::Fence, name)?;
    let raise = |fence: &mut Fence| fence.next(link.host.wall_clock());
    let next = async { Side::read(link, &key).await?.update(link, Some(KEPT_FOR), raise).await };
    next.await.map_err(|failure| link.report(&key, failure))
}
