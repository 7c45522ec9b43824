//! Handles against collections and the end of the heap.

use ephemeron::sync::Heap;

use crate::tripwire::{Tripwire, mark_up_to};
use crate::{BOTH, Count, Life, outcomes, spawn};

/// Catches: `WeakRoot::upgrade` unlocking between its check and its new root.
#[test]
fn an_upgrade_racing_a_collection_gives_nothing_or_a_live_object() {
    let seen = outcomes(|heap| {
        let life = Life::default();
        let weak = heap.mutate(|mc| mc.weak_root(mc.alloc(life.mortal())));
        let upgrader = spawn(move || weak.upgrade());
        heap.collect();
        let root = upgrader.join().unwrap();
        assert_eq!(life.drops(), u32::from(root.is_none()));
        root.is_some()
    });
    assert_eq!(seen, BOTH);
}

/// Catches: a root made during marking not being shaded.
#[test]
fn a_root_cloned_and_dropped_during_marking_keeps_its_object() {
    let seen = outcomes(|heap| {
        let (life, trips) = (Life::default(), Count::default());
        let (_ballast, weak) = heap.mutate(|mc| {
            let ballast = mc.alloc(Tripwire::new(mc, &trips, mc.alloc(mc.alloc(mc.alloc(0)))));
            (mc.root(ballast), mc.weak_root(mc.alloc(life.mortal())))
        });
        mark_up_to(heap, &trips);
        let cloner = spawn(move || weak.upgrade().as_ref().cloned());
        heap.collect_slice(2, 1);
        heap.collect_slice(2, usize::MAX);
        let clone = cloner.join().unwrap();
        assert_eq!(life.drops(), u32::from(clone.is_none()));
        let was_cloned = clone.map(drop).is_some();
        heap.collect();
        assert_eq!(life.drops(), 1);
        was_cloned
    });
    assert_eq!(seen, BOTH);
}

/// Catches: `State::claim_teardown` ignoring open scopes.
#[test]
fn a_heap_dropped_under_a_late_handle_is_torn_down_once_and_after_its_scope() {
    let seen = outcomes(|_| {
        let (heap, life) = (Heap::shared(), Life::default());
        let (root, watched) = (heap.mutate(|mc| mc.root(mc.alloc(life.mortal()))), life.clone());
        let late = spawn(move || {
            let entered = root.clone().try_with(|_, _| watched.assert_goes_on());
            root.heap().collect();
            entered.is_ok()
        });
        drop(heap);
        let has_entered = late.join().unwrap();
        assert_eq!(life.drops(), 1);
        has_entered
    });
    assert_eq!(seen, BOTH);
}
