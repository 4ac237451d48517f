//! Replicas that give no option but their occurrence, among deploys, outages, one-way partitions,
//! crashes and an operator. Each occurrence must end as done once, or be reported.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::Value;
use tslock_rules::description::Description;
use tslock_rules::history::{CheckOptions, Health, JobState, RunResult};
use tslock_rules::ledger::Ending;
use tslock_rules::options::Options;
use tslock_rules::outcome::{Attempt, Skip};
use tslock_rules::reason::Reason;
use tslock_rules::time::{label, unix_millis};
use tslock_runtime::{Host, lock};

use super::facts::Facts;
use super::for_seeds;
use super::machine::{Machine, Shared};
use super::model::{Flaw, Model};
use super::world::World;
use crate::{ClientHandle, LockHandle, Scope};
/// When the simulated clocks start, in 2026.
const EPOCH: Duration = Duration::from_secs(1_772_524_800);
const PERIOD: Duration = Duration::from_secs(5 * 60);
const OCCURRENCES: u32 = 12;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Style {
    Schedule,
    Once,
    OnceInSlots,
}

impl Style {
    fn options(self, number: u32) -> Options {
        match self {
            Self::Schedule => Options::new().schedule("TZ=UTC */5 * * * *"),
            Self::Once => Options::new().once(self.label(number)),
            Self::OnceInSlots => Self::Once.options(number).slots(3),
        }
    }

    fn label(self, number: u32) -> String {
        match self {
            Self::Schedule => label((EPOCH + PERIOD * number).as_millis() as u64),
            Self::Once | Self::OnceInSlots => format!("v{number}"),
        }
    }
}

struct Witness {
    style: Style,
    occurrences: BTreeMap<String, Facts>,
    running: Vec<LockHandle>,
    complaints: Vec<String>,
}

impl Witness {
    fn note_write(&mut self, record: &str) {
        let record: Value = serde_json::from_str(record).unwrap();
        let due = record["due"].as_array().into_iter().flatten();
        let due = due.map(|tally| (label(tally["at_ms"].as_u64().unwrap()), tally));
        for (label, tally) in due.chain(record["key"].as_str().map(|key| (key.into(), &record))) {
            self.occurrences.entry(label).or_default().note_stored(tally);
        }
    }

    fn note_start(&mut self, held: &LockHandle) {
        let label = held.occurrence().unwrap();
        self.running.retain(LockHandle::holds);
        let clashes =
            |other: &LockHandle| other.slot() == held.slot() || other.occurrence() == Some(label);
        let facts = self.occurrences.entry(label.to_owned()).or_default();
        facts.starts += 1;
        let complaint = match () {
            () if self.running.iter().any(clashes) => Some("overlapped another run"),
            () if facts.has_started_after_success() => Some("started after its success"),
            () if self.style == Style::Schedule && facts.starts > 1 => {
                Some("exceeded its attempts")
            }
            () => None,
        };
        self.complaints.extend(complaint.map(|what| format!("{label} {what}")));
        self.running.push(held.clone());
    }

    fn note_skip(&mut self, label: String, skip: &Skip) {
        let facts = self.occurrences.entry(label.clone()).or_default();
        let is_justified = match skip.reason {
            Reason::Done => facts.successes > 0,
            Reason::Running => !facts.admitted.is_empty(),
            // `report` sees to it that these are shown.
            Reason::Missed | Reason::Paused => self.style == Style::Schedule,
            _ => false,
        };
        if !skip.is_failure && !is_justified {
            self.complaints.push(format!("{label} looked successful, as {}", skip.reason));
        }
    }

    /// Holds what an operator sees at the end against what happened. Gives how many were done.
    fn report(&self, shown: &Description, health: &Health) -> Result<usize, String> {
        let (mut done, mut missed) = (0, 0);
        let known = self.occurrences.iter().filter(|(_, it)| it.starts > 0);
        let first = known.map(|(label, _)| label).next();
        for label in (0..OCCURRENCES).map(|number| self.style.label(number)) {
            let facts = self.occurrences.get(&label);
            let is_done = facts.is_some_and(|it| it.is_success_recorded && it.successes > 0);
            let due =
                shown.due.iter().find(|it| tslock_rules::time::label(unix_millis(it.at)) == label);
            let is_reported = match (self.style, due.map(|due| due.state)) {
                (Style::Schedule, state) => state.is_some_and(|it| it != RunResult::Succeeded),
                _ => shown.unfinished_keys.contains(&label) && health.state == JobState::Failed,
            };
            // A job owes nothing from before its first run, nor for a key that it never began.
            let is_owed = match self.style {
                Style::Schedule => first.is_some_and(|first| *first <= label),
                _ => facts.is_some_and(|it| it.starts > 0),
            };
            if is_done && is_reported {
                return Err(format!("{label} is done, and is reported as undone"));
            } else if is_owed && !is_done && !is_reported {
                return Err(format!("{label} is undone, and is not reported"));
            }
            done += usize::from(is_done);
            missed += u64::from(due.is_some_and(|due| due.state == RunResult::Missed));
        }
        if health.missed_total < missed {
            Err("a missed due time is not counted".into())
        } else {
            Ok(done)
        }
    }
}

#[derive(Clone)]
struct Replica {
    machine: Arc<Machine>,
    client: ClientHandle,
    witness: Arc<Mutex<Witness>>,
    style: Style,
}

impl Replica {
    /// Catches up as it boots, and then fires each occurrence, as a scheduler would.
    async fn serve(self) {
        let machine = &self.machine;
        if self.style == Style::Schedule && machine.shared.percent(50) {
            machine.scheduler().spawn(self.clone().catch_up()).detach();
        }
        for number in 0..OCCURRENCES {
            // Keys come in bursts, so that they compete for the lock.
            let place = if self.style == Style::Schedule { number } else { number - number % 4 };
            let due = std::time::SystemTime::UNIX_EPOCH + EPOCH + PERIOD * place;
            match due.duration_since(machine.wall_clock()) {
                Ok(until_due) => machine.sleep(until_due + machine.shared.under(2000)).await,
                Err(late) if late.duration() < Duration::from_secs(10) => {}
                Err(_) => continue,
            }
            let (replica, options) = (self.clone(), self.style.options(number));
            let call = async move { replica.call(replica.style.label(number), &options).await };
            machine.scheduler().spawn(call).detach();
        }
    }

    async fn catch_up(self) {
        let options = self.style.options(0);
        let owed = self.client.owed("job", &options, PERIOD * 3, true).await;
        for options in owed.unwrap_or_default() {
            if !self.call(options.due.clone().unwrap().0, &options).await {
                return;
            }
        }
    }

    /// False after a failure.
    async fn call(&self, label: String, options: &Options) -> bool {
        match self.client.begin_task("job", options, &Scope::default()).await {
            Ok(Attempt::Won(task)) => {
                let ending = match task.start() {
                    Ok(held) => self.work(&held).await,
                    Err(_) => Ending::NotStarted,
                };
                !task.finish(ending).await.is_failure
            }
            Ok(Attempt::Skipped(skip)) => {
                lock(&self.witness).note_skip(label, &skip);
                !skip.is_failure
            }
            Err(_) => false,
        }
    }

    async fn work(&self, held: &LockHandle) -> Ending {
        let shared = &self.machine.shared;
        lock(&self.witness).note_start(held);
        self.machine.sleep(shared.under(shared.pick(&[1000, 1000, 40_000, 400_000]))).await;
        // Its lock is held a little longer, while another slot may already run its key again.
        lock(&self.witness).running.retain(|other| !Arc::ptr_eq(&other.held, &held.held));
        // Half of the tasks watch their signal, and return early when it fires.
        if shared.percent(50) && held.is_lost() {
            return Ending::Succeeded(None);
        } else if shared.percent(15) {
            return Ending::Failed("bad luck".to_owned());
        }
        let label = held.occurrence().unwrap().to_owned();
        lock(&self.witness).occurrences.entry(label).or_default().successes += 1;
        Ending::Succeeded(None)
    }

    async fn operate(self) {
        let (client, shared) = (&self.client, &self.machine.shared);
        let length = Some(shared.under(400_000) + Duration::from_secs(1));
        // The store may be down, or the job not have begun.
        let _ = match shared.below(3) {
            0 => client.pause("job", length, None).await.map(drop),
            1 => client.resume("job").await.map(drop),
            _ => client.stop("job").await.map(drop),
        };
    }
}

/// Gives how many occurrences were done.
fn replicate(seed: u64, flaw: Option<Flaw>) -> Result<usize, String> {
    let shared = Shared::new(seed);
    let style = [Style::Schedule, Style::Once, Style::OnceInSlots][seed as usize % 3];
    let mut world =
        World::new(shared.clone(), Model::new(shared.percent(50), flaw), shared.pick(&[0, 0, 3]));
    let (occurrences, running, complaints) = Default::default();
    let witness = Arc::new(Mutex::new(Witness { style, occurrences, running, complaints }));
    let store_side = witness.clone();
    world.store.on_side_write = Box::new(move |record| lock(&store_side).note_write(record));
    let boot = |world: &mut World| {
        let machine = world.add_machine(EPOCH);
        let (client, witness) = (machine.client("replica"), witness.clone());
        let replica = Replica { machine: machine.clone(), client, witness, style };
        machine.scheduler().spawn(replica.clone().serve()).detach();
        replica
    };
    let mut replicas = Vec::from([(); 3].map(|()| boot(&mut world)));

    let (mut gone, mut next_blow) = (Vec::new(), shared.now());
    let misbehave = |world: &mut World| {
        let victim = shared.below(3) as usize;
        // Only while it has a request in flight, so that the blows fall between a call's steps.
        if shared.now() >= next_blow && replicas[victim].machine.is_calling() && shared.percent(3) {
            next_blow = shared.now() + shared.under(400_000);
            let length =
                Duration::from_secs(1) + shared.under(shared.pick(&[4000, 40_000, 179_000]));
            let Replica { machine, client, .. } = replicas[victim].clone();
            match shared.below(6) {
                0 => world.outage_until = shared.now() + length,
                1 | 2 => lock(&machine.link)[shared.below(2) as usize] = shared.now() + length,
                3 => machine.scheduler().spawn(replicas[victim].clone().operate()).detach(),
                // A deploy, which lets the run finish.
                4 => {
                    machine.scheduler().spawn(async move { client.close(length).await }).detach();
                    replicas[victim] = boot(world);
                }
                _ => {
                    world.machines.retain(|other| !Arc::ptr_eq(other, &machine));
                    gone.push(machine);
                    replicas[victim] = boot(world);
                }
            }
        }
        lock(&witness).complaints.pop().map_or(Ok(()), Err)
    };
    world.run(PERIOD * OCCURRENCES, misbehave)?;
    world.faults = 0;
    let complaint = |_: &mut World| lock(&witness).complaints.pop().map_or(Ok(()), Err);
    world.run(PERIOD * if style == Style::Schedule { 5 } else { 30 }, complaint)?;

    let client = world.machines[0].client("operator");
    let (shown, health) = world.finish(async move {
        let health = client.check(Some(&["job".into()]), &CheckOptions::new()).await;
        (client.describe("job", None).await.unwrap(), health.unwrap().remove(0))
    });
    let done = lock(&witness).report(&shown, &health)?;
    world.machines.extend(gone);
    world.wind_down();
    Ok(done)
}

#[test]
fn with_no_options_each_occurrence_is_done_once_or_reported() {
    let (mut all, mut done) = (0, 0);
    for_seeds(0..45, |seed| {
        (all, done) = (all + OCCURRENCES as usize, done + replicate(seed, None).unwrap());
    });
    println!("{all} occurrences: {done} done, and the rest reported");
    assert!(done > all / 2, "too few were done for this to show anything");
}

#[test]
fn the_checks_of_the_defaults_catch_a_flaw_in_each_rule() {
    for (flaw, complaint) in [
        (Flaw::Rewrite(r#""done":true"#, r#""done":false"#), "started after its success"),
        (Flaw::Rewrite(r#""done":false"#, r#""done":true"#), "looked successful"),
        (Flaw::Rewrite(r#""unfinished":"#, r#""overlooked":"#), "is not reported"),
        (Flaw::Rewrite(r#""failed",1]"#, r#""done",1]"#), "is not reported"),
    ] {
        let mut complaints = (0..45).filter_map(|seed| replicate(seed, Some(flaw)).err());
        assert!(complaints.any(|found| found.contains(complaint)), "{flaw:?}");
    }
}
