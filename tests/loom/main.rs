//! Models of the shipped code under loom. `.ci/loom` runs them.
//!
//! Each model's comment names a fault that was planted in the library and made it fail. A model
//! never reads an object that may have been freed: it asks the object's [`Life`] first.

#![cfg(loom)]

mod calls;
mod events;
mod handles;
mod marking;
mod scopes;
mod tables;

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use ephemeron::sync::prelude::*;
use ephemeron::{HeapBuilder, Pacing};
use loom::thread::{self, JoinHandle};

/// Explores `body` up to two preemptions, or as many as `LOOM_MAX_PREEMPTIONS` says.
fn model(body: impl Fn() + Send + Sync + 'static) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound.get_or_insert(2);
    builder.max_branches = 20_000;
    let body = Arc::new(body);
    builder.check(move || {
        let body = body.clone();
        spawn(move || body()).join().unwrap();
    });
}

/// Starts a thread with more stack than loom's default.
fn spawn<R: Send + 'static>(body: impl FnOnce() -> R + Send + 'static) -> JoinHandle<R> {
    thread::Builder::new().stack_size(1 << 15).spawn(body).unwrap()
}

fn heap() -> Heap {
    HeapBuilder::new().pacing(Pacing::Manual).build_shared()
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
