//! When a heap collects by itself, and how much memory that takes.

mod bound;
mod idle;
mod lingering;
mod long_work;
mod pauses;
mod slices;
mod unseen;

use std::time::Duration;

use ephemeron::prelude::*;
use ephemeron::{GcVec, HeapBuilder, Pacing, Rootable};

use crate::support::*;

fn litter(heap: &Heap, scopes: usize) {
    for _ in 0..scopes {
        heap.mutate(|mc| (0..1000_u64).for_each(|number| _ = mc.alloc([number; 7])));
    }
}

#[test]
fn short_lived_garbage_is_collected_young_without_being_asked() {
    let heap = Heap::new();
    litter(&heap, 500);
    let stats = heap.stats();
    assert!(stats.reserved_memory < 2 << 20, "{stats:?}");
    assert!(stats.collections[0] > 10 * stats.collections[2].max(1), "{stats:?}");
}

#[test]
fn a_manual_heap_never_collects_by_itself() {
    let heap = manual();
    litter(&heap, 100);
    assert_eq!((heap.stats().collections, heap.stats().objects), ([0; 3], 100_000));
}

#[test]
fn a_stress_heap_frees_garbage_of_any_age_at_each_scope_exit() {
    let (heap, ledger) = (HeapBuilder::new().pacing(Pacing::Stress).build(), Ledger::default());
    let head = heap.mutate(|mc| mc.root(chain(mc, &ledger, 3)));
    heap.mutate(|mc| _ = chain(mc, &ledger, 3));
    assert_eq!(ledger.live(), 3);
    head.with(|mc, head| head.next.set(mc, None));
    assert_eq!(ledger.live(), 1);
}

#[test]
fn memory_pressure_hastens_collection_and_ends_with_its_owner() {
    let most_alive = |bytes| {
        let (heap, ledger) = (Heap::new(), Ledger::default());
        let alive = (0..200).map(|_| {
            heap.mutate(|mc| _ = mc.alloc((ledger.token(), mc.add_memory_pressure(bytes))));
            ledger.live()
        });
        let most = alive.max().unwrap();
        heap.collect();
        assert_eq!(heap.stats().total_memory, 0);
        most
    };
    assert!(most_alive(0) > 20);
    assert!(most_alive(1 << 20) <= 2);
}

#[test]
fn memory_goes_back_after_a_peak_without_being_asked() {
    let heap = Heap::new();
    drop(heap.mutate(|mc| mc.root(mc.alloc_slice((0..100_000).map(|n| mc.alloc([n; 14]))))));
    assert!(heap.stats().reserved_memory > 6 << 20);
    let has_shrunk = (0..2000).any(|_| {
        litter(&heap, 20);
        heap.stats().reserved_memory < 3 << 20
    });
    assert!(has_shrunk, "{:?}", heap.stats());
}

type Slots<'gc> = [GcCell<'gc, AnyGc<'gc>>];

/// Keeps `count` objects alive and replaces random ones, `batch` in a scope, eight times over.
#[track_caller]
fn assert_bounded(
    count: usize,
    batch: usize,
    make: impl for<'gc> Fn(&Mutation<'gc>) -> AnyGc<'gc>,
) {
    let (heap, mut random) = (Heap::new(), fastrand::Rng::with_seed(7));
    let slots: Root<Slots<'static>> =
        heap.mutate(|mc| mc.root(mc.alloc_slice((0..count).map(|_| GcCell::new(make(mc))))));
    heap.collect();
    let (live, mut peak) = (heap.stats().total_memory, 0);
    for _ in 0..8 * count / batch {
        slots.with(|mc, slots| {
            (0..batch).for_each(|_| slots[random.usize(..count)].set(mc, make(mc)));
            peak = peak.max(heap.stats().total_memory);
        });
    }
    assert!(live > 4 << 20, "the nursery would dwarf {live} bytes");
    assert!(2 * peak <= 5 * live, "{peak} bytes for {live} live");
}

fn erased<'gc, T>(mc: &Mutation<'gc>, value: T) -> AnyGc<'gc>
where
    T: Trace<'gc> + Rootable<'gc>,
{
    Gc::erase(mc.alloc(value))
}

#[test]
fn churning_the_smallest_objects_stays_within_two_and_a_half_times_live() {
    assert_bounded(960_000 / size_of::<usize>(), 1000, |mc| erased(mc, 0_u64));
}

#[test]
fn churning_linked_lists_stays_within_two_and_a_half_times_live() {
    #[derive(Trace)]
    struct Cons<'gc>(Option<Gc<'gc, Cons<'gc>>>);
    assert_bounded(24_000 / size_of::<usize>(), 10, |mc| {
        erased(mc, (0..100).fold(None, |next, _| Some(mc.alloc(Cons(next)))))
    });
}

#[test]
fn churning_objects_with_destructors_stays_within_two_and_a_half_times_live() {
    assert_bounded(16_000 / size_of::<usize>(), 10, |mc| {
        Gc::erase(mc.alloc_slice((0..60).map(|_| mc.alloc(String::new()))))
    });
}

#[test]
fn churning_large_objects_stays_within_two_and_a_half_times_live() {
    assert_bounded(300, 2, |mc| erased(mc, [0_u8; 20_000]));
}

#[test]
fn churning_memory_pressure_stays_within_two_and_a_half_times_live() {
    assert_bounded(300, 2, |mc| erased(mc, mc.add_memory_pressure(100_000)));
}

#[test]
fn churning_table_keys_stays_within_two_and_a_half_times_live() {
    assert_bounded(400_000 / size_of::<usize>(), 500, |mc| {
        let key = mc.alloc(0_u64);
        let table = mc.singleton::<ConditionalWeakTable<u64, Gc<u64>>>();
        table.add(mc, key, mc.alloc(1)).unwrap();
        Gc::erase(key)
    });
}

#[test]
fn churning_listeners_stays_within_two_and_a_half_times_live() {
    assert_bounded(400_000 / size_of::<usize>(), 500, |mc| {
        let listener = mc.alloc(0_u64);
        mc.singleton::<Event<()>>().listen(mc, listener, |_, _, _| {});
        Gc::erase(listener)
    });
}

/// The most steps that one of `count` frames takes.
fn worst_frame(heap: &Heap, count: usize, mut frame: impl FnMut(usize)) -> u64 {
    (0..count).map(|number| steps(heap, || frame(number))).max().unwrap()
}

#[test]
fn rebuilding_a_large_table_is_not_paid_for_in_one_pause() {
    const KEYS: usize = 200_000;
    let heap = Heap::new();
    let (table, keys) = crate::ephemerons::filled(&heap, KEYS as u64);
    age(&heap);
    let before = heap.stats().collections[2];
    let worst = worst_frame(&heap, 2000, |frame| {
        table.with(|mc, table| {
            for &key in &keys.get(mc)[frame * 200 % KEYS..][..200] {
                table.add_or_update(mc, key, mc.alloc(0));
            }
        });
    });
    assert!(heap.stats().collections[2] > before);
    assert!(worst < KEYS as u64, "{worst} steps");
}

#[test]
fn timed_calls_with_no_time_do_not_keep_marking_from_ending() {
    let (heap, mut rows) = (Heap::new(), Vec::new());
    let _model = heap.mutate(|mc| mc.root(mc.alloc_slice((0..100_000).map(|n| mc.alloc(n)))));
    age(&heap);
    let has_ended = (0..400).any(|_| {
        // Less than a slice is due for, and more than the timed call marks.
        heap.mutate(|mc| rows.extend((0..1500_u64).map(|n| mc.root(mc.alloc(n)))));
        heap.collect_for(Duration::ZERO) == Collection::Done
    });
    assert!(has_ended);
}

#[test]
fn many_writes_to_boxed_cells_cost_a_collection_one_pass_over_their_list() {
    type Rows<'gc> = GcVec<'gc, Box<GcCell<'gc, Option<Gc<'gc, Token>>>>>;
    const ROWS: usize = 10_000;
    let (heap, ledger) = (verified(), Ledger::default());
    let rows: Root<Rows<'static>> = heap.mutate(|mc| {
        mc.root(mc.alloc(Rows::from_iter((0..ROWS).map(|_| Box::new(GcCell::new(None))))))
    });
    age(&heap);
    let write = |row: usize| {
        rows.with(|mc, rows| rows.borrow()[row].set(mc, Some(mc.alloc(ledger.token()))));
    };
    (0..500).for_each(write);
    let young = steps(&heap, || _ = heap.collect_generation(0));

    // The same writes are replayed for generation 1, while others come in.
    let other: Root<GcCell<Gc<u64>>> =
        heap.mutate(|mc| mc.root(mc.alloc(GcCell::new(mc.alloc(0)))));
    let middle = steps(&heap, || {
        while heap.collect_slice(1, 100) != Collection::Done {
            other.with(|mc, other| other.set(mc, other.get()));
        }
    });
    assert!(young.max(middle) < 5 * ROWS as u64, "{young} and {middle} steps");

    // A write behind the pass needs another.
    let mut written = 500;
    write(written);
    while heap.collect_slice(0, 1000) != Collection::Done {
        written += 1;
        write(written);
    }
    heap.collect_generation(1);
    assert_eq!(ledger.live(), written + 1);
}

#[test]
fn destructors_that_allocate_do_not_make_each_slice_longer_than_the_last() {
    let heap = Heap::new();
    let _model = heap.mutate(|mc| mc.root(mc.alloc_slice((0..400_000).map(|n| mc.alloc(n)))));
    let doomed = heap.mutate(|mc| {
        let noisy = |_| {
            let heap = mc.heap();
            mc.alloc(on_drop(move || _ = heap.try_mutate(|mc| _ = mc.alloc([0_u8; 40]))))
        };
        mc.root(mc.alloc_slice((0..50_000).map(noisy)))
    });
    age(&heap);
    drop(doomed);
    heap.collect_slice(2, 1);
    let before = heap.stats().collections[2];
    let worst = worst_frame(&heap, 300, |_| heap.mutate(|mc| _ = mc.alloc([0_u8; 33_000])));
    assert!(heap.stats().collections[2] > before);
    assert!(worst < 60_000, "{worst} steps");
}
