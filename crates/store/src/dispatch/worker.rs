//! Keeps one connection busy from a lane's queue, for as long as there is work.

use std::mem;
use std::sync::{Arc, MutexGuard};
use std::time::Duration;

use tslock_rules::Instant;
use tslock_runtime::{Host, Step};

use super::call::Call;
use super::lane::{Lane, State};
use super::pipeline::{Pipeline, Received};
use super::queue::{Priority, is_hopeless};
use crate::api::{Failure, FailureKind};

/// After this many answers, or this long, other clients' workers get the thread. One of those may
/// have a renewal to send.
const ANSWERS_PER_STEP: usize = 256;
const LONGEST_STEP: Duration = Duration::from_millis(10);

/// Starts a worker on a thread if the queue calls for one, and unlocks the lane.
pub fn start_worker(lane: &Arc<Lane>, state: MutexGuard<'_, State>) {
    if !state.queue.is_empty() {
        Worker::if_needed(lane, state, false).into_iter().for_each(Worker::move_to_thread);
    }
}

/// Dropping it gives its connection back.
pub struct Worker {
    lane: Arc<Lane>,
    pipeline: Option<Box<Pipeline>>,
    /// The least urgent priority in flight.
    role: Option<Priority>,
    /// Of the last answer, until the lane has been told.
    latency: Option<Duration>,
    phase: Phase,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    Starting,
    Connecting,
    Serving,
    /// It takes no more requests, and waits for those in flight.
    Draining,
}

impl Worker {
    /// A new one, if the queue calls for it. It unlocks the lane.
    ///
    /// Where writes are quick, one connection carries everything. Where they may be slow, a worker
    /// is needed whenever requests are left waiting, and `eagerly` even before the last has started.
    pub fn if_needed(
        lane: &Arc<Lane>,
        mut state: MutexGuard<'_, State>,
        eagerly: bool,
    ) -> Option<Self> {
        let is_wanted = if lane.has_slow_writes {
            eagerly || state.starting == 0
        } else {
            state.responsive == 0
        };
        if !is_wanted || state.queue.is_empty() {
            return None;
        }
        let now = lane.host.now();
        let mut has_work = |at| state.may_serve(at, now) && state.queue.front(at).is_some();
        if !Priority::ALL.into_iter().any(&mut has_work) || !state.can_lend(now) {
            return None;
        }
        state.starting += 1;
        state.responsive += 1;
        let (lane, pipeline) = (lane.clone(), state.lend());
        Some(Self { lane, pipeline, role: None, latency: None, phase: Phase::Starting })
    }

    pub fn host(&self) -> &Arc<dyn Host> {
        &self.lane.host
    }

    pub fn move_to_thread(mut self) {
        if let Some(pipeline) = &mut self.pipeline {
            pipeline.set_nonblocking(false);
        }
        let lane = self.lane.clone();
        let _ = lane.host.start_job(&lane.threads, Box::new(move || self.step()));
    }

    /// Readies a new worker for `try_step`, if it has a live connection to a server that is near.
    pub fn try_stop_waiting(&mut self) -> bool {
        let now = self.lane.host.now();
        let Some(pipeline) = &mut self.pipeline else { return false };
        let is_ready = pipeline.spin.is_worthwhile(now)
            && pipeline.is_alive(now)
            && pipeline.set_nonblocking(true);
        if is_ready {
            self.phase = Phase::Connecting;
        }
        is_ready
    }

    /// A step that never waits. It gives `None` if the answer is late, and a thread should wait.
    pub fn try_step(&mut self) -> Option<Step> {
        let step = self.serve();
        if let (Step::Waited, Some(pipeline)) = (step, &mut self.pipeline)
            && pipeline.spin.gives_up(pipeline.silent_since(), self.lane.host.now())
        {
            return None;
        }
        Some(step)
    }

    fn step(&mut self) -> Step {
        if self.phase == Phase::Starting && !self.connect() {
            return Step::Finished;
        }
        self.serve()
    }

    fn serve(&mut self) -> Step {
        let mut end = None;
        for count in 0..ANSWERS_PER_STEP {
            self.fill();
            let Some(pipeline) = self.pipeline.as_mut().filter(|it| !it.is_empty()) else {
                return Step::Finished;
            };
            let end = *end.get_or_insert_with(|| pipeline.silent_since() + LONGEST_STEP);
            match pipeline.receive(&*self.lane.host) {
                Received::Answer(latency) => self.latency = Some(latency),
                Received::Nothing if count == 0 => return Step::Waited,
                Received::Nothing => break,
                Received::Broken => return Step::Finished,
            }
            if pipeline.last_heard >= end {
                break;
            }
        }
        Step::Progressed
    }

    fn connect(&mut self) -> bool {
        self.phase = Phase::Connecting;
        let Some(deadline) = self.lane.state().queue.last_deadline() else { return false };
        // A little early, so that callers hear the reason before their own timers fire.
        let now = self.lane.host.now();
        match self.lane.open(self.pipeline.take(), now, now + now.until(deadline) / 50 * 49) {
            Ok(opened) => self.pipeline = opened,
            Err(failure) => self.fail_queued(&failure, |call| match failure.kind {
                FailureKind::TimedOut => call.deadline <= deadline,
                // The server may have come back before a later call was made.
                _ => failure.is_permanent() || call.queued_at <= now,
            }),
        }
        self.pipeline.is_some()
    }

    fn fail_queued(&self, failure: &Failure, is_affected: impl Fn(&Call) -> bool) {
        let failed = self.lane.state().queue.remove_all(is_affected);
        failed.into_iter().for_each(|call| call.outcome.settle(Err(failure.clone())));
    }

    /// Moves what it may from the queue to the connection.
    fn fill(&mut self) {
        let Some(pipeline) = &mut self.pipeline else { return };
        let (lane, mut refused) = (&self.lane, Vec::new());
        let (mut state, now) = (lane.state(), lane.host.now());
        let was_answered = self.latency.take().map(|it| state.note_answer(it, now)).is_some();
        if self.phase == Phase::Connecting {
            (self.phase, state.starting) = (Phase::Serving, state.starting - 1);
        }
        if self.phase == Phase::Serving && (pipeline.is_retiring || pipeline.is_stalled(now)) {
            (self.phase, state.responsive) = (Phase::Draining, state.responsive - 1);
        }
        if pipeline.is_empty() {
            state.assign(&mut self.role, None);
        }
        // A write that is still unanswered may be a slow one, so nothing more goes behind it.
        let is_blocked = lane.has_slow_writes && pipeline.has_writes() && !was_answered;
        while self.phase == Phase::Serving
            && !is_blocked
            && let Some(priority) = next_priority(lane, &mut state, pipeline, self.role, now)
            && let Some(call) = state.queue.pop(priority)
        {
            if is_hopeless(&call, now, state.latency) {
                refused.push(call);
                continue;
            }
            let least_urgent = self.role.max(Some(priority));
            state.assign(&mut self.role, least_urgent);
            pipeline.send(call, now);
        }
        let last_answer = state.last_answer;
        start_worker(lane, state);
        for call in refused {
            call.outcome.settle(Err(unsent_in_time(call.queued_at, last_answer)));
        }
    }
}

/// The most urgent priority that has a request for this connection.
fn next_priority(
    lane: &Lane,
    state: &mut State,
    pipeline: &Pipeline,
    role: Option<Priority>,
    now: Instant,
) -> Option<Priority> {
    for priority in Priority::ALL {
        let may_serve = state.may_serve(priority, now);
        let can_spread = may_serve && (state.starting > 0 || state.can_lend(now));
        let is_allowed = may_serve || role == Some(priority);
        let Some(call) = state.queue.front(priority).filter(|_| is_allowed) else { continue };
        let op = &call.request.op;
        if !pipeline.has_room(op) {
            return None;
        }
        if pipeline.is_empty() || !lane.has_slow_writes {
            return Some(priority);
        }
        // A slow key travels alone, and other writes share a connection only when they have to.
        let is_alone = priority == Priority::SlowKey || role == Some(Priority::SlowKey);
        let only_reads = op.is_read() && !pipeline.has_writes();
        if !is_alone && (only_reads || !can_spread) {
            return Some(priority);
        }
    }
    None
}

/// Why a request that spent its time in the queue failed. If the server was answering meanwhile,
/// the fault is not the server's.
pub fn unsent_in_time(queued_at: Instant, last_answer: Option<Instant>) -> Failure {
    if last_answer <= Some(queued_at) {
        return Failure::timed_out();
    }
    Failure::new(
        "is answering, but this client is overloaded: the call spent its time in the queue",
    )
    .kind(FailureKind::Overloaded)
    .hint("make fewer calls at once, or lengthen the timeout")
}

impl Drop for Worker {
    fn drop(&mut self) {
        let phase = mem::replace(&mut self.phase, Phase::Draining);
        if phase == Phase::Starting {
            let failure = Failure::new("can't be reached, since no thread could be started");
            self.fail_queued(&failure, |_| true);
        }
        let mut state = self.lane.state();
        state.starting -= usize::from(matches!(phase, Phase::Starting | Phase::Connecting));
        state.responsive -= usize::from(phase != Phase::Draining);
        state.assign(&mut self.role, None);
        self.lane.give_back(&mut state, self.pipeline.take());
        start_worker(&self.lane, state);
    }
}
