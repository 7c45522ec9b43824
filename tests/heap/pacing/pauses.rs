//! No step of a collection grows with the heap, and memory goes back.

use std::cell::Cell;
use std::rc::Rc;
use std::time::Duration;

use ephemeron::prelude::*;
use ephemeron::{Collection, Finalize, HeapBuilder};

use crate::support::*;

const COUNT: usize = 60_000;

type Slot<'gc> = GcCell<'gc, Option<Gc<'gc, usize>>>;

/// Collects `generation` in slices of 500 steps. None may run far over, and together they count
/// at least `least`.
#[track_caller]
fn assert_sliced(heap: &Heap, generation: usize, least: usize) {
    let (mut longest, mut total, mut is_done) = (0, 0, false);
    while !is_done {
        let slice = || is_done = heap.collect_slice(generation, 500) == Collection::Done;
        let steps = steps(heap, slice);
        (longest, total) = (longest.max(steps), total + steps);
    }
    assert!(longest < 12_000 && total >= least as u64, "{longest} steps at once, of {total}");
}

#[test]
fn roots_and_weak_handles_are_visited_in_slices() {
    let heap = manual();
    let mut roots = heap.mutate(|mc| Vec::from_iter((0..COUNT).map(|n| mc.root(mc.alloc(n)))));
    let weak = Vec::from_iter(roots.iter().map(Root::downgrade));
    assert_sliced(&heap, 0, 3 * COUNT);
    roots.truncate(1);
    assert_sliced(&heap, 2, COUNT);
    assert_eq!(weak.iter().filter(|handle| handle.is_alive()).count(), 1);
}

#[test]
fn finalizable_objects_are_revived_queued_and_finalized_in_slices() {
    #[derive(Trace)]
    struct Resource(Rc<Cell<usize>>);
    impl<'gc> Finalize<'gc> for Resource {
        fn finalize(this: Gc<'gc, Self>, _: &Mutation<'gc>) {
            this.0.update(|count| count + 1);
        }
    }
    let (heap, finalized) = (manual(), Rc::new(Cell::new(0)));
    heap.mutate(|mc| (0..COUNT).for_each(|_| _ = mc.alloc_finalized(Resource(finalized.clone()))));
    assert_sliced(&heap, 2, 2 * COUNT);
    assert_eq!(finalized.get(), COUNT);
}

#[test]
fn a_budget_is_overrun_by_one_destructor_or_finalizer_at_most() {
    const COST: Duration = Duration::from_micros(300);
    const BUDGET: Duration = Duration::from_millis(1);
    #[derive(Trace)]
    struct Slow(OnDrop);
    impl<'gc> Finalize<'gc> for Slow {
        fn finalize(_: Gc<'gc, Self>, _: &Mutation<'gc>) {
            clock::wait(COST);
        }
    }
    let (heap, started) = (clock::builder().build(), clock::now());
    let slow = || Slow(on_drop(|| clock::wait(COST)));
    heap.mutate(|mc| (0..500).for_each(|_| _ = mc.alloc_finalized(slow())));
    for _ in 0..2 {
        let mut is_done = false;
        while !is_done {
            let before = clock::now();
            is_done = heap.collect_for(BUDGET) == Collection::Done;
            assert!(clock::now() - before < BUDGET + COST + 10 * clock::TICK);
        }
    }
    assert!(clock::now() - started > 1000 * COST);
}

#[test]
fn remembered_writes_are_rescanned_in_slices_in_each_generation() {
    let heap = verified();
    let widgets: Root<[Gc<Slot>]> =
        heap.mutate(|mc| mc.root(mc.alloc_slice((0..COUNT).map(|_| mc.alloc(Slot::new(None))))));
    age(&heap);
    widgets.with(|mc, all| all.iter().for_each(|widget| widget.set(mc, Some(mc.alloc(7)))));
    assert_sliced(&heap, 0, COUNT);
    assert_sliced(&heap, 1, COUNT);
    assert_eq!(heap.stats().objects, 2 * COUNT + 1);
}

#[test]
fn scattered_writes_never_build_up_to_a_long_pause() {
    let (heap, mut random) = (Heap::new(), fastrand::Rng::with_seed(1));
    let widgets: Root<[Gc<Slot>]> =
        heap.mutate(|mc| mc.root(mc.alloc_slice((0..COUNT).map(|_| mc.alloc(Slot::new(None))))));
    age(&heap);
    for frame in 0..2000 {
        let steps = steps(&heap, || {
            widgets.with(|mc, all| {
                (0..200).for_each(|_| all[random.usize(..COUNT)].set(mc, Some(mc.alloc(frame))));
            });
        });
        // What a full nursery pays for. Generation 1 has five times that to rescan.
        assert!(steps < 90_000, "{steps} steps in frame {frame}");
    }
    assert!(heap.stats().collections[2] > 3, "the long work was only put off");
}

#[derive(Trace)]
struct Document<'gc> {
    rows: GcRefCell<'gc, Vec<Gc<'gc, usize>>>,
    nested: GcRefCell<'gc, Vec<Slot<'gc>>>,
    selected: Slot<'gc>,
}

fn old_document(heap: &Heap) -> Root<Document<'static>> {
    let document = heap.mutate(|mc| {
        let rows = GcRefCell::new(Vec::from_iter((0..COUNT).map(|n| mc.alloc(n))));
        let nested = GcRefCell::new(vec![Slot::new(None)]);
        mc.root(mc.alloc(Document { rows, nested, selected: Slot::new(None) }))
    });
    (0..2).for_each(|_| age(heap));
    document
}

#[test]
fn a_write_does_not_rescan_an_unwritten_sibling_even_from_inside_a_clean_cell() {
    let heap = verified();
    let document = old_document(&heap);
    document.with(|mc, document| {
        document.selected.set(mc, Some(mc.alloc(1)));
        document.nested.borrow()[0].set(mc, Some(mc.alloc(2)));
    });
    for generation in [0, 1, 1] {
        assert!(steps(&heap, || _ = heap.collect_generation(generation)) < 500);
    }
    assert_eq!(heap.stats().objects, COUNT + 3);
}

#[test]
fn the_elements_of_a_written_vec_are_counted_and_their_share_of_the_work_is_bounded() {
    let heap = HeapBuilder::new().build();
    let document = old_document(&heap);
    let frame = |n| {
        document.with(|mc, document| {
            document.rows.borrow_mut(mc)[n] = mc.alloc(n);
            (0..100).for_each(|_| _ = mc.alloc([0_u8; 1000]));
        });
    };
    frame(0);
    assert!(steps(&heap, || _ = heap.collect_generation(0)) >= COUNT as u64);
    // A nursery of the usual size would be full after four frames.
    assert!(steps(&heap, || (0..200).for_each(frame)) < 25 * COUNT as u64);
}

#[test]
fn large_objects_and_the_blocks_between_scattered_survivors_go_back() {
    let heap = manual();
    let mut large = Vec::from_iter(
        (0..400)
            .map(|_| heap.mutate(|mc| mc.root(mc.alloc_slice(std::iter::repeat_n(1_u64, 2000))))),
    );
    let mut small =
        heap.mutate(|mc| Vec::from_iter((0..COUNT).map(|_| mc.root(mc.alloc([0_u64; 31])))));
    let peak = heap.stats().reserved_memory;
    large.truncate(1);
    small = small.into_iter().step_by(1000).collect();
    heap.collect();
    assert_eq!(heap.stats().objects, large.len() + small.len());
    if cfg!(target_os = "linux") {
        assert!(heap.stats().reserved_memory < peak / 10, "{:?} after {peak}", heap.stats());
    }
    assert!(heap.stats().reserved_memory < peak - (5 << 20));
}

/// Views that each hold the guard of a subscription to `event`, whose owner is `owner` or the view.
fn guarded_views<'gc>(
    mc: &Mutation<'gc>,
    event: &Event<'gc, ()>,
    owner: Option<Gc<'gc, Option<Subscription>>>,
) -> Gc<'gc, [Gc<'gc, GcRefCell<'gc, Option<Subscription>>>]> {
    mc.alloc_slice((0..COUNT).map(|_| {
        let view = mc.alloc(GcRefCell::new(None));
        let id = match owner {
            Some(owner) => event.listen(mc, owner, |_, _, ()| {}),
            None => event.listen(mc, view, |_, _, ()| {}),
        };
        view.replace(mc, Some(event.guard(mc, id)));
        view
    }))
}

#[test]
fn guards_that_are_dropped_by_destructors_start_no_long_work() {
    for has_other_owner in [false, true] {
        let heap = Heap::new();
        let (event, views) = heap.mutate(|mc| {
            let (event, owner) = (mc.alloc(Event::new()), mc.singleton::<Option<Subscription>>());
            let views = guarded_views(mc, &event, has_other_owner.then_some(owner));
            (mc.root(event), mc.root(views))
        });
        age(&heap);
        drop(views);
        let (work, mut is_done) =
            (|| heap.stats().collector_steps + heap.stats().entry_steps, false);
        while !is_done {
            let before = work();
            heap.mutate(|_| {});
            is_done = heap.collect_for(Duration::ZERO) == Collection::Done;
            assert!(work() - before < 15_000, "{} steps", work() - before);
        }
        assert!(event.with(|mc, event| event.is_empty(mc)));
    }
}

#[test]
fn the_storage_of_a_dead_listener_list_goes_back_in_pieces() {
    let heap = manual();
    let event: Root<Event<()>> = heap.mutate(|mc| {
        let (event, owner) = (mc.alloc(Event::new()), mc.singleton::<u8>());
        (0..4 * COUNT).for_each(|_| _ = event.listen(mc, owner, |_, _, ()| {}));
        mc.root(event)
    });
    age(&heap);
    drop(event);
    let (mut reserved, mut is_done) = (heap.stats().reserved_memory, false);
    assert!(reserved > 4 << 20);
    while !is_done {
        is_done = heap.collect_for(Duration::ZERO) == Collection::Done;
        let before = std::mem::replace(&mut reserved, heap.stats().reserved_memory);
        assert!(before.saturating_sub(reserved) <= 1 << 20, "from {before} to {reserved} bytes");
    }
    assert!(reserved < 2 << 20, "{reserved} bytes");
}
