//! Writes that come between the pieces of a marking.

use std::mem::forget;

use ephemeron::sync::prelude::*;
use ephemeron::{HeapBuilder, MAX_GENERATION, Pacing};
use ephemeron_gc::test_hooks::mark_concurrently;

type Link<'gc> = Option<Gc<'gc, u64>>;

/// A heap whose objects, made by `make`, are in the oldest generation.
fn aged<T>(make: impl FnOnce(&Heap) -> T) -> (Heap, T) {
    let builder = HeapBuilder::new().pacing(Pacing::Manual).verify(true);
    let heap = builder.concurrent_marking(true).build_shared();
    let made = make(&heap);
    (0..MAX_GENERATION).for_each(|_| _ = heap.collect());
    (heap, made)
}

#[derive(Trace, Default)]
struct Holder<'gc> {
    outer: GcCell<'gc, GcRefCell<'gc, Link<'gc>>>,
    sibling: GcCell<'gc, Link<'gc>>,
    ballast: Vec<Link<'gc>>,
}

#[test]
fn a_rescan_left_for_a_pause_is_done_though_its_object_was_rescanned_since() {
    for length in [0, 100] {
        let (heap, holder) = aged(|heap| {
            heap.mutate(|mc| {
                mc.root(mc.alloc(Holder { ballast: vec![None; length], ..Holder::default() }))
            })
        });
        let young = holder.with(|mc, holder| {
            let young = mc.alloc(7);
            // Only a pause looks into a cell that a writer holds.
            let held = GcRefCell::new(Some(young));
            forget(held.borrow_mut(mc));
            holder.outer.set(mc, held);
            holder.sibling.set(mc, None);
            // A second block to reset ends the first slice before it rescans anything.
            mc.alloc([0_u64; 8]);
            mc.weak_root(young)
        });

        assert_eq!(heap.collect_slice(1, 1), Collection::InProgress);
        while mark_concurrently(heap.as_ref(), 1000) {}
        assert_eq!(heap.collect_slice(1, usize::MAX), Collection::Done);
        assert!(young.is_alive(), "beside {length} elements");
    }
}

#[test]
fn marking_ends_though_every_scope_writes_to_a_boxed_cell_of_a_long_slice() {
    for length in [2000, 10_000] {
        let (heap, slice) = aged(|heap| {
            heap.mutate(|mc| {
                mc.root(mc.alloc_slice((0..length).map(|_| Box::<GcCell<Link>>::default())))
            })
        });
        let is_finished = (0..500).any(|round| {
            slice.with(|mc, slice| slice[0].set(mc, Some(mc.alloc(round))));
            heap.collect_slice(MAX_GENERATION, 1000) == Collection::Done
        });
        assert!(is_finished, "with {length} elements");
    }
}
