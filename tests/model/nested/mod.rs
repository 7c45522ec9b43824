//! Random edits and moves of cells and containers that lie inside one another, between short slices.
//!
//! Each value in the heap has a plain *shadow*. The heap must always equal the shadows, nothing that
//! they reach may be dropped or finalized, and in the end all else must have been dropped once.
//!
//! The module that includes this one supplies `api`, as for the programs that the fuzzer runs.

mod edit;
mod make;
mod value;
mod world;

use std::sync::Arc;
use std::time::Duration;

use ephemeron::{HeapBuilder, Pacing};
use fastrand::Rng;

use super::api::{self, *};
use world::{Top, World};

/// A heap and its shadow.
pub struct Run {
    pub heap: Heap,
    world: Arc<World>,
}

/// Young collections are the likeliest to miss a write.
pub fn generation(random: &mut Rng) -> usize {
    [0, 0, 0, 1, 1, 2][random.usize(..6)]
}

impl Run {
    pub fn new(pacing: Pacing, scopes: usize, random: &mut Rng) -> Self {
        let builder = HeapBuilder::new().pacing(pacing).verify(random.u8(..3) > 0);
        let builder = builder.concurrent_marking(CAN_MARK_CONCURRENTLY);
        let heap = ephemeron_gc::test_hooks::with_sliced_finalizing(builder).build_in();
        Self { heap, world: World::new(600 * scopes, random.bool()) }
    }

    /// Runs one scope of a few edits.
    pub fn edit(&self, random: &mut Rng) {
        self.heap.mutate(|mc| {
            let top = mc.singleton::<Top>();
            top.push_or_pop(mc, random);
            let most = [2, 4, 12][random.usize(..3)];
            let edits = random.usize(1..=most);
            let mut editor = make::Editor::new(mc, &self.world, random);
            (0..edits).for_each(|_| editor.step(&top));
        });
    }

    /// Checks that the heap equals the shadows.
    pub fn audit(&self) {
        self.heap.mutate(|mc| self.world.audit(mc));
    }

    /// Checks the fate of every node, and returns how many collections had finished before that.
    pub fn finish(self) -> u64 {
        let collections = self.heap.stats().collections[0];
        // Finalizers can resurrect, so collect until none runs.
        let mut finalized = None;
        while finalized.replace(self.world.finalizer_runs()) != Some(self.world.finalizer_runs()) {
            while self.heap.collect() != Collection::Done {}
        }
        while self.heap.collect() != Collection::Done {}
        self.audit();
        self.world.check_fates();
        collections
    }
}

/// Runs on one thread, so that a seed repeats. Returns the collections that finished meanwhile.
pub fn run_between_slices(scopes: usize, random: &mut Rng) -> u64 {
    let run = Run::new(Pacing::Manual, scopes, random);
    let (most, marks_beside) = ([60, 400, 3000][random.usize(..3)], random.bool());
    for scope in 0..scopes {
        run.edit(random);
        let (generation, steps) = (generation(random), random.usize(1..=most));
        match random.usize(..400) {
            0 => _ = run.heap.collect_generation(generation),
            1..10 => _ = run.heap.collect_for(Duration::ZERO),
            10..200 if CAN_MARK_CONCURRENTLY && marks_beside => {
                mark_concurrently(run.heap.as_ref(), steps);
            }
            _ => _ = run.heap.collect_slice(generation, steps),
        }
        if scope % 100 == 0 {
            run.audit();
        }
    }
    run.finish()
}
