//! Dropping the heap drops every object once, whenever and wherever it happens.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;

use ephemeron::prelude::*;

use crate::support::*;

#[test]
fn handles_may_go_before_the_heap() {
    let (heap, ledger) = (verified(), Ledger::default());
    let root = heap.mutate(|mc| mc.root(chain(mc, &ledger, 3)));
    drop((root.downgrade(), root, heap));
    assert_eq!(ledger.live(), 0);
}

#[test]
fn handles_may_outlive_the_heap() {
    let (heap, ledger) = (verified(), Ledger::default());
    let (root, guard, pressure) = heap.mutate(|mc| {
        let (head, event) = (chain(mc, &ledger, 3), mc.singleton::<Event<()>>());
        let guard = event.guard(mc, event.listen(mc, head, |_, _, _| {}));
        (mc.root(head), guard, mc.add_memory_pressure(100))
    });
    let weak = root.downgrade();
    drop(heap);
    assert_eq!(ledger.live(), 0);
    for root in [root.clone(), root] {
        assert!(root.try_with(|_, _| ()).is_err());
        assert!(panic_message(|| root.with(|_, _| ())).contains("heap has been dropped"));
        for weak in [root.downgrade(), weak.clone()] {
            assert!(!weak.is_alive() && weak.upgrade().is_none() && weak.with(|_, _| ()).is_none());
        }
        root.heap().collect();
    }
    drop((guard, pressure));
}

#[test]
fn a_root_stored_in_the_heap_or_forgotten_does_not_keep_the_heap() {
    let (heap, ledger) = (verified(), Ledger::default());
    heap.mutate(|mc| {
        let holder = mc.alloc((ledger.token(), RefCell::new(None::<Box<dyn std::any::Any>>)));
        holder.1.replace(Some(Box::new(mc.root(holder))));
    });
    let forgotten = std::mem::ManuallyDrop::new(heap.mutate(|mc| mc.root(node(mc, &ledger, None))));
    heap.collect();
    assert_eq!(ledger.live(), 2);
    drop(heap);
    assert_eq!(ledger.live(), 0);
    drop(std::mem::ManuallyDrop::into_inner(forgotten));
}

#[test]
fn a_heap_and_its_handles_may_be_thread_locals_in_either_order() {
    thread_local! {
        static HEAP: Heap = Heap::new();
        static SHARED: ephemeron::sync::Heap = Heap::shared();
        static LAST_WORDS: RefCell<Option<OnDrop>> = const { RefCell::new(None) };
    }
    for handles_first in [false, true] {
        let witness = Arc::new(());
        let held = witness.clone();
        let thread = std::thread::spawn(move || {
            if handles_first {
                LAST_WORDS.set(None);
            }
            let local = HEAP.with(|heap| heap.mutate(|mc| mc.root(mc.alloc(held.clone()))));
            let shared = SHARED.with(|heap| heap.mutate(|mc| mc.root(mc.alloc(held))));
            LAST_WORDS.set(Some(on_drop(move || {
                _ = (local.try_with(|_, _| ()), shared.try_with(|_, _| ()));
                _ = (local.heap().collect(), shared.heap().collect());
            })));
        });
        thread.join().unwrap();
        assert_eq!(Arc::strong_count(&witness), 1);
    }
}

#[test]
fn a_heap_dropped_inside_a_scope_lasts_until_the_scope_ends() {
    let (heap, ledger) = (verified(), Ledger::default());
    let root = heap.mutate(|mc| mc.root(node(mc, &ledger, None)));
    root.with(|mc, head| {
        drop(heap);
        head.next.set(mc, Some(chain(mc, &ledger, 1000)));
        let _late = (mc.root(head), mc.weak_root(head));
        assert_eq!(ledger.live(), 1001);
        assert!(root.try_with(|_, _| ()).is_err());
    });
    assert_eq!(ledger.live(), 0);
}

#[test]
fn a_destructor_may_drop_the_heap() {
    let (heap, ledger) = (verified(), Ledger::default());
    let reference = heap.downgrade();
    let _kept = reference.try_mutate(|mc| {
        chain(mc, &ledger, 1000);
        mc.alloc(on_drop(|| drop(heap)));
        mc.root(chain(mc, &ledger, 1000))
    });
    reference.collect();
    assert_eq!((reference.is_alive(), ledger.live()), (false, 0));
}

#[test]
fn destructors_run_by_a_dropped_heap_cannot_enter_it() {
    let (heap, outcomes) = (verified(), Rc::new(RefCell::new(Vec::new())));
    heap.mutate(|mc| {
        for _ in 0..2 {
            let (root, outcomes) = (mc.root(mc.alloc(String::new())), outcomes.clone());
            mc.alloc(on_drop(move || {
                root.heap().collect();
                let entered = root.clone().try_with(|_, _| ()).is_ok();
                outcomes.borrow_mut().push(entered || root.downgrade().upgrade().is_some());
            }));
        }
    });
    drop(heap);
    assert_eq!(outcomes.take(), [false, false]);
}

#[test]
fn a_heap_may_be_dropped_in_any_phase_of_a_collection() {
    at_every_point_of_a_collection(|advance| {
        let (heap, ledger) = (verified(), Ledger::default());
        let _table = heap.mutate(|mc| {
            let table = mc.alloc(ConditionalWeakTable::<Node, Gc<Node>>::new());
            let keys = [(); 4].map(|()| node(mc, &ledger, None));
            for (key, value) in [(1, 2), (0, 1), (3, 3)] {
                table.add(mc, keys[key], keys[value]).unwrap();
            }
            mc.alloc(([0_u8; 20_000], ledger.token()));
            mc.root(mc.alloc((table, keys[0], mc.downgrade(keys[3]))))
        });
        advance(&heap);
        heap.mutate(|mc| _ = chain(mc, &ledger, 2));
        drop(heap);
        assert_eq!(ledger.live(), 0);
    });
}
