//! Roots, weak references and casts.

use ephemeron::prelude::*;

use crate::support::*;

#[test]
fn a_handle_is_refused_by_another_heap() {
    let (ours, theirs) = (manual(), manual());
    let root = ours.mutate(|mc| mc.root(mc.alloc(1)));
    let _same_slot = theirs.mutate(|mc| mc.root(mc.alloc("other")));
    let weak = root.downgrade();
    assert!(panic_message(|| theirs.mutate(|mc| *root.get(mc))).contains("another heap"));
    assert!(panic_message(|| theirs.mutate(|mc| weak.get(mc).is_some())).contains("another heap"));
    assert_eq!(root.with(|_, number| *number), 1);
}

#[test]
fn a_cleared_handle_never_finds_a_newer_object() {
    let heap = manual();
    let weak = heap.mutate(|mc| mc.weak_root(mc.alloc(1)));
    heap.collect();
    let _newer = heap.mutate(|mc| Vec::from_iter((0..2000).map(|n| mc.weak_root(mc.alloc(n)))));
    assert!(weak.upgrade().is_none() && weak.clone().upgrade().is_none());
}

#[test]
fn a_cast_to_another_type_fails() {
    manual().mutate(|mc| {
        let any = Gc::erase(mc.alloc(mc.alloc(1_u32)));
        assert!(any.downcast::<Gc<String>>(mc).is_err() && any.downcast::<u32>(mc).is_err());
        assert_eq!(**any.downcast::<Gc<u32>>(mc).unwrap(), 1);

        let general: fn(&'static ()) = |_| {};
        let any = Gc::erase(mc.alloc(ephemeron::Leaf(general)));
        assert!(any.downcast::<ephemeron::Leaf<for<'a> fn(&'a ())>>(mc).is_err());
    });
}

#[test]
fn a_root_made_or_cloned_during_marking_keeps_its_object() {
    at_every_point_of_a_collection(|advance| {
        let (heap, ledger) = (verified(), Ledger::default());
        let (parent, original) =
            heap.mutate(|mc| (mc.root(chain(mc, &ledger, 3)), mc.root(chain(mc, &ledger, 2))));
        age(&heap);
        advance(&heap);
        let _taken = parent.with(|mc, parent| mc.root(parent.next.take(mc).unwrap()));
        let _new = heap.mutate(|mc| mc.root(chain(mc, &ledger, 2)));
        let _clone = original.clone();
        drop(original);
        finish_in_slices(&heap, 1);
        assert_eq!(ledger.live(), 7);
    });
}

#[test]
fn an_upgrade_that_races_the_end_of_marking_gives_nothing_or_a_whole_object() {
    let mut outcomes = [0; 2];
    for through_handle in [false, true] {
        at_every_point_of_a_collection(|advance| {
            let (heap, ledger) = (verified(), Ledger::default());
            let (handle, pointer) = heap.mutate(|mc| {
                let target = chain(mc, &ledger, 3);
                (mc.weak_root(target), mc.root(mc.alloc(mc.downgrade(target))))
            });
            advance(&heap);
            let upgraded = if through_handle {
                handle.upgrade()
            } else {
                pointer.with(|mc, pointer| pointer.upgrade(mc).map(|target| mc.root(target)))
            };
            finish_in_slices(&heap, 1);
            assert_eq!(ledger.live(), if upgraded.is_some() { 3 } else { 0 });
            assert_eq!(handle.is_alive(), upgraded.is_some());
            outcomes[usize::from(upgraded.is_some())] += 1;
        });
    }
    assert!(outcomes[0] > 2 && outcomes[1] > 2, "both sides of the race: {outcomes:?}");
}

#[test]
fn a_weak_handle_that_has_found_its_object_asks_again_after_a_collection() {
    let heap = crate::support::verified();
    let root = heap.mutate(|mc| mc.root(mc.alloc(7_u64)));
    let weak = root.downgrade();
    assert_eq!(weak.with(|_, number| *number), Some(7));
    drop(root);
    heap.collect();
    assert_eq!(weak.with(|_, number| *number), None);
}

#[test]
fn finalizers_that_wait_keep_their_objects_through_later_collections() {
    use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

    #[derive(Trace)]
    struct Document<'gc>(Gc<'gc, u64>);

    impl<'gc> ephemeron::Finalize<'gc> for Document<'gc> {
        fn finalize(this: Gc<'gc, Self>, mc: &Mutation<'gc>) {
            mc.singleton::<AtomicU64>().fetch_add(*this.0, Relaxed);
        }
    }

    let heap = ephemeron::HeapBuilder::new().defer_finalizers(true).verify(true).build();
    for generation in [0, 0, 1, 2, 2] {
        heap.mutate(|mc| (0..300).for_each(|_| _ = mc.alloc_finalized(Document(mc.alloc(1)))));
        heap.collect_generation(generation);
    }
    assert_eq!(heap.stats().objects, 3000);
    heap.run_finalizers();
    let sum = heap.mutate(|mc| mc.singleton::<AtomicU64>().load(Relaxed));
    assert_eq!(sum, 1500);
}
