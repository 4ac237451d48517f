//! Virtual time, and the network between the machines and the store.

use std::collections::{BTreeMap, HashSet};
use std::mem;
use std::sync::Arc;
use std::time::Duration;

use futures_channel::oneshot::Sender;
use uuid::Uuid;

use super::machine::{Machine, Shared};
use super::store::Model;
use crate::rules::Instant;
use crate::runtime::{Host, Queued, lock};
use crate::store::{Answer, Failure, FailureKind, Op, Request};

/// How late a request can land. Sweeps look for stragglers for longer than this.
const LATEST_LANDING_MILLIS: u64 = 10_000;

enum Packet {
    /// With no sender, its reply is lost.
    Request(Request, Option<Sender<Answer>>),
    Answer(Answer, Sender<Answer>),
}

pub struct World {
    pub shared: Arc<Shared>,
    pub machines: Vec<Arc<Machine>>,
    pub store: Model,
    /// The percentage of requests that meet a fault.
    pub faults: u64,
    /// Until then, every request does.
    pub outage_until: Instant,
    /// The tokens whose take or release met a fault.
    pub troubled: HashSet<Uuid>,
    in_flight: BTreeMap<(Instant, u64), Packet>,
    packets: u64,
}

impl World {
    pub fn new(shared: Arc<Shared>, store: Model, faults: u64) -> Self {
        Self {
            shared,
            machines: Vec::new(),
            store,
            faults,
            outage_until: Instant::default(),
            troubled: HashSet::new(),
            in_flight: BTreeMap::new(),
            packets: 0,
        }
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
        self.run(Duration::from_secs(24 * 3600), |_| Ok(())).unwrap();
        assert_eq!(self.next_event(), None, "background work never ends");
    }

    fn settle(&mut self) {
        let now = self.shared.now();
        loop {
            for machine in self.machines.iter().filter(|machine| machine.is_running()) {
                while machine.agenda().step(now) {}
            }
            let outbox = mem::take(&mut *lock(&self.shared.outbox));
            outbox.into_iter().for_each(|call| self.send(call));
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
        let wakes = self.machines.iter().filter_map(|machine| {
            if machine.is_running() {
                machine.agenda().next_timer()
            } else {
                Some(machine.paused_until())
            }
        });
        wakes.chain(self.in_flight.keys().next().map(|&(at, _)| at)).min()
    }

    fn send(&mut self, Queued { request, answer, .. }: Queued) {
        let shared = self.shared.clone();
        let (soon, late) = (shared.under(5), shared.under(LATEST_LANDING_MILLIS));
        if shared.now() >= self.outage_until && !shared.percent(self.faults) {
            return self.schedule(soon, Packet::Request(request, Some(answer)));
        }
        if let Op::Take { record, .. } | Op::Release { record, .. } = &request.op {
            self.troubled.insert(record.token);
        }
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

    fn deliver(&mut self, packet: Packet) {
        match packet {
            Packet::Request(request, sender) => {
                let reply = self.store.apply(request, self.shared.now(), self.shared.under(2000));
                let slowest = if self.shared.percent(self.faults) { 3000 } else { 5 };
                if let Some(sender) = sender {
                    self.schedule(self.shared.under(slowest), Packet::Answer(Ok(reply), sender));
                }
            }
            Packet::Answer(answer, sender) => drop(sender.send(answer)),
        }
    }

    fn schedule(&mut self, delay: Duration, packet: Packet) {
        self.packets += 1;
        self.in_flight.insert((self.shared.now() + delay, self.packets), packet);
    }
}
