//! Updates of a graph of computed values and effects.

use super::Scale;
use crate::measure::{median, nanos, sum_below};

/// The nodes updated in one sample.
const UPDATES: usize = 1_000_000;

/// A graph on one source, which starts at 0. Each effect adds the value that it reads to a total.
pub trait Signals {
    /// A chain of computed values, each one more than the last, with an effect at its end.
    fn deep(length: usize) -> Self;
    /// For each `i` below `pairs`, the computed value `source + i` and an effect that reads it.
    fn broad(pairs: usize) -> Self;
    /// Sets the source, in a scope of its own if there are scopes, and lets the effects run.
    fn set(&self, value: u64);
    /// Returns the total, and resets it.
    fn take_total(&self) -> u64;
}

/// `signal_deep`: a chain of 100† computed values and an effect. `signal_broad`: 1,000† pairs of a
/// computed value and an effect. Every write changes every node. Per node updated.
pub fn run<S: Signals>(workload: &str, scale: Scale) -> Option<f64> {
    let (length, pairs) = (100 * scale, 1_000 * scale);
    Some(match workload {
        "signal_deep" => update(S::deep(length), length + 1, |value| value + length as u64),
        "signal_broad" => {
            update(S::broad(pairs), 2 * pairs, |value| value * pairs as u64 + sum_below(pairs))
        }
        _ => return None,
    })
}

/// `heard` is what the effects add up to for a value of the source.
fn update(graph: impl Signals, nodes: usize, heard: impl Fn(u64) -> u64) -> f64 {
    assert_eq!(graph.take_total(), heard(0));
    let writes = (UPDATES / nodes).max(2) as u64;
    let expected: u64 = (1..=writes).map(heard).sum();
    median(|| {
        let time = nanos(|| (1..=writes).for_each(|value| graph.set(value)));
        assert_eq!(graph.take_total(), expected);
        time / writes as f64 / nodes as f64
    })
}
