//! The real engine and lease rules on virtual time, among seeded faults.
//!
//! `TSLOCK_SEEDS=17` replays one seed, and `TSLOCK_SEEDS=0..100000` runs a range.

mod batches;
mod contention;
mod defaults;
mod facts;
mod jobs;
mod load;
mod machine;
mod model;
mod network;
mod sharing;
mod strays;
mod ticks;
mod world;

use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};

/// Runs `scenario` with each seed, and names the first one that fails.
fn for_seeds(default: Range<u64>, mut scenario: impl FnMut(u64)) {
    let chosen = std::env::var("TSLOCK_SEEDS").map(|text| {
        let number = |text: &str| text.trim().parse().expect("TSLOCK_SEEDS is N or N..M");
        match text.split_once("..") {
            Some((first, end)) => number(first)..number(end),
            None => number(&text)..number(&text) + 1,
        }
    });
    for seed in chosen.unwrap_or(default) {
        if catch_unwind(AssertUnwindSafe(|| scenario(seed))).is_err() {
            panic!("replay this failure with TSLOCK_SEEDS={seed}");
        }
    }
}
