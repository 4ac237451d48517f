//! What the engine calls.

use std::future::poll_fn;
use std::sync::Arc;
use std::time::Duration;

use tslock_rules::Instant;
use tslock_runtime::{Host, may_block};

use super::call::{Call, Outcome};
use super::event_loop;
use super::lane::Lane;
use super::pipeline::{Pipeline, Received};
use super::queue::Priority;
use super::worker::{Worker, start_worker, unsent_in_time};
use crate::api::{Answer, Failure, Request, Store};

/// Which thread does a call's I/O.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Io {
    /// The one that polls the future, which it blocks, if a connection is free for it.
    Blocking,
    /// One of tslock's, or the caller's own if it runs `do_local_io`. The call never blocks.
    Background,
}

impl Io {
    /// What suits the executor that polls the caller.
    pub async fn of_caller() -> Self {
        if may_block().await { Self::Blocking } else { Self::Background }
    }
}

pub struct Dispatcher {
    lanes: Vec<Arc<Lane>>,
}

/// A request that has been handed in. Dropping this withdraws it, unless it has been sent.
pub struct Pending<'a> {
    lane: &'a Lane,
    outcome: Arc<Outcome>,
    queued_at: Instant,
    deadline: Instant,
}

impl Dispatcher {
    pub fn new(store: &Arc<dyn Store>, host: &Arc<dyn Host>) -> Self {
        let lane = |(server, label)| Lane::new(store.clone(), server, label, host.clone()).into();
        Self { lanes: store.servers().into_iter().enumerate().map(lane).collect() }
    }

    pub fn label(&self, server: usize) -> &str {
        &self.lanes[server].label
    }

    pub fn last_answer(&self, server: usize) -> Option<Instant> {
        self.lanes[server].state().last_answer
    }

    pub fn last_answer_of_any(&self) -> Option<Instant> {
        self.lanes.iter().filter_map(|lane| lane.state().last_answer).max()
    }

    pub fn close_idle_connections(&self) {
        self.lanes.iter().for_each(|lane| lane.close_idle());
    }

    /// Does the I/O on this thread. `None` if no connection is free, and the request must be queued.
    pub fn exchange(&self, request: &Request, deadline: Instant) -> Option<Answer> {
        let lane = &self.lanes[request.key.server];
        let mut loan = Loan::take(lane)?;
        let (pipeline, now) = match loan.open(deadline) {
            Ok(opened) => opened?,
            Err(failure) => return Some(Err(failure)),
        };
        let (answer, received) = pipeline.exchange(request.clone(), deadline, now, &*lane.host);
        if let Received::Answer(latency) = received {
            loan.latency = Some(latency);
        }
        Some(answer)
    }

    /// Queues a request.
    pub fn submit(&self, request: Request, deadline: Instant) -> Pending<'_> {
        let (call, pending) = self.prepare(request, deadline);
        hand_in(&self.lanes[call.request.key.server], Io::Background, [call].into_iter(), deadline);
        pending
    }

    /// Hands in several, which share a round trip where their server allows.
    pub fn submit_all(
        &self,
        io: Io,
        requests: Vec<Request>,
        deadline: Instant,
    ) -> Vec<Pending<'_>> {
        let (mut calls, pending): (Vec<_>, _) =
            requests.into_iter().map(|request| self.prepare(request, deadline)).unzip();
        while let Some(server) = calls.first().map(|call| call.request.key.server) {
            let own: Vec<_> = calls.extract_if(.., |it| it.request.key.server == server).collect();
            // A caller can wait for only one server at a time.
            let io = if calls.is_empty() { io } else { Io::Background };
            hand_in(&self.lanes[server], io, own.into_iter(), deadline);
        }
        pending
    }

    fn prepare(&self, request: Request, deadline: Instant) -> (Call, Pending<'_>) {
        let (lane, outcome) = (&*self.lanes[request.key.server], Arc::<Outcome>::default());
        let queued_at = lane.host.now();
        let pending = Pending { lane, outcome: outcome.clone(), queued_at, deadline };
        (Call { request, queued_at, deadline, outcome }, pending)
    }
}

fn hand_in(lane: &Arc<Lane>, io: Io, mut calls: impl ExactSizeIterator<Item = Call>, by: Instant) {
    if io == Io::Blocking
        && let Some(mut loan) = Loan::take(lane)
    {
        loan.carry_out(&mut calls, by);
    }
    if calls.len() > 0 {
        let (mut state, mut has_writes) = (lane.state(), false);
        for call in calls {
            has_writes |= !call.request.op.is_read();
            state.queue.push(call);
        }
        Worker::if_needed(lane, state, has_writes).into_iter().for_each(event_loop::place);
    }
}

/// A connection that a blocking caller has borrowed.
struct Loan<'a> {
    lane: &'a Arc<Lane>,
    pipeline: Option<Box<Pipeline>>,
    role: Option<Priority>,
    latency: Option<Duration>,
    taken_at: Instant,
}

impl<'a> Loan<'a> {
    /// Nobody jumps the queue, and connections are left for its workers.
    fn take(lane: &'a Arc<Lane>) -> Option<Self> {
        let (mut state, now) = (lane.state(), lane.host.now());
        let is_free = state.can_lend(now) && state.may_serve(Priority::Ordinary, now);
        (is_free && state.queue.is_empty()).then(|| {
            let mut role = None;
            state.assign(&mut role, Some(Priority::Ordinary));
            Self { lane, pipeline: state.lend(), role, latency: None, taken_at: now }
        })
    }

    /// Its connection and the time, or `None` as for `Lane::open`.
    fn open(&mut self, deadline: Instant) -> Result<Option<(&mut Pipeline, Instant)>, Failure> {
        self.pipeline = self.lane.open(self.pipeline.take(), self.taken_at, deadline)?;
        Ok(self.pipeline.as_deref_mut().map(|it| {
            let now = it.last_heard.max(self.taken_at);
            (it, now)
        }))
    }

    /// Returns when the calls that it took have their answers. The rest are for the queue.
    fn carry_out(&mut self, calls: &mut impl Iterator<Item = Call>, deadline: Instant) {
        let host = &*self.lane.host;
        let pipeline = match self.open(deadline) {
            Ok(Some((pipeline, _))) => pipeline,
            Ok(None) => return,
            Err(failure) => return calls.for_each(|it| it.outcome.settle(Err(failure.clone()))),
        };
        let (mut calls, mut latency) = (calls.peekable(), None);
        loop {
            while let Some(call) = calls.next_if(|call| pipeline.has_room(&call.request.op)) {
                pipeline.send(call, host.now());
            }
            if pipeline.is_empty() {
                break;
            }
            if let Received::Answer(took) = pipeline.receive(host) {
                latency = Some(took);
            }
        }
        self.latency = latency;
        // The connection ended before their turn.
        calls.for_each(|call| call.outcome.settle(Err(Failure::dropped())));
    }
}

impl Drop for Loan<'_> {
    fn drop(&mut self) {
        let mut state = self.lane.state();
        if let (Some(latency), Some(pipeline)) = (self.latency, &self.pipeline) {
            state.note_answer(latency, pipeline.last_heard);
        }
        state.assign(&mut self.role, None);
        self.lane.give_back(&mut state, self.pipeline.take());
        start_worker(self.lane, state);
    }
}

impl Pending<'_> {
    /// Ends by the deadline.
    pub async fn answer(&self) -> Answer {
        let answer = poll_fn(|cx| self.outcome.poll(cx));
        self.lane.host.timeout_at(self.deadline, answer).await.unwrap_or_else(|| Err(self.expire()))
    }

    /// Withdraws the request. False if it is too late for that.
    pub fn withdraw(&self) -> bool {
        self.outcome.abandon().is_none()
    }

    fn expire(&self) -> Failure {
        let sent_at = self.outcome.abandon();
        let state = self.lane.state();
        let unsent = || unsent_in_time(self.queued_at, state.last_answer);
        match sent_at {
            Some(at) if self.queued_at.until(at) > at.until(self.deadline) => unsent().in_doubt(),
            Some(_) => Failure::timed_out().in_doubt(),
            None if state.is_connecting() => Failure::timed_out()
                .hint("no connection was ready; check the address, or lengthen the timeout"),
            None => unsent(),
        }
    }
}

impl Drop for Pending<'_> {
    fn drop(&mut self) {
        self.outcome.abandon();
    }
}
