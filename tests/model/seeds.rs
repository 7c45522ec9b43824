//! Runs a test once for each seed, and names the seed that fails.

use std::io::{Write, stdout};
use std::panic::{AssertUnwindSafe, catch_unwind};

use fastrand::Rng;

/// Runs seeds below `count`, or those in `MODEL_SEEDS`, such as `17..18`. Says whether it was the
/// former.
pub fn for_each_seed(count: u64, mut test: impl FnMut(&mut Rng)) -> bool {
    let chosen = std::env::var("MODEL_SEEDS").ok().map(|range| {
        let bounds = range.split_once("..").and_then(|(a, b)| a.parse().ok().zip(b.parse().ok()));
        bounds.expect("MODEL_SEEDS is a range, such as 0..1000")
    });
    let (start, end) = chosen.unwrap_or((0, count));
    for seed in start..end {
        if chosen.is_some() {
            // A crash does not unwind. With `--nocapture`, the last of these names its seed.
            print!("{seed} ");
            stdout().flush().unwrap();
        }
        let outcome = catch_unwind(AssertUnwindSafe(|| test(&mut Rng::with_seed(seed))));
        assert!(
            outcome.is_ok(),
            "seed {seed} failed: repeat with MODEL_SEEDS={seed}..{}",
            seed + 1
        );
    }
    chosen.is_none()
}
