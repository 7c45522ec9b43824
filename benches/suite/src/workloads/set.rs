//! A lock-free ordered set, whose nodes the subject has to reclaim.

use std::thread;

use super::Scale;
use crate::measure::{Random, median, nanos};

/// The operations in one scope, or under one pin of the epoch.
const BATCH: usize = 256;
const KEYS: usize = 64;

#[derive(Clone, Copy)]
pub enum Call {
    Insert(u64),
    Remove(u64),
    Contains(u64),
}

/// Harris's set: a sorted linked list, in which a tag on a node's link marks the node as removed.
pub trait Set: Default + Sync {
    /// Makes each call in turn, and passes `sink` the call and whether it succeeded.
    fn apply(&self, calls: &[Call], sink: impl FnMut(Call, bool));
}

/// `set`: two new threads each make 500k† calls, 256 to a scope. Insertions, removals and lookups are
/// equally likely, on 64 keys of which about half are present. Wall time per call.
pub fn run<S: Set>(workload: &str, scale: Scale) -> Option<f64> {
    (workload == "set").then(|| {
        let (set, mut random) = (&S::default(), Random::new());
        let mut call = |_| {
            [Call::Insert, Call::Remove, Call::Contains][random.below(3)](random.below(KEYS) as u64)
        };
        let calls = Vec::from_iter((0..2 * (500_000 * scale)).map(&mut call));
        let mut held = [0; KEYS];
        let time = median(|| {
            nanos(|| {
                thread::scope(|scope| {
                    let halves = calls.chunks(calls.len() / 2);
                    for thread in Vec::from_iter(halves.map(|it| scope.spawn(|| gains(set, it)))) {
                        held.iter_mut().zip(thread.join().unwrap()).for_each(|(it, n)| *it += n);
                    }
                });
            })
        });
        for (key, held) in (0..).zip(held) {
            set.apply(&[Call::Contains(key)], |_, is_there| assert_eq!(i64::from(is_there), held));
        }
        time / calls.len() as f64
    })
}

/// For each key, how many more of its insertions succeeded than of its removals.
fn gains(set: &impl Set, calls: &[Call]) -> [i64; KEYS] {
    let (mut gains, mut hits) = ([0; KEYS], 0);
    for batch in calls.chunks(BATCH) {
        set.apply(batch, |call, has_succeeded| match call {
            Call::Insert(key) => gains[key as usize] += i64::from(has_succeeded),
            Call::Remove(key) => gains[key as usize] -= i64::from(has_succeeded),
            Call::Contains(_) => hits += u64::from(has_succeeded),
        });
    }
    std::hint::black_box(hits);
    gains
}
