//! One client's own load, and a store's slow keys, must cost no lease.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use futures_util::future::join_all;
use tslock_rules::options::Options;
use tslock_runtime::Host;

use super::for_seeds;
use super::machine::TIMEOUT;
use super::world::{Load, World};
use crate::{ClientHandle, LockHandle};

fn millis(count: u64) -> Duration {
    Duration::from_millis(count)
}

/// An odd seed gives a store like PostgreSQL, and an even one a store like Redis.
fn one_client(seed: u64, load: Load) -> (World, ClientHandle) {
    let mut world = World::calm(seed);
    world.load = load;
    let client = world.add_machine(Duration::ZERO).client("me");
    (world, client)
}

fn lease(
    world: &mut World,
    client: &ClientHandle,
    name: &str,
    count: usize,
    length: u64,
) -> Vec<LockHandle> {
    let (client, name, options) =
        (client.clone(), name.to_owned(), Options::new().lease(millis(length)));
    world.finish(async move {
        let names: Vec<_> = (0..count).map(|number| format!("{name}-{number}")).collect();
        let takes = names.iter().map(|name| client.acquire(name, &options));
        join_all(takes).await.into_iter().map(Result::unwrap).collect()
    })
}

fn shut_down(mut world: World, client: ClientHandle) {
    world.load = Load::default();
    world.finish(async move { client.close(Duration::ZERO).await });
    world.wind_down();
}

#[test]
fn under_overload_leases_are_kept_and_the_rest_is_served_or_refused_by_name() {
    for seed in [0, 1] {
        let (mut world, client) =
            one_client(seed, Load { latency: millis(200), ..Load::default() });
        let leases = lease(&mut world, &client, "job", 20, 3000);
        // Each store's connections carry this many a second, and twice too many callers want them.
        let capacity = if world.shared.has_slow_writes { 7 * 8 * 5 } else { 64 * 5 };
        let (served, refused) = (Arc::new(AtomicUsize::new(0)), Arc::new(AtomicUsize::new(0)));
        let (machine, end) = (world.machines[0].clone(), world.shared.now() + millis(8000));
        for _ in 0..capacity * 4 {
            let (host, client, served, refused) =
                (machine.clone(), client.clone(), served.clone(), refused.clone());
            let flood = async move {
                while host.now() < end {
                    match client.try_lock("job-0", &Options::new()).await {
                        Ok(_) => served.fetch_add(1, Ordering::Relaxed),
                        Err(error) => {
                            assert!(error.message().contains("client is overloaded"), "{error}");
                            refused.fetch_add(1, Ordering::Relaxed)
                        }
                    };
                }
            };
            machine.scheduler().spawn(flood).detach();
        }
        world.pass(millis(8000));
        let [served, refused] = [served, refused].map(|count| count.load(Ordering::Relaxed));
        assert!(leases.iter().all(LockHandle::is_held));
        assert!(served > capacity * 8 * 3 / 4 && refused > 0, "{served} served, {refused} refused");
        world.pass(TIMEOUT);
        shut_down(world, client);
    }
}

#[test]
fn slow_writes_are_spread_over_the_connections() {
    let (mut world, client) = one_client(1, Load { write_time: millis(20), ..Load::default() });
    let leases = lease(&mut world, &client, "job", 400, 6000);
    world.pass(millis(20_000));
    assert!(leases.iter().all(LockHandle::is_held));
    shut_down(world, client);
}

#[test]
fn slow_and_stuck_keys_cost_only_their_own_leases() {
    for_seeds(0..10, |seed| {
        let (mut world, client) = one_client(seed * 2 + 1, Load::default());
        let troubled = lease(&mut world, &client, "troubled", 12, 3000);
        let others = lease(&mut world, &client, "other", 5, 3000);
        let key = if seed % 2 == 0 { &mut world.load.stuck_key } else { &mut world.load.slow_key };
        *key = Some("troubled");
        world.pass(millis(10_000));
        assert!(others.iter().all(LockHandle::is_held) && troubled.iter().all(LockHandle::is_lost));
        shut_down(world, client);
    });
}

#[test]
fn waiters_for_one_name_share_their_polls() {
    let (mut world, client) = one_client(0, Load { latency: millis(50), ..Load::default() });
    let held = lease(&mut world, &client, "job", 1, 3000);
    for _ in 0..200 {
        let (client, options) = (client.clone(), Options::new().wait(millis(60_000)));
        let wait = async move { drop(client.try_lock("job-0", &options).await) };
        world.machines[0].scheduler().spawn(wait).detach();
    }
    world.pass(millis(2000));
    let before = world.requests;
    world.pass(millis(10_000));
    assert!(held[0].is_held());
    assert!((20..60).contains(&(world.requests - before)), "{}", world.requests - before);
    shut_down(world, client);
}

#[test]
fn idle_connections_close_within_thirty_seconds() {
    let (mut world, client) = one_client(1, Load { write_time: millis(20), ..Load::default() });
    let locks = lease(&mut world, &client, "job", 16, 30_000);
    locks.iter().for_each(LockHandle::leave_in_background);
    world.pass(millis(1000));
    assert_eq!(world.shared.open_connections(), 8);
    world.pass(millis(29_000));
    assert_eq!(world.shared.open_connections(), 0);
}

#[test]
fn a_sweep_ends_when_its_lock_would_have() {
    let (mut world, client) = one_client(0, Load::default());
    world.outage_until = world.shared.now() + Duration::from_secs(7 * 24 * 3600);
    let options = Options::new().lock_at_most_for(Duration::from_secs(600));
    world.finish(async move {
        let names = Vec::from_iter((0..20).map(|number| format!("job-{number}")));
        join_all(names.iter().map(|name| client.try_lock(name, &options))).await
    });
    world.pass(Duration::from_secs(500));
    let before = world.requests;
    world.pass(Duration::from_secs(200));
    assert!(world.requests > before, "it was sweeping");
    let before = world.requests;
    world.pass(Duration::from_secs(3600));
    assert_eq!(world.requests, before);
}

#[test]
fn an_unlock_that_is_cancelled_while_renew_retakes_the_lock_leaves_no_orphan() {
    let (mut world, client) = one_client(0, Load { latency: millis(50), ..Load::default() });
    let machine = world.machines[0].clone();
    world.finish(async move {
        let options = Options::new().lock_at_most_for(millis(1000));
        let held = client.acquire("job", &options).await.unwrap();
        machine.sleep(millis(5000)).await;
        let cancelled_unlock = async {
            let host: &dyn Host = &*machine;
            host.sleep(millis(10)).await;
            host.timeout_at(host.now() + millis(10), held.unlock()).await
        };
        let renew = held.renew(Duration::from_secs(3600));
        let (renewed, unlocked) = futures_lite::future::zip(renew, cancelled_unlock).await;
        assert!(renewed.is_err() && unlocked.is_none());
    });
    world.pass(millis(1000));
    assert_eq!(world.store.entry("job", world.shared.now()), None);
}
