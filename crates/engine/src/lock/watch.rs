//! Looks, while a job runs, whether an operator has asked it to stop.
//!
//! These looks also keep a connection open, so the holder has one when its result must be stored.

use std::sync::Arc;

use tslock_rules::Instant;
use tslock_rules::ledger::JobRecord;
use tslock_store::api::Key;

use super::held::Held;
use crate::link::Side;

pub struct Watch {
    journal: Arc<Key>,
    /// `None` while a look is under way.
    pub next: Option<Instant>,
}

impl Held {
    pub fn watch(self: &Arc<Self>, journal: Arc<Key>) {
        self.update(|state, now| {
            let next = Some(now + state.lease.watch_interval());
            state.watch.get_or_insert(Watch { journal, next });
        });
    }

    pub fn look_if_due(self: &Arc<Self>) {
        let due = self.update(|state, now| {
            let watch = state.watch.as_mut().filter(|_| state.lease.is_held())?;
            watch.next.take_if(|next| *next <= now).map(|_| (watch.journal.clone(), now))
        });
        let Some((journal, began)) = due else { return };
        let held = self.clone();
        self.link().spawn(async move {
            // A store that is failing is the renewals' to report.
            let read = Side::<JobRecord>::read(held.link(), &journal).await;
            held.update(|state, _| {
                state.is_stopped |=
                    read.is_ok_and(|it| it.value.is_asked_to_stop(state.record.token));
                let next = Some(began + state.lease.watch_interval());
                state.watch = Some(Watch { journal, next });
            });
        });
    }
}
