//! A slow scope holds up collection and nothing else.

use std::sync::{Barrier, Mutex, mpsc};
use std::thread;
use std::time::Duration;

use ephemeron::sync::prelude::*;
use ephemeron::{Collection, HeapBuilder, Pacing};

use crate::{Count, FOREVER, litter, until};

#[test]
fn scopes_run_in_parallel() {
    let (heap, all_inside) = (Heap::shared(), Barrier::new(8));
    let allocate = |mc: &Mutation<'_>| (mc.alloc(0), all_inside.wait()).1;
    thread::scope(|threads| (0..8).for_each(|_| _ = threads.spawn(|| heap.mutate(allocate))));
    assert_eq!(heap.stats().allocated_objects, 8);
}

#[test]
fn a_thread_asleep_in_a_scope_postpones_collection_and_freezes_nobody() {
    let (heap, drops) = (&Heap::shared(), Count::default());
    let ((entered, has_entered), (wake, sleep)) = (mpsc::channel(), mpsc::channel());
    thread::scope(|threads| {
        threads.spawn(move || {
            heap.mutate(|_| entered.send(()).map(|()| sleep.recv_timeout(FOREVER).unwrap()))
        });
        has_entered.recv().unwrap();
        heap.mutate(|mc| _ = mc.alloc(drops.mortal()));
        (0..100).for_each(|_| heap.mutate(litter));
        assert!(heap.stats().stalls > 0);
        assert_eq!(heap.collect(), Collection::Deferred);
        assert_eq!((heap.stats().collections[0], drops.get()), (0, 0));
        wake.send(()).unwrap();
    });
    assert_eq!((heap.stats().objects, drops.get()), (0, 1));
}

#[test]
fn a_scope_can_join_a_thread_that_allocates_and_collects() {
    let heap = Heap::shared();
    let work = || {
        (0..50).for_each(|_| heap.mutate(litter));
        heap.collect()
    };
    heap.mutate(|mc| {
        let kept = mc.alloc(String::from("kept"));
        let outcome = thread::scope(|threads| threads.spawn(work).join().unwrap());
        assert_eq!((outcome, kept.as_str()), (Collection::Deferred, "kept"));
    });
    assert_eq!(heap.stats().objects, 0);
}

/// Each scope stays open until another has opened, or for 20 ms, so the heap empties only if
/// newcomers are held back. The first holds are too short for that, and count as stalls.
#[test]
fn overlapping_scopes_never_starve_collection() {
    let (heap, latest) = (Heap::shared(), Mutex::new(None));
    let keep_watch = |mc: &Mutation<'_>| {
        let (mine, relieved) = mpsc::channel::<()>();
        drop(latest.lock().unwrap().replace(mine));
        litter(mc);
        // Keeps the allocation of the relay modest.
        thread::sleep(Duration::from_millis(1));
        let _ = relieved.recv_timeout(Duration::from_millis(20));
    };
    let relay = || {
        until(|| {
            heap.mutate(keep_watch);
            let stats = heap.stats();
            assert!(stats.total_memory < 256 << 20, "collection is starved");
            stats.collections[0] >= 3 && stats.stalls > 0
        });
    };
    thread::scope(|threads| (0..2).for_each(|_| _ = threads.spawn(relay)));
}

#[test]
fn a_thread_that_collects_without_rest_starves_no_scope() {
    let (heap, scopes) = (Heap::shared(), Count::default());
    thread::scope(|threads| {
        threads.spawn(|| (0..200).for_each(|_| heap.mutate(|_| scopes.bump())));
        until(|| (heap.collect(), scopes.get() == 200).1);
    });
}

#[test]
fn a_thread_that_panics_in_a_scope_leaves_the_heap_collectable() {
    let (heap, drops) = (Heap::shared(), Count::default());
    let fail = |mc: &Mutation<'_>| {
        mc.alloc(drops.mortal());
        panic!("in a scope")
    };
    assert!(thread::scope(|threads| threads.spawn(|| heap.mutate(fail)).join().is_err()));
    assert_eq!((heap.collect(), drops.get()), (Collection::Done, 1));
}

#[test]
fn collect_for_is_not_done_by_a_collection_that_another_thread_began_earlier() {
    let heap = HeapBuilder::new().pacing(Pacing::Manual).build_shared();
    let tab = heap.mutate(|mc| mc.root(mc.alloc(0_u64)));
    let _rows = heap.mutate(|mc| mc.root(mc.alloc_slice((0..50_000_u64).map(|n| mc.alloc(n)))));
    let slice = || heap.collect_for(Duration::ZERO);
    let begin = || [(); 3].map(|()| slice());
    let begun = thread::scope(|threads| threads.spawn(begin).join().unwrap());
    assert_eq!(begun, [Collection::InProgress; 3]);

    let watched = tab.downgrade();
    drop(tab);
    while slice() != Collection::Done {}
    assert!(!watched.is_alive());
}
