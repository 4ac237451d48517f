//! How the Rust benchmarks measure: in short rounds by turns, so that both sides meet the same
//! machine.

use std::time::{Duration, Instant};

use serde_json::json;

const ROUNDS: usize = 21;
const ROUND: Duration = Duration::from_millis(200);

/// Prints a line for `benches/report.py`. Each call of `ours` or `theirs` does this many `pairs`.
pub fn compare(
    case: &str,
    beside: &str,
    pairs: usize,
    mut ours: impl FnMut(),
    mut theirs: impl FnMut(),
) {
    let rate = |work: &mut dyn FnMut()| {
        work();
        let (started, mut done) = (Instant::now(), 0);
        while started.elapsed() < ROUND {
            work();
            done += pairs;
        }
        (done as f64 / started.elapsed().as_secs_f64()).round()
    };
    let (ours, theirs): (Vec<_>, Vec<_>) =
        (0..ROUNDS).map(|_| (rate(&mut ours), rate(&mut theirs))).unzip();
    println!("{}", json!({"case": case, "beside": beside, "ours": ours, "theirs": theirs}));
}
