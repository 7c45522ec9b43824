//! Shared heaps, the background collector, asynchronous calls and the dispatcher.

#![cfg(not(loom))]

mod background;
mod calls;
mod cells;
mod concurrent;
mod containers;
mod dispatcher;
mod epochs;
mod joinable;
mod memory;
mod races;
mod scopes;
mod shared_dispatcher;
mod stress;

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::{Duration, Instant};

use ephemeron::{Collection, Trace};

/// Turns a hang into a failure. No passing test waits this long.
const FOREVER: Duration = Duration::from_secs(60);

#[derive(Clone, Default, Trace)]
struct Count(Arc<AtomicUsize>);

impl Count {
    fn bump(&self) {
        self.0.fetch_add(1, SeqCst);
    }

    fn get(&self) -> usize {
        self.0.load(SeqCst)
    }

    /// A value that bumps the count when it is dropped.
    fn mortal(&self) -> Mortal {
        Mortal(self.clone())
    }
}

#[derive(Trace)]
struct Mortal(Count);

impl Drop for Mortal {
    fn drop(&mut self) {
        self.0.bump();
    }
}

#[track_caller]
fn until(mut is_done: impl FnMut() -> bool) {
    let started = Instant::now();
    while !is_done() {
        assert!(started.elapsed() < FOREVER, "it never happened");
        std::thread::yield_now();
    }
}

#[track_caller]
fn collect(heap: &ephemeron::sync::Heap) {
    until(|| heap.collect() == Collection::Done);
}

/// Allocates about 64 KiB of garbage.
fn litter(mc: &ephemeron::sync::Mutation<'_>) {
    (0..256).for_each(|_| _ = mc.alloc([0_u64; 31]));
}
