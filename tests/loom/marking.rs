//! Writes against collections.

use ephemeron::Collection;
use ephemeron::sync::prelude::*;

use crate::tripwire::{Tripwire, mark_up_to};
use crate::{BOTH, Count, Life, Mortal, outcomes, outcomes_over, spawn};

type Slot<'gc> = GcCell<'gc, Option<Gc<'gc, Mortal>>>;

/// Catches: `GcCell::replace` without its barrier.
#[test]
fn a_young_child_of_an_old_object_survives_a_racing_minor_collection() {
    let seen = outcomes(|heap| {
        let life = Life::default();
        let parent = heap.mutate(|mc| mc.root(mc.alloc(Slot::new(None))));
        heap.collect();
        let (old, child) = (parent.clone(), life.mortal());
        let writer = spawn(move || old.with(|mc, old| old.set(mc, Some(mc.alloc(child)))));
        heap.collect_generation(0);
        writer.join().unwrap();
        let was_traced = parent.with(|mc, old| mc.generation_of(old.get().unwrap())) > 0;
        heap.collect_generation(0);
        assert_eq!(life.drops(), 0);
        was_traced
    });
    assert_eq!(seen, BOTH);
}

/// The pointer moves each way, so that once it goes from an unscanned cell to a scanned one.
///
/// Catches: `GcCell::replace` without its barrier.
#[test]
fn a_pointer_that_moves_between_slices_survives() {
    let cases = [0, 1].into_iter().flat_map(|from| (1..5).map(move |steps| (from, steps)));
    let seen = outcomes_over(cases, |heap, (from, steps): (usize, usize)| {
        let (life, trips) = (Life::default(), Count::default());
        let slots = heap.mutate(|mc| {
            let slots = [(); 2].map(|()| mc.alloc(Slot::new(None)));
            slots[from].set(mc, Some(mc.alloc(life.mortal())));
            mc.root(mc.alloc(Tripwire::new(mc, &trips, mc.alloc(slots))))
        });
        mark_up_to(heap, &trips);
        let (moved, before) = (slots.clone(), heap.stats().collector_steps);
        let mover = spawn(move || {
            moved.with(|mc, slots| {
                slots.1[1 - from].set(mc, slots.1[from].take(mc));
                mc.heap().stats().collector_steps > before
            })
        });
        heap.collect_slice(2, steps);
        heap.collect_slice(2, 1);
        let moved_after_a_slice = mover.join().unwrap();
        assert_eq!(heap.collect_slice(2, usize::MAX), Collection::Done);
        assert_eq!(life.drops(), 0);
        moved_after_a_slice
    });
    assert_eq!(seen, BOTH);
}
