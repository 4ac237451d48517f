//! One client's way to one server, for renewals and async calls. Requests that gather while one
//! batch is out travel together in the next.

use std::sync::Arc;

use futures_channel::oneshot;

use super::{Crew, Queue};
use crate::rules::Instant;
use crate::store::{Answer, Request, Store};

/// Small enough that a batch and its replies fit in the sockets' buffers.
const LARGEST_BATCH: usize = 128;

/// A request that awaits its turn. Its caller keeps to the deadline by a timer of its own.
pub struct Queued {
    pub request: Request,
    pub deadline: Instant,
    pub answer: oneshot::Sender<Answer>,
}

pub struct Lane(Arc<Queue<Queued>>);

impl Lane {
    pub fn new(store: Arc<dyn Store>, server: &str) -> Self {
        Self(Queue::new(Crew::named(server), LARGEST_BATCH, move |batch| send(&*store, batch)))
    }

    pub fn push(&self, call: Queued) {
        self.0.push(call);
    }
}

fn send(store: &dyn Store, mut batch: Vec<Queued>) {
    batch.retain(|call| !call.answer.is_canceled());
    store.answer_all(batch);
}
