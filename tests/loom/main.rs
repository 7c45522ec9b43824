//! Models of the shipped code under loom. `.ci/loom` runs them.
//!
//! Each model's comment names a fault that was planted in the library and made it fail. Each returns
//! who won its race, and the test asserts that every side does in some run.

#![cfg(loom)]

mod calls;
mod cells;
mod closing;
mod concurrent;
mod coverage;
mod events;
mod failures;
mod handles;
mod kit;
mod linearizable;
mod lock_free;
mod marking;
mod scopes;
mod tables;
mod tasks;
mod tripwire;
mod waiting;

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use ephemeron::model::Checker;
use ephemeron::model::thread::{self, spawn};
use ephemeron::sync::prelude::*;

const BOTH: [bool; 2] = [false, true];

/// Whether this is the deeper search of `.ci/full`, which also has time for more cases.
fn is_thorough() -> bool {
    std::env::var("LOOM_MAX_PREEMPTIONS")
        .is_ok_and(|bound| bound.parse().is_ok_and(|it: u8| it > 2))
}

/// The outcomes of a model that does its own collecting.
fn outcomes<T: Clone + Ord + Send + 'static>(
    model: impl Fn(&Heap) -> T + Send + Sync + 'static,
) -> Vec<T> {
    Checker::new().without_collector().check(model).outcomes().to_vec()
}

/// The outcomes of a model over all of `cases`.
fn outcomes_over<C: Copy + Send + Sync + 'static, T: Clone + Ord + Send + 'static>(
    cases: impl IntoIterator<Item = C>,
    model: fn(&Heap, C) -> T,
) -> Vec<T> {
    let all = cases.into_iter().flat_map(|case| outcomes(move |heap| model(heap, case)));
    Vec::from_iter(std::collections::BTreeSet::from_iter(all))
}

/// A tally that loom does not see, so that observing adds no ordering and no interleavings.
#[derive(Clone, Default, Trace)]
struct Count(Arc<AtomicU32>);

impl Count {
    fn bump(&self) {
        self.0.fetch_add(1, Relaxed);
    }

    fn get(&self) -> u32 {
        self.0.load(Relaxed)
    }
}

/// Watches for the drop of a [`Mortal`].
#[derive(Clone, Default)]
struct Life(Count);

impl Life {
    fn mortal(&self) -> Mortal {
        Mortal(self.0.clone())
    }

    fn drops(&self) -> u32 {
        self.0.get()
    }

    /// Lets the other threads run first.
    #[track_caller]
    fn assert_goes_on(&self) {
        thread::yield_now();
        assert_eq!(self.drops(), 0, "a reachable object was freed");
    }
}

#[derive(Trace)]
struct Mortal(Count);

impl Drop for Mortal {
    fn drop(&mut self) {
        self.0.bump();
    }
}
