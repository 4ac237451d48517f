//! Gives a lock its fencing token.

use tslock_rules::error::Result;
use tslock_rules::fence::{Fence, KEPT_FOR};
use tslock_store::api::Kind;

use super::state::Engine;

impl Engine {
    /// The caller holds the lock, and must check afterwards that it still does. Only then is the
    /// token sure to have been stored before the next holder reads it.
    pub async fn next_fence(&self, name: &str) -> Result<u64> {
        let key = self.key(Kind::Fence, name)?;
        let raise = |fence: &mut Fence| fence.next(self.host.wall_clock());
        let next = async { self.update(&mut self.read(&key).await?, Some(KEPT_FOR), raise).await };
        next.await.map_err(|failure| self.report(&key, failure))
    }
}
