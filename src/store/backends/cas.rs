//! What memcached and Couchbase share. Both count expiry in whole seconds, and neither can compare
//! a token, so "if mine" is a read, a comparison here, and a write guarded by the CAS that was read.

use std::time::Duration;

use uuid::Uuid;

use crate::rules::Instant;
use crate::store::api::{Op, Receipt};

/// The server's clock ticks in whole seconds and sometimes skips one, so an item can go up to two
/// seconds early.
const HOLD_SLACK_SECS: u64 = 2;
/// For the rest of a minimum, late is worse than a rare fraction of a second early.
const KEEP_SLACK_SECS: u64 = 1;

/// memcached's CAS numbers start again when it restarts, which a proxy hides. So a CAS is trusted
/// only on the connection that read it, and only for this long.
const CAS_LIFETIME: Duration = Duration::from_millis(100);

impl Receipt {
    pub(super) fn is_fresh(&self, connection: u64, now: Instant) -> bool {
        self.connection == connection && self.at.until(now) <= CAS_LIFETIME
    }
}

/// The token that makes an item this request's own.
pub fn owner(op: &Op) -> Option<Uuid> {
    match op {
        Op::Take { record, .. } | Op::Release { record, .. } => Some(record.token),
        Op::Extend { token, .. } => Some(*token),
        _ => None,
    }
}

/// The seconds to ask for, so that an item is kept for as long as `op` needs.
pub fn seconds_to_keep(op: &Op) -> u64 {
    let (duration, slack) = match op {
        Op::Take { ttl, .. } | Op::Extend { ttl, .. } => (*ttl, HOLD_SLACK_SECS),
        Op::Release { keep, .. } => (*keep, KEEP_SLACK_SECS),
        _ => (Duration::ZERO, 0),
    };
    duration.as_secs() + u64::from(duration.subsec_nanos() > 0) + slack
}
