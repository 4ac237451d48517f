//! Long lists of requests end when the store stops answering, and not before.

use std::time::Duration;

use tslock_backends::memory::Table;
use tslock_runtime::Host;
use tslock_store::api::{Kind, Op, Request};

use super::machine::TIMEOUT;
use super::world::World;

/// A store like PostgreSQL, whose writes take 30 ms, with this many `once` keys of one job.
fn with_keys(count: usize) -> World {
    let mut world = World::calm(1);
    world.load.write_time = Duration::from_millis(30);
    for number in 0..count {
        let key = Table::key(Kind::Once, "default+once", &format!("job#{number}")).into();
        let write = Op::Replace { expected: None, value: Some("{}".into()), ttl: None };
        world.store.apply(Request::new(&key, write), world.shared.now(), Duration::ZERO);
    }
    world
}

#[test]
fn forget_goes_on_while_the_store_answers_even_if_it_slows_down() {
    let mut world = with_keys(3000);
    let machine = world.add_machine(Duration::ZERO);
    let (client, witness) = (machine.client("me"), machine.client("witness"));
    let forgetting = async move { client.forget("job", None).await };
    let forgetting = machine.scheduler().spawn(forgetting);
    world.pass(TIMEOUT * 3);
    world.load.write_time *= 4;
    assert!(!forgetting.is_finished());
    assert!(world.finish(forgetting).unwrap());
    assert!(!world.finish(async move { witness.forget("job", None).await }).unwrap());
}

#[test]
fn forget_ends_soon_after_the_store_does() {
    let mut world = with_keys(3000);
    let machine = world.add_machine(Duration::ZERO);
    let client = machine.client("me");
    let forgetting = async move { client.forget("job", None).await };
    let forgetting = machine.scheduler().spawn(forgetting);
    world.pass(TIMEOUT);
    world.load.write_time = Duration::from_secs(3600);
    world.pass(TIMEOUT * 3);
    assert!(forgetting.is_finished() && world.finish(forgetting).is_err());
}
