//! Ages and counts.

use ephemeron::{Collection, MAX_GENERATION};

use crate::support::*;

#[test]
fn a_survivor_ages_only_in_collections_that_cover_it() {
    let heap = verified();
    let root = heap.mutate(|mc| mc.root(mc.alloc(1)));
    let generation = || root.with(|mc, number| mc.generation_of(number));
    assert_eq!(generation(), 0);
    for (collected, expected) in [(0, 1), (0, 1), (1, 2), (2, 2)] {
        heap.collect_generation(collected);
        assert_eq!(generation(), expected);
    }
}

#[test]
fn garbage_waits_for_a_collection_of_its_generation() {
    let (heap, ledger) = (verified(), Ledger::default());
    let make = || heap.mutate(|mc| mc.root(node(mc, &ledger, None)));
    let old = make();
    heap.collect();
    let middle = make();
    heap.collect();
    drop((old, middle, make()));
    for generation in 0..=MAX_GENERATION {
        heap.collect_generation(generation);
        assert_eq!(ledger.live(), MAX_GENERATION - generation);
    }
}

#[test]
fn a_collection_counts_for_the_younger_generations_too() {
    let heap = manual();
    heap.mutate(|mc| (0..5).for_each(|number| _ = mc.alloc(number)));
    assert_eq!(heap.stats().objects, 5);
    [0, 0, 0, 1, 1, 2].into_iter().for_each(|generation| _ = heap.collect_generation(generation));
    let stats = heap.stats();
    assert_eq!(stats.collections, [6, 3, 1]);
    assert_eq!(stats.pauses.map(|pauses| pauses.count), [3, 2, 1]);
    assert_eq!((stats.objects, stats.allocated_objects), (0, 5));
}

#[test]
fn a_collection_asked_for_in_a_scope_runs_when_the_outermost_ends() {
    let (heap, ledger) = (verified(), Ledger::default());
    heap.mutate(|mc| {
        let unrooted = node(mc, &ledger, None);
        heap.mutate(|_| assert_eq!(heap.collect(), Collection::Deferred));
        assert!(unrooted.token.is_live());
    });
    assert_eq!((ledger.live(), heap.stats().collections), (0, [1, 1, 1]));
}

#[test]
fn a_generation_that_does_not_exist_is_refused() {
    assert!(panic_message(|| manual().collect_generation(3)).contains("no generation 3"));
}
