//! Fences, slots and queues, among the same faults as plain locks.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tslock_rules::error::Error;
use tslock_rules::options::Options;
use tslock_runtime::{Host, lock};

use super::for_seeds;
use super::machine::{Machine, Shared};
use super::model::{Flaw, Model};
use super::world::World;
use crate::LockHandle;

const STORM: Duration = Duration::from_secs(60);
const MOST_SLOTS: u32 = 3;

#[derive(Default)]
struct Ledger {
    fences: Vec<u64>,
    slots: Vec<LockHandle>,
    most_at_once: usize,
}

async fn work(machine: Arc<Machine>, ledger: Arc<Mutex<Ledger>>) {
    let (shared, client, end) = (&machine.shared, machine.client("worker"), machine.now() + STORM);
    while machine.now() < end {
        let options = Options::new().lease(Duration::from_secs(2)).wait(shared.under(5000));
        let options = options.fair(shared.percent(50)).grace(shared.under(1000));
        let (name, options) = match shared.percent(30) {
            true => ("ledger", options.fence(true)),
            // The callers disagree on the count.
            false => ("workers", options.slots(MOST_SLOTS - shared.below(2) as u32)),
        };
        let Ok(Some(held)) = client.try_lock(name, &options).await else {
            machine.sleep(shared.under(500)).await;
            continue;
        };
        lock(&ledger).fences.extend(held.fence());
        lock(&ledger).slots.extend((name == "workers").then(|| held.clone()));
        machine.sleep(shared.under(3000)).await;
        let before = held.fence();
        if !held.is_held() && held.renew(Duration::from_secs(2)).await.is_ok() {
            assert!(before.is_none() || held.fence() != before, "a retaken lock kept its fence");
            lock(&ledger).fences.extend(held.fence().filter(|_| held.is_held()));
        }
        held.leave().await;
    }
}

/// Gives how many fences were handed out, and the most slots that were held at once.
fn share(seed: u64, flaw: Option<Flaw>) -> Result<(usize, usize), String> {
    let shared = Shared::new(seed);
    let store = Model::new(shared.percent(50), flaw);
    let mut world = World::new(shared.clone(), store, shared.pick(&[0, 5, 20]));
    let ledger = Arc::<Mutex<Ledger>>::default();
    for _ in 0..6 {
        let machine = world.add_machine(shared.under(1 << 30));
        machine.scheduler().spawn(work(machine.clone(), ledger.clone())).detach();
    }
    let check = |_: &mut World| {
        let mut ledger = lock(&ledger);
        ledger.slots.retain(LockHandle::is_held);
        ledger.most_at_once = ledger.most_at_once.max(ledger.slots.len());
        let slots: HashSet<_> = ledger.slots.iter().map(LockHandle::slot).collect();
        if slots.len() < ledger.slots.len() || slots.iter().any(|&slot| slot >= MOST_SLOTS) {
            return Err(format!("{} hold the slots {slots:?}", ledger.slots.len()));
        }
        let is_rising = ledger.fences.is_sorted_by(|earlier, later| earlier < later);
        if is_rising { Ok(()) } else { Err(format!("the fences fell: {:?}", ledger.fences)) }
    };
    for _ in 0..STORM.as_secs() {
        world.run(shared.under(2000), check)?;
        match shared.below(100) {
            0..15 => world.machines[shared.below(6) as usize].pause(shared.under(8000)),
            15..18 => world.outage_until = shared.now() + shared.under(5000),
            _ => {}
        }
    }
    let counts = Some(lock(&ledger)).map(|it| (it.fences.len(), it.most_at_once)).unwrap();
    world.wind_down();
    Ok(counts)
}

#[test]
fn fences_rise_in_the_order_of_holding_and_holders_never_exceed_the_slots() {
    let (mut fences, mut most_at_once) = (0, 0);
    for_seeds(0..40, |seed| {
        let counts = share(seed, None).unwrap();
        (fences, most_at_once) = (fences + counts.0, most_at_once.max(counts.1));
    });
    println!("{fences} fences were handed out");
    assert!(fences > 0 && most_at_once == MOST_SLOTS as usize);
}

#[test]
fn the_checks_catch_a_fence_that_goes_by_the_clock_and_a_slot_with_no_slack() {
    for (flaw, complaint) in
        [(Flaw::NoFenceRecord, "fences fell"), (Flaw::NoSlack, "hold the slots")]
    {
        let mut complaints = (0..50).filter_map(|seed| share(seed, Some(flaw)).err());
        assert!(complaints.any(|found| found.contains(complaint)), "{flaw:?}");
    }
}

#[test]
fn a_taker_that_the_store_forgot_gets_no_fence_above_its_successors() {
    let mut world = World::calm(0);
    world.load.latency = Duration::from_millis(20);
    let [successor, forgotten] = [(); 2].map(|()| world.add_machine(Duration::ZERO));
    let take = |machine: &Arc<Machine>| {
        let client = machine.client("worker");
        async move {
            let held = client.acquire("job", &Options::new().fence(true)).await?;
            held.leave().await;
            Ok::<_, Error>(held.fence())
        }
    };
    let first = forgotten.scheduler().spawn(take(&forgotten));
    while world.store.entry("job", world.shared.now()).is_none() {
        world.pass(Duration::from_millis(1));
    }
    forgotten.pause(Duration::from_millis(500));
    world.store.forget_everything();
    assert!(world.finish(take(&successor)).unwrap().is_some());
    let error = world.finish(first).unwrap_err();
    assert!(error.is_transient() && error.to_string().contains("fencing token"), "{error}");
    world.wind_down();
}

/// Starts a fair waiter on each of `count` machines, 100 ms apart. Each notes its number when it
/// gets the lock, and holds it for a second.
fn line_up(world: &mut World, count: usize) -> Arc<Mutex<Vec<usize>>> {
    let served = Arc::<Mutex<Vec<_>>>::default();
    for number in 0..count {
        let (machine, served) = (world.add_machine(world.shared.under(1 << 30)), served.clone());
        let (client, options) =
            (machine.client("waiter"), Options::new().fair(true).wait_forever());
        let wait = async move {
            let held = client.acquire("job", &options).await.unwrap();
            lock(&served).push(number);
            machine.sleep(Duration::from_secs(1)).await;
            held.leave().await;
        };
        world.machines[number].scheduler().spawn(wait).detach();
        world.pass(Duration::from_millis(100));
    }
    served
}

#[test]
fn fair_waiters_are_served_in_order_and_dead_ones_lose_their_places_within_five_seconds() {
    for_seeds(0..20, |seed| {
        let mut world = World::calm(seed);
        let served = line_up(&mut world, 8);
        world.machines[1..5].iter().for_each(|machine| machine.pause(Duration::from_secs(60)));
        world.pass(Duration::from_secs(5));
        assert_eq!(lock(&served)[..2], [0, 5]);
        world.wind_down();
        let mut served = lock(&served).clone();
        served[4..].sort_unstable();
        assert_eq!(served, [0, 5, 6, 7, 1, 2, 3, 4], "those who come back go to the end");
    });
}
