//! What a write waits for.

use std::sync::Mutex;
use std::time::Duration;

use couchbase::durability_level::DurabilityLevel;
use couchbase::error::{Error, ErrorKind};
use tslock_rules::Instant;
use tslock_runtime::lock;

/// How long a bucket that has never made a write durable is not asked to.
const REFUSAL_LIFETIME: Duration = Duration::from_secs(10);

pub enum Durability {
    /// The URL's.
    Fixed(Option<DurabilityLevel>),
    /// A majority, unless the bucket says that it can't have one. It then lacks the replicas that a
    /// failover would need, or has more than durable writes allow.
    WherePossible(Mutex<Experience>),
}

#[derive(Clone, Copy)]
pub enum Experience {
    RefusedUntil(Instant),
    /// After a failover only some documents lack a replica, so one refusal says nothing of the next.
    HasWorked,
}

impl Durability {
    pub fn where_possible() -> Self {
        Self::WherePossible(Mutex::new(Experience::RefusedUntil(Instant::default())))
    }

    /// Calls `write` with a level, and again with none if that is refused and may be done without.
    pub async fn apply<T, F: Future<Output = Result<T, Error>>>(
        &self,
        write: impl Fn(Option<DurabilityLevel>) -> F,
    ) -> Result<T, Error> {
        let experience = match self {
            Self::Fixed(level) => return write(level.clone()).await,
            Self::WherePossible(experience) => experience,
        };
        let (known, now) = (*lock(experience), tslock_runtime::now());
        if !matches!(known, Experience::RefusedUntil(until) if now < until) {
            let written = write(Some(DurabilityLevel::MAJORITY)).await;
            match (&written, &mut *lock(experience)) {
                (Ok(_), known) => *known = Experience::HasWorked,
                (Err(error), Experience::RefusedUntil(until)) if is_refusal(error) => {
                    *until = now + REFUSAL_LIFETIME;
                }
                _ => {}
            }
            if !written.as_ref().is_err_and(is_refusal) {
                return written;
            }
        }
        write(None).await
    }
}

/// Whether a write was not even begun, because it can't be made durable.
pub fn is_refusal(error: &Error) -> bool {
    use ErrorKind::{DurabilityImpossible, DurabilityLevelNotAvailable, FeatureNotAvailable};
    matches!(
        error.kind(),
        DurabilityImpossible | DurabilityLevelNotAvailable | FeatureNotAvailable(_)
    )
}
