//! Collections that run a little at a time.

use std::time::Duration;

use ephemeron::Collection;
use ephemeron::prelude::*;

use crate::ephemerons::filled;
use crate::support::*;

const MANY: u64 = 100_000;
const BUDGET: usize = 500;

/// Runs a full collection in slices, none of which may do much more than its budget.
#[track_caller]
fn assert_sliced(heap: &Heap) {
    let (mut progress, mut work) = (Collection::InProgress, Vec::new());
    while progress != Collection::Done {
        work.push(steps(heap, || progress = heap.collect_slice(2, BUDGET)));
    }
    let most = *work.iter().max().unwrap();
    assert!(work.len() > 20 && most <= 6 * BUDGET as u64, "{most} steps in 1 of {}", work.len());
}

#[test]
fn a_long_slice_is_marked_in_pieces() {
    let heap = manual();
    let _root = heap.mutate(|mc| mc.root(mc.alloc_slice(vec![mc.alloc(0); MANY as usize])));
    assert_sliced(&heap);
}

#[test]
fn a_big_table_is_marked_and_cleared_in_pieces() {
    let heap = manual();
    let (table, keys) = filled(&heap, MANY);
    assert_sliced(&heap);
    drop(keys);
    assert_sliced(&heap);
    assert!(table.with(|mc, table| table.is_empty(mc)));
}

#[test]
fn a_big_listener_list_is_marked_and_cleared_in_pieces() {
    let heap = manual();
    let (event, listeners) = heap.mutate(|mc| {
        let event = mc.alloc(Event::<()>::new());
        let listeners = mc.alloc_slice((0..MANY).map(|number| mc.alloc(number)));
        listeners.iter().for_each(|&listener| _ = event.listen(mc, listener, |_, _, _| {}));
        (mc.root(event), mc.root(listeners))
    });
    assert_sliced(&heap);
    drop(listeners);
    assert_sliced(&heap);
    assert!(event.with(|mc, event| event.is_empty(mc)));
}

#[test]
fn a_run_of_destructors_is_spread_over_slices() {
    let (heap, ledger) = (manual(), Ledger::default());
    heap.mutate(|mc| _ = chain(mc, &ledger, 20_000));
    let mut alive = ledger.live();
    while alive > 0 {
        heap.collect_slice(2, BUDGET);
        assert!(alive - ledger.live() <= 1000);
        alive = ledger.live();
    }
}

#[test]
fn collect_for_makes_progress_with_no_time_and_finishes_with_enough() {
    let (heap, ledger) = (manual(), Ledger::default());
    let _kept = heap.mutate(|mc| mc.root(chain(mc, &ledger, 50_000)));
    heap.mutate(|mc| _ = chain(mc, &ledger, 10));
    let work =
        steps(&heap, || assert_eq!(heap.collect_for(Duration::ZERO), Collection::InProgress));
    assert!((1..10_000).contains(&work));
    assert_eq!(heap.stats().collecting, Some(2));
    heap.mutate(|_| assert_eq!(heap.collect_for(Duration::MAX), Collection::Deferred));
    assert_eq!(heap.collect_for(Duration::MAX), Collection::Done);
    assert_eq!((ledger.live(), heap.stats().collecting), (50_000, None));
}

#[test]
fn a_whole_collection_frees_what_a_sliced_one_had_already_marked() {
    at_every_point_of_a_collection(|advance| {
        let (heap, ledger) = (verified(), Ledger::default());
        let root = heap.mutate(|mc| mc.root(chain(mc, &ledger, 5)));
        advance(&heap);
        drop(root);
        heap.collect();
        assert_eq!(ledger.live(), 0);
    });
}

#[test]
fn automatic_full_collections_come_in_slices() {
    let heap = Heap::new();
    let list = || heap.mutate(|mc| mc.root(mc.alloc_slice((0..1000_u64).map(|n| mc.alloc(n)))));
    let mut lists = Vec::from_iter((0..500).map(|_| list()));
    let whole = steps(&heap, || _ = heap.collect());
    let before = heap.stats().collections[2];
    let most = (0..2000).map(|frame| steps(&heap, || lists[frame % 500] = list())).max().unwrap();
    assert!(heap.stats().collections[2] > before);
    assert!(most < whole / 5, "{most} steps in a frame, of {whole}");
}

/// Each scope takes the blocks with room, and gives them back, while their marks are being reset.
#[test]
fn allocating_between_slices_hides_no_block_from_a_collection() {
    for slices in 1..12 {
        let (heap, ledger) = (verified(), Ledger::default());
        let (node, pair) = heap.mutate(|mc| {
            let pair = mc.alloc((chain(mc, &ledger, 2), [0_u64; 20]));
            (mc.root(chain(mc, &ledger, 2)), mc.root(mc.alloc([pair; 40])))
        });
        age(&heap);
        let allocate = |turn: usize| {
            heap.mutate(|mc| {
                let pair = pair.get(mc)[0];
                match turn % 3 {
                    0 => _ = mc.alloc([pair; 40]),
                    1 => _ = mc.alloc(*pair),
                    _ => _ = chain(mc, &ledger, 1),
                }
            });
        };
        (0..3).for_each(allocate);
        for turn in slices..slices + slices / 3 + 1 {
            assert_eq!(heap.collect_slice(2, 1), Collection::InProgress);
            allocate(turn);
        }
        finish_in_slices(&heap, BUDGET);
        assert!(node.with(|_, node| node.next.get().unwrap().token.is_live()));
        assert!(pair.with(|_, pairs| pairs[0].0.next.get().unwrap().token.is_live()));
    }
}

#[test]
fn a_few_finalizers_run_after_the_slice_that_clears_their_weak_handles() {
    #[derive(Trace)]
    struct Resource(std::rc::Rc<std::cell::Cell<bool>>);
    impl<'gc> ephemeron::Finalize<'gc> for Resource {
        fn finalize(this: Gc<'gc, Self>, _: &Mutation<'gc>) {
            this.0.set(true);
        }
    }
    let (heap, is_finalized) = (manual(), std::rc::Rc::default());
    let resource = Resource(std::rc::Rc::clone(&is_finalized));
    let handle = heap.mutate(|mc| mc.weak_root(mc.alloc_finalized(resource)));
    while handle.is_alive() {
        heap.collect_slice(2, 1);
    }
    assert!(is_finalized.get());
}

#[test]
fn a_long_list_that_moves_to_an_older_owner_between_slices_keeps_its_young_elements() {
    type Holder<'gc> = GcRefCell<'gc, ephemeron::GcVec<'gc, Gc<'gc, Token>>>;
    at_every_point_of_a_collection(|advance| {
        let (heap, ledger) = (verified(), Ledger::default());
        let old: Root<Holder> = heap.mutate(|mc| mc.root(mc.alloc(Holder::default())));
        age(&heap);
        let young: Root<Holder> = heap.mutate(|mc| {
            mc.root(mc.alloc(Holder::new((0..600).map(|_| mc.alloc(ledger.token())).collect())))
        });
        advance(&heap);
        old.with(|mc, old| old.replace(mc, young.get(mc).replace(mc, Default::default())).len());
        finish_in_slices(&heap, BUDGET);
        (0..2).for_each(|_| _ = heap.collect_generation(1));
        assert_eq!(ledger.live(), 600);
    });
}
