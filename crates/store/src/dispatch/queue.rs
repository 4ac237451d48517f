//! The requests that wait for a connection, and the order in which they get one.

use std::collections::VecDeque;
use std::sync::atomic::Ordering;
use std::time::Duration;

use tslock_rules::Instant;

use super::call::Call;
use crate::api::{Op, Request};

/// What a queue keeps of the memory that a burst took.
const RESTING_CAPACITY: usize = 64;

/// In the order of service.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Priority {
    Renewal,
    Release,
    /// Anything for a key that last held its connection up. These get only some connections.
    SlowKey,
    /// New attempts, reads and side records.
    Ordinary,
}

impl Priority {
    pub const ALL: [Self; 4] = [Self::Renewal, Self::Release, Self::SlowKey, Self::Ordinary];

    pub fn of(request: &Request) -> Self {
        match request.op {
            _ if request.key.is_slow.load(Ordering::Relaxed) => Self::SlowKey,
            Op::Extend { .. } => Self::Renewal,
            // A run's result must be recorded before its lock can be released.
            Op::Release { .. } | Op::Replace { .. } | Op::Notify { .. } => Self::Release,
            _ => Self::Ordinary,
        }
    }
}

#[derive(Default)]
pub struct Queue([VecDeque<Call>; 4]);

impl Queue {
    pub fn is_empty(&self) -> bool {
        self.0.iter().all(VecDeque::is_empty)
    }

    pub fn push(&mut self, call: Call) {
        self.0[Priority::of(&call.request) as usize].push_back(call);
    }

    /// The next call of this priority whose caller is still waiting.
    pub fn front(&mut self, priority: Priority) -> Option<&Call> {
        let calls = &mut self.0[priority as usize];
        while calls.pop_front_if(|call| call.outcome.is_abandoned()).is_some() {}
        if calls.is_empty() {
            calls.shrink_to(RESTING_CAPACITY);
        }
        calls.front()
    }

    pub fn pop(&mut self, priority: Priority) -> Option<Call> {
        self.0[priority as usize].pop_front()
    }

    /// When the newest callers give up.
    pub fn last_deadline(&self) -> Option<Instant> {
        self.0.iter().filter_map(VecDeque::back).map(|call| call.deadline).max()
    }

    pub fn remove_all(&mut self, is_wanted: impl Fn(&Call) -> bool) -> Vec<Call> {
        let remove = |calls: &mut VecDeque<Call>| {
            let (removed, kept): (VecDeque<_>, _) = calls.drain(..).partition(&is_wanted);
            *calls = kept;
            removed
        };
        self.0.iter_mut().flat_map(remove).collect()
    }
}

/// Whether a call has waited so long that its answer would probably come too late. Sending it would
/// only take the place of one that can still succeed.
///
/// One that has spent less than half of its time here is always sent, so that a server which was
/// slow gets to show that it no longer is.
pub fn is_hopeless(call: &Call, now: Instant, usual_latency: Duration) -> bool {
    let waited = call.queued_at.until(now);
    now.until(call.deadline) <= (usual_latency * 2).clamp(waited / 8, waited)
}
