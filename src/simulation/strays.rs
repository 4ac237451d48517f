//! A write that lands after its caller has given up must not use up the job.

use std::time::Duration;

use super::world::World;
use crate::engine::Io;
use crate::options::Options;
use crate::outcome::Attempt;
use crate::rules::tally::Ending;
use crate::store::api::{Kind, Op, Request};

/// Whether a call gets to run its task, after `count` others have failed on their `strays`.
fn runs_after(count: usize, strays: fn(&Request) -> bool, options: &Options) -> bool {
    let mut world = World::calm(0);
    let client = world.add_machine(Duration::from_secs(3600)).client("me");
    let call = |world: &mut World| {
        let (client, options) = (client.clone(), options.clone());
        let work = async |_| ((), Ending::Succeeded(None));
        world.finish(async move { client.run_task(Io::Background, "job", &options, work).await })
    };
    for _ in 0..count {
        world.strays = strays;
        assert!(call(&mut world).is_err());
        world.strays = |_| false;
        world.pass(Duration::from_secs(2));
    }
    world.pass(Duration::from_secs(60));
    let has_run = matches!(call(&mut world).unwrap(), Attempt::Won(_));
    world.wind_down();
    has_run
}

#[test]
fn a_start_that_lands_late_costs_no_attempt() {
    for options in [Options::new().once("v1"), Options::new().schedule("@daily").timezone("UTC")] {
        assert!(runs_after(1, |it| matches!(it.op, Op::Replace { .. }), &options.attempts(1)));
    }
}

#[test]
fn a_tick_whose_winning_write_lands_late_is_taken_over() {
    let options = Options::new().tick(Duration::from_secs(3600)).attempts(1);
    assert!(runs_after(2, |it| it.key.kind == Kind::Tick && !it.op.is_read(), &options));
}
