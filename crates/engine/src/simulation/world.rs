//! Virtual time, and the network between the machines and the store.

use std::collections::{BTreeMap, HashSet};
use std::mem;
use std::sync::Arc;
use std::time::Duration;

use tslock_rules::Instant;
use tslock_runtime::{Host, block_on, lock};
use tslock_store::api::{Answer, Failure, FailureKind, Op, Request};
use uuid::Uuid;

use super::machine::{Machine, Shared};
use super::model::Model;
use super::network::ReplyTo;

/// How late a request can land. Sweeps look for stragglers for longer than this.
const LATEST_LANDING_MILLIS: u64 = 10_000;

const ROW_LOCK_WAIT: Duration = Duration::from_millis(250);
const SLOW_WRITE: Duration = Duration::from_secs(5);

/// How slow a store is that works.
#[derive(Clone, Copy, Default)]
pub struct Load {
    /// The round trip.
    pub latency: Duration,
    pub write_time: Duration,
    /// Writes to the names that start with this take seconds.
    pub slow_key: Option<&'static str>,
    /// Writes to these wait for another transaction, and fail.
    pub stuck_key: Option<&'static str>,
}

enum Packet {
    /// With no sender, its reply is lost.
    Request(Request, Option<ReplyTo>),
    Answer(Answer, ReplyTo),
}

pub struct World {
    pub shared: Arc<Shared>,
    pub machines: Vec<Arc<Machine>>,
    pub store: Model,
    pub load: Load,
    /// The percentage of requests that meet a fault.
    pub faults: u64,
    /// Until then, every request does.
    pub outage_until: Instant,
    /// The requests that this picks time out after a second, and land as late as they can.
    pub strays: fn(&Request) -> bool,
    /// The tokens whose take or release met a fault.
    pub troubled: HashSet<Uuid>,
    released: HashSet<Uuid>,
    /// How many have been sent.
    pub requests: u64,
    in_flight: BTreeMap<(Instant, u64), Packet>,
    packets: u64,
}

impl World {
    pub fn new(shared: Arc<Shared>, store: Model, faults: u64) -> Self {
        Self {
            shared,
            machines: Vec::new(),
            store,
            load: Load::default(),
            faults,
            outage_until: Instant::default(),
            strays: |_| false,
            troubled: HashSet::new(),
            released: HashSet::new(),
            in_flight: BTreeMap::new(),
            requests: 0,
            packets: 0,
        }
    }

    /// With no faults.
    pub fn calm(seed: u64) -> Self {
        Self::new(Shared::new(seed), Model::new(false, None), 0)
    }

    pub fn pass(&mut self, duration: Duration) {
        self.run(duration, |_| Ok(())).unwrap();
    }

    /// Runs `work` on the first machine, until it ends.
    pub fn finish<T: Send + 'static>(
        &mut self,
        work: impl Future<Output = T> + Send + 'static,
    ) -> T {
        let task = self.machines[0].scheduler().spawn(work);
        while !task.is_finished() {
            self.pass(Duration::from_millis(10));
        }
        block_on(task)
    }

    pub fn add_machine(&mut self, skew: Duration) -> Arc<Machine> {
        self.machines.push(Machine::new(&self.shared, skew));
        self.machines.last().unwrap().clone()
    }

    /// Runs for `duration`. `check` sees the first and the last instant of every stretch in which
    /// nothing happens, and its first complaint ends the run.
    pub fn run(
        &mut self,
        duration: Duration,
        mut check: impl FnMut(&mut Self) -> Result<(), String>,
    ) -> Result<(), String> {
        let end = self.shared.now() + duration;
        while self.shared.now() < end {
            self.settle();
            check(self)?;
            self.settle();
            let (now, next) = (self.shared.now(), self.next_event().map_or(end, |at| at.min(end)));
            *lock(&self.shared.now) = now + now.until(next).saturating_sub(Duration::from_nanos(1));
            check(self)?;
            *lock(&self.shared.now) = next;
        }
        Ok(())
    }

    /// Lets everything run out, crashed machines too, which frees the scenario's memory.
    pub fn wind_down(mut self) {
        self.faults = 0;
        self.machines.iter().for_each(|machine| *lock(&machine.paused_until) = Instant::default());
        self.pass(Duration::from_secs(24 * 3600));
        assert_eq!(self.next_event(), None, "background work never ends");
    }

    fn settle(&mut self) {
        let now = self.shared.now();
        loop {
            self.machines.iter().filter(|it| it.is_running()).for_each(|it| it.settle());
            let outbox = mem::take(&mut *lock(&self.shared.outbox));
            outbox.into_iter().for_each(|(request, reply_to)| self.send(request, reply_to));
            match self.in_flight.first_entry().filter(|next| next.key().0 <= now) {
                Some(next) => {
                    let packet = next.remove();
                    self.deliver(packet);
                }
                None => return,
            }
        }
    }

    fn next_event(&self) -> Option<Instant> {
        let wakes = self.machines.iter().filter_map(|machine| machine.next_wake());
        wakes.chain(self.in_flight.keys().next().map(|&(at, _)| at)).min()
    }

    fn send(&mut self, request: Request, answer: ReplyTo) {
        self.requests += 1;
        // A healthy release loses its reply too, when its connection is given up for another's sake.
        if let Op::Release { record, .. } = &request.op
            && !self.released.insert(record.token)
        {
            self.note_trouble(&request);
        }
        let shared = self.shared.clone();
        let link = lock(&answer.socket).link.clone();
        match lock(&link).map(|dark_until| shared.now() < dark_until) {
            [true, _] => return,
            [_, true] => return self.schedule(Duration::ZERO, Packet::Request(request, None)),
            _ => {}
        }
        let (soon, late) = (shared.under(5), shared.under(LATEST_LANDING_MILLIS));
        if (self.strays)(&request) {
            let latest = Duration::from_millis(LATEST_LANDING_MILLIS);
            self.schedule(latest, Packet::Request(request, None));
            let timed_out = Packet::Answer(Err(Failure::timed_out().in_doubt()), answer);
            return self.schedule(Duration::from_secs(1), timed_out);
        }
        if shared.now() >= self.outage_until && !shared.percent(self.faults) {
            return self.serve(request, answer, soon);
        }
        self.note_trouble(&request);
        let dropped = Failure::new("dropped the connection").kind(FailureKind::Dropped).in_doubt();
        let (lands, fails_after, failure) = match shared.below(7) {
            0 => return self.schedule(late, Packet::Request(request, Some(answer))),
            1 => (None, soon, Failure::new("can't be reached")),
            2 => (None, soon, dropped),
            3 => (Some(soon), soon * 2, dropped),
            4 => (Some(late), soon, dropped),
            5 => (Some(soon), late, Failure::timed_out().in_doubt()),
            _ => (None, late, Failure::timed_out().in_doubt()),
        };
        if let Some(delay) = lands {
            self.schedule(delay, Packet::Request(request, None));
        }
        self.schedule(fails_after, Packet::Answer(Err(failure), answer));
    }

    fn note_trouble(&mut self, request: &Request) {
        if let Op::Take { record, .. } | Op::Release { record, .. } = &request.op {
            self.troubled.insert(record.token);
        }
    }

    /// A healthy request waits for those before it on its connection, and then takes its own time.
    fn serve(&mut self, request: Request, reply_to: ReplyTo, jitter: Duration) {
        let Load { latency, write_time, slow_key, stuck_key } = self.load;
        let starts = |start: Option<_>| start.is_some_and(|it| request.key.name.starts_with(it));
        let is_stuck = !request.op.is_read() && starts(stuck_key);
        let work = match () {
            () if request.op.is_read() => Duration::ZERO,
            () if is_stuck => ROW_LOCK_WAIT,
            () if starts(slow_key) => SLOW_WRITE,
            () => write_time,
        };
        let (now, mut socket) = (self.shared.now(), lock(&reply_to.socket));
        socket.busy_until = socket.busy_until.max(now + latency + jitter) + work;
        let delay = now.until(socket.busy_until);
        drop(socket);
        if delay > ROW_LOCK_WAIT {
            self.note_trouble(&request);
        }
        if is_stuck {
            let waited = Failure::new("kept the request waiting").kind(FailureKind::Busy);
            return self.schedule(delay, Packet::Answer(Err(waited), reply_to));
        }
        self.schedule(delay, Packet::Request(request, Some(reply_to)));
    }

    fn deliver(&mut self, packet: Packet) {
        match packet {
            Packet::Request(request, sender) => {
                let reply = self.store.apply(request, self.shared.now(), self.shared.under(2000));
                let slowest = if self.shared.percent(self.faults) { 3000 } else { 5 };
                if let Some(sender) = sender {
                    self.schedule(self.shared.under(slowest), Packet::Answer(Ok(reply), sender));
                }
            }
            Packet::Answer(answer, sender) => sender.send(answer),
        }
    }

    fn schedule(&mut self, delay: Duration, packet: Packet) {
        self.packets += 1;
        self.in_flight.insert((self.shared.now() + delay, self.packets), packet);
    }
}
