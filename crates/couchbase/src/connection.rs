//! What dispatch takes for a connection: a share in the SDK, where each request is a task.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, mpsc};
use std::time::Duration;

use tokio::task::JoinSet;
use tslock_rules::Instant;
use tslock_store::api::{Answer, Connection, Failure, FailureKind, Op, Reply, Request};
use tslock_store::api::{Taken, Ticket};
use tslock_store::cas::Context;
use tslock_store::net::MOST_IN_FLIGHT;

use super::commands::carry_out;
use super::document;
use super::durability::Durability;
use super::sdk::Sdk;

const BRIEF_WAIT: Duration = Duration::from_millis(2);

pub struct CouchbaseConnection {
    sdk: Arc<Sdk>,
    durability: Arc<Durability>,
    context: Context,
    /// Dropping it stops them.
    tasks: JoinSet<()>,
    tell: mpsc::Sender<(Ticket, Answer)>,
    told: mpsc::Receiver<(Ticket, Answer)>,
    /// How many requests the SDK had seen answered when the last one was sent.
    answers_before: Option<u64>,
}

impl CouchbaseConnection {
    pub fn new(sdk: Arc<Sdk>, durability: Durability) -> Self {
        let durability = Arc::new(durability);
        let ((tell, told), mut context) = (mpsc::channel(), Context::new(document::read));
        // An insert always tells its CAS.
        context.is_winning = true;
        Self { sdk, durability, context, tasks: JoinSet::new(), tell, told, answers_before: None }
    }
}

impl Connection for CouchbaseConnection {
    fn has_room(&self, _op: &Op, in_flight: usize) -> bool {
        in_flight < MOST_IN_FLIGHT
    }

    fn send(&mut self, ticket: Ticket, request: Request, _deadline: Instant) {
        let (state, tell) = (self.sdk.state.clone(), self.tell.clone());
        let (durability, context) = (self.durability.clone(), self.context);
        self.answers_before = Some(state.answers.load(Relaxed));
        let task = async move {
            let work = async {
                let collection = &state.handles().await?.collection;
                state.max_ttl.check(collection, &request).await?;
                // The SDK's futures are large, so they are not made on the caller's stack.
                Box::pin(carry_out(collection, &request, &durability, context)).await
            };
            let answer = work.await;
            state.answers.fetch_add(1, Relaxed);
            if answer.as_ref().is_err_and(|failure| failure.kind == FailureKind::Dropped) {
                state.is_retired.store(true, Relaxed);
            }
            let _ = tell.send((ticket, answer));
        };
        self.tasks.spawn_on(task, &self.sdk.runtime);
    }

    fn receive(&mut self, deadline: Instant) -> Result<Option<(Ticket, Answer)>, Failure> {
        while let Some(ended) = self.tasks.try_join_next() {
            if ended.is_err() {
                self.sdk.state.is_retired.store(true, Relaxed);
                return Err(Failure::new("broke its SDK").kind(FailureKind::Dropped).in_doubt());
            }
        }
        let told = self.told.recv_timeout(tslock_runtime::now().until(deadline).min(BRIEF_WAIT));
        Ok(told.ok().inspect(|(_, answer)| {
            self.context.is_winning = !matches!(answer, Ok(Reply::Take(Taken::Held(_))));
        }))
    }

    fn is_alive(&mut self) -> bool {
        self.sdk.is_usable()
    }
}

impl Drop for CouchbaseConnection {
    // While other requests are answered, one that is given up is one node's trouble.
    fn drop(&mut self) {
        if self.answers_before == Some(self.sdk.state.answers.load(Relaxed)) {
            self.sdk.state.is_retired.store(true, Relaxed);
        }
    }
}
