//! Replicas of one job take over from each other, while tasks fail, machines crash at any step and
//! the network misbehaves.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use serde_json::Value;
use tslock_rules::ledger::Ending;
use tslock_rules::options::Options;
use tslock_rules::outcome::Attempt;
use tslock_rules::reason::Reason;
use tslock_runtime::{Host, lock};

use super::facts::Facts;
use super::for_seeds;
use super::machine::{Machine, Shared};
use super::model::{Flaw, Model};
use super::world::World;
use crate::{ClientHandle, LockHandle, Scope};

const ATTEMPTS: u32 = 3;
const LARGEST_SKEW: Duration = Duration::from_secs(10 * 60);
/// When the simulated clocks start, in 2026.
const EPOCH: Duration = Duration::from_secs(1_772_524_800);

#[derive(Clone, Copy, PartialEq, Eq)]
enum Style {
    Schedule,
    Once,
    Tick,
    /// So many due times that the record forgets old ones, and lagging replicas give theirs up.
    DenseSchedule,
}

impl Style {
    fn of(seed: u64) -> Self {
        match seed % 100 {
            6 | 7 => Self::DenseSchedule,
            other => [Self::Schedule, Self::Once, Self::Tick][other as usize % 3],
        }
    }

    fn period(self) -> Duration {
        Duration::from_secs(match self {
            Self::Schedule | Self::Once => 5 * 60,
            // A tick has one record, so replicas must not be a whole tick apart to take it over.
            Self::Tick => 30 * 60,
            Self::DenseSchedule => 10,
        })
    }

    fn occurrences(self) -> u32 {
        if self == Self::DenseSchedule { 120 } else { 10 }
    }

    fn options(self, number: u32) -> Options {
        let options = Options::new().attempts(ATTEMPTS).lease(Duration::from_secs(5));
        let options = options.wait(self.period().min(Duration::from_secs(280)));
        let options =
            options.retry_interval(Duration::from_secs(4)).lock_at_most_for(self.period() * 30);
        match self {
            Self::Schedule => options.schedule("*/5 * * * *").timezone("UTC"),
            Self::DenseSchedule => options.schedule("*/10 * * * * *").timezone("UTC"),
            Self::Once => options.once(format!("v{number}")),
            Self::Tick => options.tick(self.period()),
        }
    }
}

struct Witness {
    style: Style,
    occurrences: HashMap<u32, Facts>,
    running: Vec<LockHandle>,
    complaints: Vec<String>,
}

impl Witness {
    /// The number of the occurrence that a due time or a tick's reading belongs to.
    fn number_at(&self, unix_millis: u64) -> u32 {
        let first = EPOCH + LARGEST_SKEW.max(self.style.period());
        ((u128::from(unix_millis) - first.as_millis()) / self.style.period().as_millis()) as u32
    }

    fn note_write(&mut self, record: &str) {
        let record: Value = serde_json::from_str(record).unwrap();
        let timed = ["due", "ticks"].into_iter().filter_map(|it| record[it].as_array()).flatten();
        let timed = timed.map(|tally| (self.number_at(tally["at_ms"].as_u64().unwrap()), tally));
        let keyed = record["key"].as_str().map(|key| (key[1..].parse().unwrap(), &record));
        for (number, tally) in timed.chain(keyed).collect::<Vec<_>>() {
            self.occurrences.entry(number).or_default().note_stored(tally);
        }
    }

    /// Gives the occurrence's number.
    fn note_start(&mut self, held: &LockHandle) -> u32 {
        let label = held.occurrence().unwrap();
        let number = match label.parse::<jiff::Timestamp>() {
            Ok(time) => self.number_at(time.as_millisecond() as u64),
            Err(_) => label[1..].parse().unwrap(),
        };
        self.running.retain(LockHandle::is_held);
        let facts = self.occurrences.entry(number).or_default();
        facts.starts += 1;
        let complaint = match () {
            () if !self.running.is_empty() => Some("overlapped another run"),
            () if facts.has_started_after_success() => Some("started after its success"),
            () if facts.starts > ATTEMPTS => Some("exceeded its attempts"),
            () => None,
        };
        self.complaints.extend(complaint.map(|what| format!("occurrence {number} {what}")));
        self.running.push(held.clone());
        number
    }

    /// A waiter whose machine was healthy may leave only when there is nothing left for it to do.
    fn note_waiter_left(&mut self, number: u32, reason: Option<Reason>) {
        let facts = self.occurrences.entry(number).or_default();
        let is_justified = match reason {
            _ if self.style == Style::DenseSchedule => true,
            Some(Reason::Done) => facts.successes > 0,
            Some(Reason::Exhausted) => facts.admitted.len() >= ATTEMPTS as usize,
            _ => false,
        };
        if !is_justified {
            self.complaints.push(format!("occurrence {number} was left undone, as {reason:?}"));
        }
    }
}

#[derive(Clone)]
struct Replica {
    machine: Arc<Machine>,
    client: ClientHandle,
    witness: Arc<Mutex<Witness>>,
    style: Style,
    is_healthy: bool,
}

impl Replica {
    /// Fires each occurrence by this machine's clock, as a scheduler would.
    async fn schedule(self) {
        let (machine, period) = (&self.machine, self.style.period());
        for number in 0..self.style.occurrences() {
            let due = SystemTime::UNIX_EPOCH + EPOCH + LARGEST_SKEW.max(period) + period * number;
            if let Ok(until_due) = due.duration_since(machine.wall_clock()) {
                // Punctual schedulers all read the same millisecond from their clocks.
                let is_punctual = machine.shared.percent(70);
                let delay = if is_punctual { Duration::ZERO } else { machine.shared.under(2000) };
                machine.sleep(until_due + delay).await;
                // After a long pause, a reading of the clock would belong to no tick.
                if machine.wall_clock() < due + period / 4 {
                    machine.scheduler().spawn(self.clone().call(number)).detach();
                }
            }
        }
    }

    /// The healthy replica also retries its own failures, as Celery would.
    async fn call(self, number: u32) {
        let options = self.style.options(number);
        let left_as = loop {
            match self.client.begin_task("job", &options, &Scope::default()).await {
                Ok(Attempt::Won(task)) => {
                    let mut ending = Ending::NotStarted;
                    if let Ok(held) = task.start() {
                        ending = self.work(&held).await;
                    }
                    task.finish(ending).await;
                }
                Ok(Attempt::Skipped(skip)) => break Some(skip.reason),
                Err(_) => break None,
            }
            if !self.is_healthy || self.style == Style::DenseSchedule {
                return;
            }
        };
        if self.is_healthy {
            lock(&self.witness).note_waiter_left(number, left_as);
        }
    }

    async fn work(&self, held: &LockHandle) -> Ending {
        let number = lock(&self.witness).note_start(held);
        self.machine.sleep(self.machine.shared.under(4000)).await;
        if self.machine.shared.percent(40) {
            return Ending::Failed("bad luck".to_owned());
        }
        lock(&self.witness).occurrences.entry(number).or_default().successes += 1;
        Ending::Succeeded(None)
    }
}

/// How many occurrences there were, how many were done, and how many of those took a takeover.
fn replicate(seed: u64, flaw: Option<Flaw>) -> Result<[usize; 3], String> {
    let (shared, style) = (Shared::new(seed), Style::of(seed));
    let store = Model::new(shared.percent(50), flaw);
    let mut world = World::new(shared.clone(), store, shared.pick(&[0, 3, 10]));
    let (occurrences, running, complaints) = Default::default();
    let witness = Arc::new(Mutex::new(Witness { style, occurrences, running, complaints }));
    let store_side = witness.clone();
    world.store.on_side_write = Box::new(move |record| lock(&store_side).note_write(record));
    let start_replica = |world: &mut World, skew, is_healthy| {
        let machine = world.add_machine(skew);
        let (client, witness) = (machine.client("replica"), witness.clone());
        let replica = Replica { machine: machine.clone(), client, witness, style, is_healthy };
        machine.scheduler().spawn(replica.schedule()).detach();
    };
    for number in 0..3 {
        let skew =
            shared.pick(&[shared.under(2000), shared.under(LARGEST_SKEW.as_millis() as u64)]);
        start_replica(&mut world, EPOCH + skew, number == 0);
    }

    let mut crashed = Vec::new();
    let misbehave = |world: &mut World| {
        let victim = 1 + shared.below(2) as usize;
        // Only while it has a request in flight, so that the blows fall between a call's steps.
        if world.machines[victim].is_calling() {
            match shared.below(400) {
                0..4 => {
                    crashed.push(world.machines.remove(victim));
                    start_replica(world, crashed[crashed.len() - 1].skew, false);
                }
                4..6 => world.machines[victim].pause(shared.under(12_000)),
                6 => world.outage_until = shared.now() + shared.under(8000),
                _ => {}
            }
        }
        lock(&witness).complaints.pop().map_or(Ok(()), Err)
    };
    world.run(LARGEST_SKEW + style.period() * (style.occurrences() + 2), misbehave)?;

    let count = |test: fn(&Facts) -> bool| {
        lock(&witness).occurrences.values().filter(|it| test(it)).count()
    };
    let counts = [
        count(|it| !it.admitted.is_empty()),
        count(|it| it.successes > 0),
        count(|it| it.successes > 0 && it.admitted.len() > 1),
    ];
    world.machines.extend(crashed);
    world.wind_down();
    Ok(counts)
}

#[test]
fn no_occurrence_is_repeated_overlapped_overtried_or_left_undone() {
    let mut totals = [0; 3];
    for_seeds(0..100, |seed| {
        let counts = replicate(seed, None).unwrap();
        totals = [0, 1, 2].map(|at| totals[at] + counts[at]);
    });
    let [occurrences, done, taken_over] = totals;
    println!("{occurrences} occurrences: {done} done, {taken_over} of those after a takeover");
    assert!(done < occurrences && taken_over > 0, "the scenario did not test every outcome");
}

/// With this seed, two replicas read the same millisecond, and one's two reads cross the other's run.
#[test]
fn a_late_caller_does_not_write_over_a_tick_that_is_done() {
    assert!(replicate(541, None).is_ok());
}

#[test]
fn the_checks_catch_a_flaw_in_each_rule() {
    for (flaw, complaint) in [
        (Flaw::Rewrite(r#""done":true"#, r#""done":false"#), "started after its success"),
        (Flaw::Rewrite(r#""attempts":3"#, r#""attempts":2"#), "exceeded its attempts"),
        (Flaw::Rewrite(r#""done":false"#, r#""done":true"#), "was left undone"),
        (Flaw::UnguardedDelete, "overlapped another run"),
    ] {
        let mut complaints = (0..100).filter_map(|seed| replicate(seed, Some(flaw)).err());
        assert!(complaints.any(|found| found.contains(complaint)), "{flaw:?}");
    }
}
