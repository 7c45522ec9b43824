//! What updates allocate, and how their work grows.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use ephemeron::prelude::*;
use ephemeron::reactive::flush;
use ephemeron::reactive::prelude::*;

thread_local! {
    static ALLOCATIONS: Cell<u64> = const { Cell::new(0) };
}

struct Counting;

// SAFETY: It passes every call on to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: Passed on from the caller.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: Passed on from the caller.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

#[test]
fn an_update_with_unchanged_dependencies_allocates_nothing() {
    let heap = Heap::new();
    let root = heap.mutate(|mc| {
        let (a, view) = (Property::new(mc, 0_u64), Property::new(mc, 0));
        let root = mc.alloc((a, Cell::new(0)));
        let mut last = *a;
        for _ in 0..20 {
            let (before, side) = (last, a.map(mc, |a| a + 1));
            last = computed!(
                mc,
                [a, side, before],
                a.get(mc) + side.get(mc) + a.get(mc) + before.get(mc)
            );
            effect!(mc, root, [last], last.get(mc));
        }
        bind_two_way(mc, root, a, view);
        last.changed().listen(mc, root, |root, _, change| root.1.set(change.new));
        deferred_effect(mc, root, |root, mc| _ = root.0.get(mc));
        flush(mc);
        mc.root(root)
    });
    let allocated = heap.stats().allocated_objects;
    root.with(|mc, root| {
        let update = |value: u64| {
            root.0.set(mc, 2 * value);
            batch(mc, || root.0.set(mc, 2 * value + 1));
            flush(mc);
        };
        (1..3).for_each(update);
        let before = ALLOCATIONS.get();
        (3..50).for_each(update);
        assert_eq!(ALLOCATIONS.get() - before, 0);
        assert_eq!(root.1.get(), 61 * 99 + 20);
    });
    assert_eq!(heap.stats().allocated_objects, allocated);
}

#[test]
fn readers_of_one_source_come_and_go_in_constant_time() {
    let steps = |readers: u64| {
        let heap = Heap::new();
        heap.mutate(|mc| {
            let (a, is_on) = (Property::new(mc, 0), Property::new(mc, true));
            let make = |_| effect!(mc, mc.alloc(()), [a, is_on], is_on.get(mc).then(|| a.get(mc)));
            let effects: Vec<_> = (0..readers).map(make).collect();
            is_on.set(mc, false);
            is_on.set(mc, true);
            effects.into_iter().for_each(|effect| effect.stop(mc));
            assert_eq!(a.reader_count(mc), 0);
        });
        heap.collect();
        heap.stats().entry_steps / readers
    };
    let (few, many) = (steps(200), steps(5_000));
    assert!(few > 0 && many <= 2 * few, "{few} steps each, then {many}");
}
