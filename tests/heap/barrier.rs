//! Writes that the collector must not miss.

use std::mem::forget;

use ephemeron::prelude::*;

use crate::support::*;

type Slot<'gc> = GcCell<'gc, Link<'gc>>;

#[derive(Trace, Default)]
struct Holder<'gc> {
    cell: Slot<'gc>,
    list: GcRefCell<'gc, Vec<Gc<'gc, Node<'gc>>>>,
    boxed: Box<Slot<'gc>>,
    nested: GcRefCell<'gc, Vec<Slot<'gc>>>,
    slice: GcCell<'gc, Option<Gc<'gc, [Slot<'gc>]>>>,
    table: ConditionalWeakTable<'gc, Holder<'gc>, Gc<'gc, Node<'gc>>>,
    event: Event<'gc, ()>,
}

type Write = for<'gc> fn(&Mutation<'gc>, Gc<'gc, Holder<'gc>>, Gc<'gc, Node<'gc>>);

const WRITES: &[Write] = &[
    |mc, old, young| old.cell.set(mc, Some(young)),
    |mc, old, young| _ = old.cell.replace(mc, Some(young)),
    |mc, old, young| old.list.borrow_mut(mc).push(young),
    |mc, old, young| old.list.try_borrow_mut(mc).unwrap().push(young),
    |mc, old, young| _ = old.list.replace(mc, vec![young]),
    |mc, old, young| old.boxed.set(mc, Some(young)),
    |mc, old, young| old.nested.borrow()[0].set(mc, Some(young)),
    |mc, old, young| old.slice.get().unwrap()[299].set(mc, Some(young)),
    |mc, old, young| old.table.add(mc, old, young).unwrap(),
    |mc, old, young| _ = old.table.add_or_update(mc, old, young),
    |mc, old, young| _ = old.table.get_or_insert_with(mc, old, || young),
    |mc, old, young| _ = old.event.add(mc, Delegate::bound(mc, young, |_, _, _| {})),
    |mc, old, young| _ = old.event.add_while(mc, old, closure!(mc, [young], |_, _| {})),
    // The tracer must ignore the borrow flag.
    |mc, old, young| {
        let mut guard = old.list.borrow_mut(mc);
        guard.push(young);
        forget(guard);
    },
];

fn holder(heap: &Heap) -> Root<Holder<'static>> {
    heap.mutate(|mc| {
        let holder = mc.alloc(Holder::default());
        holder.nested.borrow_mut(mc).push(Slot::default());
        holder.slice.set(mc, Some(mc.alloc_slice((0..300).map(|_| Slot::default()))));
        mc.root(holder)
    })
}

#[test]
fn an_old_object_keeps_a_young_child_however_it_was_written() {
    for (index, write) in WRITES.iter().enumerate() {
        for generation in 1..=2 {
            let (heap, ledger) = (verified(), Ledger::default());
            let old = holder(&heap);
            (0..generation).for_each(|_| _ = heap.collect());
            old.with(|mc, old| write(mc, old, chain(mc, &ledger, 2)));
            for collected in [0, 0, 1, 0, 1, 2] {
                heap.collect_generation(collected);
                assert_eq!(ledger.live(), 2, "write {index} to generation {generation}");
            }
            drop(old);
            heap.collect();
            assert_eq!(ledger.live(), 0, "write {index}");
        }
    }
}

#[test]
fn a_pointer_moved_to_a_scanned_object_during_marking_survives() {
    for (index, write) in WRITES.iter().enumerate() {
        at_every_point_of_a_collection(|advance| {
            let (heap, ledger) = (verified(), Ledger::default());
            // One of the two is scanned after the holder, in whichever order roots are taken.
            let source = || heap.mutate(|mc| mc.root(chain(mc, &ledger, 2)));
            let (first, to, second) = (source(), holder(&heap), source());
            age(&heap);
            advance(&heap);
            to.with(|mc, to| {
                let moved = first.get(mc).next.take(mc).unwrap();
                moved.next.set(mc, second.get(mc).next.take(mc));
                write(mc, to, moved);
            });
            finish_in_slices(&heap, 1);
            heap.collect_generation(1);
            assert_eq!(ledger.live(), 4, "write {index}");
        });
    }
}

#[test]
fn a_cell_that_changes_owner_reports_to_the_new_one() {
    let (heap, ledger) = (verified(), Ledger::default());
    let (from, to) = (holder(&heap), holder(&heap));
    age(&heap);
    to.with(|mc, to| to.nested.borrow_mut(mc).append(&mut from.get(mc).nested.borrow_mut(mc)));
    drop(from);
    heap.collect();
    to.with(|mc, to| to.nested.borrow()[1].set(mc, Some(node(mc, &ledger, None))));
    heap.collect_generation(0);
    assert_eq!(ledger.live(), 1);
}

#[test]
fn a_write_to_one_element_does_not_rescan_a_large_slice() {
    let (heap, ledger) = (manual(), Ledger::default());
    let root = heap.mutate(|mc| mc.root(mc.alloc_slice((0..100_000).map(|_| Slot::default()))));
    age(&heap);
    root.with(|mc, slots| slots[54_321].set(mc, Some(node(mc, &ledger, None))));
    assert!(steps(&heap, || _ = heap.collect_generation(0)) < 1000);
    assert_eq!(ledger.live(), 1);
}
