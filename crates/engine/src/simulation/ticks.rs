//! Replicas of one schedule, with clocks minutes apart.

use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use tslock_rules::Options;
use tslock_rules::ledger::Ending;
use tslock_rules::outcome::Attempt;
use tslock_runtime::{Host, lock};

use super::for_seeds;
use super::machine::{Machine, Shared};
use super::model::Model;
use super::world::World;
use crate::Scope;

const PERIOD: Duration = Duration::from_secs(60);
const LARGEST_SKEW_MILLIS: u64 = 10 * 60 * 1000;
/// The first tick that is still ahead of every replica's clock.
const FIRST: u32 = 11;

/// How often each tick was run.
type Runs = Arc<Mutex<Vec<u32>>>;

/// Fires each tick by this machine's clock, up to half a period late, as a scheduler would.
async fn replica(machine: Arc<Machine>, runs: Runs, longest_job_millis: u64) {
    let client = machine.client("replica");
    let options = Options::new().tick(PERIOD).lease(Duration::from_secs(5));
    let ticks = lock(&runs).len();
    for tick in 0..ticks {
        let due = SystemTime::UNIX_EPOCH + PERIOD * (FIRST + tick as u32);
        let start = due + machine.shared.under(PERIOD.as_millis() as u64 / 2);
        machine.sleep(start.duration_since(machine.wall_clock()).unwrap_or_default()).await;
        if machine.wall_clock() >= due + PERIOD / 2 {
            continue;
        }
        let outer = Scope::default();
        if let Ok(Attempt::Won(task)) = client.begin_task("job", &options, &outer).await {
            // A lagging replica may take over a later tick, whose start was taken back.
            let won: jiff::Timestamp = task.lock().occurrence().unwrap().parse().unwrap();
            lock(&runs)[(won.as_second() as u64 / PERIOD.as_secs()) as usize - FIRST as usize] += 1;
            machine.sleep(machine.shared.under(longest_job_millis)).await;
            task.finish(Ending::Succeeded(None)).await;
        }
    }
}

fn schedule(seed: u64, ticks: u32, stormy: bool) -> Vec<u32> {
    let shared = Shared::new(seed);
    let store = Model::new(shared.percent(50), None);
    let mut world = World::new(shared.clone(), store, if stormy { 10 } else { 0 });
    let runs = Arc::new(Mutex::new(vec![0; ticks as usize]));
    let start_replica = |world: &mut World, skew| {
        let machine = world.add_machine(skew);
        let work = replica(machine.clone(), runs.clone(), if stormy { 20_000 } else { 10 });
        machine.scheduler().spawn(work).detach();
    };
    for _ in 0..3 {
        start_replica(
            &mut world,
            shared.pick(&[shared.under(2000), shared.under(LARGEST_SKEW_MILLIS)]),
        );
    }

    let (end, mut crashed) = (shared.now() + PERIOD * (FIRST + ticks), Vec::new());
    while shared.now() < end {
        world.pass(shared.under(60_000));
        let victim = shared.below(3) as usize;
        match shared.below(100) {
            0..3 if stormy => {
                let machine = world.machines.swap_remove(victim);
                start_replica(&mut world, machine.skew);
                crashed.push(machine);
            }
            3..13 if stormy => world.machines[victim].pause(shared.under(20_000)),
            _ => {}
        }
    }
    let counts = lock(&runs).clone();
    world.machines.extend(crashed);
    world.wind_down();
    counts
}

#[test]
fn with_skew_and_delays_each_tick_runs_exactly_once() {
    for_seeds(0..20, |seed| assert_eq!(schedule(seed, 100, false), [1; 100]));
}

#[test]
fn with_faults_and_crashes_too_no_tick_of_ten_thousand_runs_twice() {
    for_seeds(0..1, |seed| {
        let runs = schedule(seed, 10_000, true);
        assert_eq!(runs.iter().position(|&count| count > 1), None);
        let ran = runs.iter().sum::<u32>();
        println!("{ran} of 10,000 ticks ran");
        assert!(ran > 5_000, "too few ticks ran for this to show anything");
    });
}
