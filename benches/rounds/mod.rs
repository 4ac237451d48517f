//! How the Rust benchmarks measure: in rounds of short turns, so that both sides meet the same
//! machine.

use std::time::{Duration, Instant};

use serde_json::json;

const ROUNDS: usize = 15;
const ROUND: Duration = Duration::from_millis(800);
const TURN: Duration = Duration::from_millis(2);

/// Prints a line for `benches/report.py`. Each call of `ours` or `theirs` does this many `pairs`.
pub fn compare(
    case: &str,
    beside: &str,
    pairs: usize,
    mut ours: impl FnMut(),
    mut theirs: impl FnMut(),
) {
    let mut round = || {
        let (started, mut ours_so_far, mut theirs_so_far) =
            (Instant::now(), Tally::default(), Tally::default());
        while started.elapsed() < ROUND {
            ours_so_far.take_turn(&mut ours);
            theirs_so_far.take_turn(&mut theirs);
        }
        (ours_so_far.rate(pairs), theirs_so_far.rate(pairs))
    };
    let _warm_up = round();
    let (ours, theirs): (Vec<_>, Vec<_>) = (0..ROUNDS).map(|_| round()).unzip();
    println!("{}", json!({"case": case, "beside": beside, "ours": ours, "theirs": theirs}));
}

#[derive(Default)]
struct Tally {
    calls: usize,
    time: Duration,
}

impl Tally {
    fn take_turn(&mut self, mut work: impl FnMut()) {
        let started = Instant::now();
        while started.elapsed() < TURN {
            work();
            self.calls += 1;
        }
        self.time += started.elapsed();
    }

    fn rate(&self, pairs_per_call: usize) -> f64 {
        ((self.calls * pairs_per_call) as f64 / self.time.as_secs_f64()).round()
    }
}
