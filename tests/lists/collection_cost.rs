//! What long containers cost the collector, in steps.

use ephemeron::prelude::*;
use ephemeron::{GcMap, GcVec, HeapBuilder, ObservableList, Pacing};

const LEN: usize = 20_000;
/// Far below the length.
const FEW: u64 = 500;

type Number<'gc> = Gc<'gc, usize>;

#[derive(Trace)]
struct Tables<'gc> {
    vec: GcVec<'gc, Number<'gc>>,
    map: GcMap<'gc, usize, Number<'gc>>,
    list: ObservableList<'gc, Number<'gc>>,
    cells: GcVec<'gc, GcCell<'gc, Number<'gc>>>,
    groups: GcMap<'gc, usize, GcVec<'gc, Number<'gc>>>,
    optional: GcRefCell<'gc, Option<GcVec<'gc, Number<'gc>>>>,
    sibling: GcCell<'gc, Number<'gc>>,
}

fn numbers<'gc, C: FromIterator<Number<'gc>>>(mc: &Mutation<'gc>) -> C {
    (0..LEN).map(|n| mc.alloc(n)).collect()
}

fn heap() -> Heap {
    HeapBuilder::new().pacing(Pacing::Manual).build()
}

fn tables(heap: &Heap) -> Root<Tables<'static>> {
    heap.mutate(|mc| {
        mc.root(mc.alloc(Tables {
            vec: numbers(mc),
            map: (0..LEN).map(|n| (n, mc.alloc(n))).collect(),
            list: numbers(mc),
            cells: (0..LEN).map(|n| GcCell::new(mc.alloc(n))).collect(),
            groups:
                (0..200).map(|n| (n, if n == 7 { numbers(mc) } else { GcVec::new() })).collect(),
            optional: Some(numbers(mc)).into(),
            sibling: GcCell::new(mc.alloc(0)),
        }))
    })
}

fn steps<R>(heap: &Heap, work: impl FnOnce() -> R) -> u64 {
    let before = heap.stats().collector_steps;
    work();
    heap.stats().collector_steps - before
}

/// The steps of each slice of a collection, with `between` called before every one.
fn slices(heap: &Heap, generation: usize, budget: usize, mut between: impl FnMut()) -> Vec<u64> {
    let (mut all, mut is_done) = (Vec::new(), false);
    while !is_done {
        assert!(all.len() < 2_000, "the collection never ends");
        between();
        all.push(steps(heap, || {
            is_done = heap.collect_slice(generation, budget) == Collection::Done;
        }));
    }
    all
}

fn grow_old(heap: &Heap) {
    (0..3).for_each(|_| _ = heap.collect());
}

#[test]
fn young_collections_trace_only_what_was_written() {
    type Write = for<'gc> fn(&Mutation<'gc>, &Tables<'gc>, Number<'gc>);
    let writes: [Write; 14] = [
        |mc, it, new| it.vec.push(mc, new),
        |mc, it, new| _ = it.vec.replace(mc, LEN / 2, new),
        |mc, it, new| it.vec.insert(mc, 0, new),
        |mc, it, new| _ = it.vec.splice(mc, 5..50, [new]),
        |mc, it, new| _ = it.map.insert(mc, LEN, new),
        |mc, it, new| _ = (it.map.remove(mc, &3), it.map.insert(mc, 9, new)),
        |mc, it, new| _ = (it.list.push(mc, new), it.list.remove(mc, 0)),
        |mc, it, new| _ = (it.list.insert(mc, 1, new), it.list.move_item(mc, 1, LEN - 1)),
        |mc, it, new| _ = (it.list.replace(mc, 9, new), it.list.swap(mc, 9, LEN - 9)),
        |mc, it, new| _ = (it.list.push(mc, new), it.list.retain(mc, |n| **n != 70)),
        |mc, it, new| it.cells.borrow()[LEN / 3].set(mc, new),
        |mc, it, new| it.groups.get_ref(&7).unwrap().push(mc, new),
        |mc, it, new| it.optional.borrow().as_ref().unwrap().push(mc, new),
        |mc, it, new| it.sibling.set(mc, new),
    ];
    let heap = heap();
    let tables = tables(&heap);
    grow_old(&heap);
    for (nth, write) in writes.into_iter().enumerate() {
        let new = tables.with(|mc, tables| {
            let new = mc.alloc(usize::MAX);
            write(mc, &tables, new);
            mc.weak_root(new)
        });
        for generation in [0, 1, 1] {
            let steps = steps(&heap, || heap.collect_generation(generation));
            assert!(steps < FEW, "write {nth} took {steps} steps in generation {generation}");
        }
        assert!(new.is_alive(), "write {nth}");
    }
}

#[test]
fn a_full_collection_takes_long_containers_in_pieces() {
    let heap = heap();
    let _tables = tables(&heap);
    for _ in 0..3 {
        let slices = slices(&heap, 2, 500, || ());
        let (longest, total) = (slices.iter().max().unwrap(), slices.iter().sum::<u64>());
        assert!(*longest < 2_000 && total < 20 * LEN as u64, "{longest} of {total}");
    }
}

#[test]
fn a_burst_of_writes_is_traced_in_pieces() {
    let heap = heap();
    let tables = tables(&heap);
    grow_old(&heap);
    tables.with(|mc, tables| tables.list.extend(mc, numbers::<Vec<_>>(mc)));
    let trickle = || tables.with(|mc, tables| tables.list.insert(mc, 0, mc.alloc(0)));
    assert!(slices(&heap, 0, 500, trickle).into_iter().all(|steps| steps < 2_000));
}

#[test]
fn a_collection_ends_however_much_is_written_between_its_slices() {
    for written in [1, 300, 2_000] {
        let heap = heap();
        let list = heap.mutate(|mc| mc.root(mc.alloc(numbers::<GcVec<_>>(mc))));
        grow_old(&heap);
        let write = || list.with(|mc, list| (0..written).for_each(|n| list.swap(mc, n, n + 1)));
        assert!(slices(&heap, 2, 50, write).len() < 1_000);
    }
}

#[test]
fn the_rest_of_an_owner_is_not_traced_again_for_every_piece() {
    let heap = heap();
    let _both =
        heap.mutate(|mc| mc.root(mc.alloc((numbers::<Vec<_>>(mc), numbers::<GcVec<_>>(mc)))));
    assert!(steps(&heap, || heap.collect()) < 12 * LEN as u64);
}
