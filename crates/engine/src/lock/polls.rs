//! Lets a client's waiters for one lock share their looks at the store.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, Weak};

use tslock_rules::Instant;
use tslock_runtime::lock;

#[derive(Default)]
pub struct Polls(Mutex<HashMap<String, Weak<SharedPoll>>>);

/// When one of the waiters last looked, unless that showed something which all must see.
#[derive(Default)]
pub struct SharedPoll(Mutex<Option<Instant>>);

impl Polls {
    /// Waiters with the same `subject` would get the same answer.
    pub fn join(&self, subject: String) -> Arc<SharedPoll> {
        let mut polls = lock(&self.0);
        polls.get(&subject).and_then(Weak::upgrade).unwrap_or_else(|| {
            if polls.len() == polls.capacity() {
                polls.retain(|_, poll| poll.strong_count() > 0);
            }
            let poll = Arc::default();
            polls.insert(subject, Arc::downgrade(&poll));
            poll
        })
    }
}

impl SharedPoll {
    /// Whether the waiter that has slept `since` then must look, since no other has. No waiter
    /// depends on another, so one whose event loop is blocked holds nobody up.
    pub fn is_mine(&self, since: Instant, now: Instant) -> bool {
        let mut last = lock(&self.0);
        let is_mine = *last <= Some(since);
        *last = if is_mine { Some(now) } else { *last };
        is_mine
    }

    /// The look ended in something other than a refusal, so the next waiter looks for itself.
    pub fn reset(&self) {
        *lock(&self.0) = None;
    }
}
