//! A write that lands after its caller has given up must not use up the job.

use std::time::Duration;

use futures_lite::future::or;
use futures_util::FutureExt;
use tslock_rules::ledger::Ending;
use tslock_rules::options::Options;
use tslock_rules::outcome::Attempt;
use tslock_store::api::{Kind, Op, Request};

use super::world::World;

const AFTER_ITS_ERROR: Duration = Duration::from_secs(60);
const BEFORE_ITS_ERROR: Duration = Duration::from_millis(500);

/// Whether a call gets to run its task, after others have met `strays` and left at these times.
fn runs_after(others: &[Duration], strays: fn(&Request) -> bool, options: &Options) -> bool {
    let mut world = World::calm(0);
    let machine = world.add_machine(Duration::from_secs(3600));
    let (client, options) = (machine.client("me"), options.clone().retry_errors(false));
    let runs = |world: &mut World, patience| {
        let (machine, client, options) = (machine.clone(), client.clone(), options.clone());
        let call = async move {
            let work = async |_| ((), Ending::Succeeded(None));
            let attempt = client.run_task("job", &options, work).await;
            matches!(attempt, Ok(Attempt::Won(_)))
        };
        world.finish(or(call, async move { machine.sleep(patience).map(|()| false).await }))
    };
    for &patience in others {
        world.strays = strays;
        assert!(!runs(&mut world, patience));
        world.strays = |_| false;
        world.pass(Duration::from_secs(2));
    }
    world.pass(Duration::from_secs(60));
    let has_run = runs(&mut world, AFTER_ITS_ERROR);
    world.wind_down();
    has_run
}

#[test]
fn a_start_that_lands_after_an_error_or_a_cancellation_costs_no_attempt() {
    let is_start = |request: &Request| matches!(request.op, Op::Replace { .. });
    for options in [Options::new().once("v1"), Options::new().schedule("@daily").timezone("UTC")] {
        for leaves in [AFTER_ITS_ERROR, BEFORE_ITS_ERROR] {
            assert!(runs_after(&[leaves], is_start, &options.clone().attempts(1)), "{leaves:?}");
        }
    }
}

#[test]
fn a_tick_whose_winning_write_lands_late_is_taken_over() {
    let is_win = |request: &Request| request.key.kind == Kind::Tick && !request.op.is_read();
    let options = Options::new().tick(Duration::from_secs(3600)).attempts(1);
    assert!(runs_after(&[AFTER_ITS_ERROR; 2], is_win, &options));
}
