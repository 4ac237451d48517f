//! Which failures are worth another try, and when.

use std::sync::Arc;
use std::time::Duration;

use tslock_rules::{Backoff, Instant};
use tslock_runtime::Host;
use tslock_store::api::{Failure, FailureKind};

/// One for a connection that had died while idle, and one for bad luck.
const RECONNECTS: u32 = 2;

pub struct Retries {
    backoff: Backoff,
    reconnects: u32,
}

impl Retries {
    pub fn new() -> Self {
        let backoff = Backoff::new(Duration::from_micros(200), Duration::from_millis(20));
        Self { backoff, reconnects: 0 }
    }

    /// Pauses as `kind` calls for. False if the failure is final, or the time is up.
    pub async fn allow(
        &mut self,
        host: &Arc<dyn Host>,
        kind: FailureKind,
        deadline: Instant,
    ) -> bool {
        let pause = match kind {
            FailureKind::Dropped if self.reconnects < RECONNECTS => {
                self.reconnects += 1;
                Duration::ZERO
            }
            FailureKind::Busy => self.backoff.pause(host.random()),
            // A login costs the server far more than a request does.
            FailureKind::Full => self.backoff.pause(host.random()) * 10,
            _ => return false,
        };
        host.sleep_until((host.now() + pause).min(deadline)).await;
        host.now() < deadline
    }
}

/// The last of several tries often runs out of time, which says less than what the server had said.
/// Any of them may have landed.
pub fn more_telling(failure: Failure, earlier: Option<Failure>) -> Failure {
    let ran_out = matches!(failure.kind, FailureKind::TimedOut | FailureKind::Overloaded);
    let may_have_landed =
        failure.may_have_landed || earlier.as_ref().is_some_and(|it| it.may_have_landed);
    Failure {
        may_have_landed,
        ..earlier.filter(|it| ran_out && it.is_passing()).unwrap_or(failure)
    }
}
