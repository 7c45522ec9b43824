//! Writes against collections.

use ephemeron::Collection;
use ephemeron::sync::prelude::*;

use crate::{Life, Mortal, heap, model, spawn};

type Slot<'gc> = GcCell<'gc, Option<Gc<'gc, Mortal>>>;

/// Catches: `GcCell::replace` without its barrier.
#[test]
fn a_young_child_of_an_old_object_survives_a_racing_minor_collection() {
    model(|| {
        let (heap, life) = (heap(), Life::default());
        let parent = heap.mutate(|mc| mc.root(mc.alloc(Slot::new(None))));
        heap.collect();
        let (old, child) = (parent.clone(), life.mortal());
        let writer = spawn(move || old.with(|mc, old| old.set(mc, Some(mc.alloc(child)))));
        heap.collect_generation(0);
        writer.join().unwrap();
        heap.collect_generation(0);
        assert_eq!(life.drops(), 0);
    });
}

/// The pointer moves each way, so that once it goes from an unscanned cell to a scanned one.
///
/// Catches: `GcCell::replace` without its barrier.
#[test]
fn a_pointer_that_moves_between_slices_survives() {
    for (from, steps) in [0, 1].into_iter().flat_map(|from| (1..5).map(move |steps| (from, steps)))
    {
        model(move || {
            let (heap, life) = (heap(), Life::default());
            let slots = heap.mutate(|mc| {
                let slots = [(); 2].map(|()| mc.alloc(Slot::new(None)));
                slots[from].set(mc, Some(mc.alloc(life.mortal())));
                mc.root(mc.alloc(slots))
            });
            let moved = slots.clone();
            let mover = spawn(move || {
                moved.with(|mc, slots| slots[1 - from].set(mc, slots[from].take(mc)));
            });
            heap.collect_slice(2, steps);
            heap.collect_slice(2, 1);
            mover.join().unwrap();
            assert_eq!(heap.collect_slice(2, usize::MAX), Collection::Done);
            assert_eq!(life.drops(), 0);
        });
    }
}
