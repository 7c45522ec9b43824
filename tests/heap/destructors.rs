//! Destructors and finalizers that use the heap that is running them.

use std::cell::Cell;
use std::rc::Rc;

use ephemeron::Finalize;
use ephemeron::prelude::*;

use crate::support::*;

#[test]
fn a_destructor_may_drop_a_root_and_collect() {
    let (heap, ledger) = (verified(), Ledger::default());
    heap.mutate(|mc| {
        let (root, heap) = (mc.root(chain(mc, &ledger, 3)), mc.heap());
        mc.alloc(on_drop(move || {
            drop(root);
            heap.collect();
        }));
    });
    heap.collect();
    assert_eq!(ledger.live(), 0);
}

#[test]
fn destructors_that_collect_do_not_nest() {
    let run = || {
        let (heap, ledger) = (manual(), Ledger::default());
        heap.mutate(|mc| {
            (0..2000).fold(None, |previous, _| {
                let (heap, token) = (mc.heap(), ledger.token());
                Some(mc.root(mc.alloc(on_drop(move || {
                    drop((previous, token));
                    heap.collect();
                }))))
            });
        });
        heap.collect();
        assert_eq!(ledger.live(), 0);
    };
    std::thread::Builder::new().stack_size(256 << 10).spawn(run).unwrap().join().unwrap();
}

#[test]
fn a_destructor_may_allocate_beside_objects_that_wait_to_be_dropped() {
    let (heap, ledger) = (verified(), Ledger::default());
    let kept = Rc::new(std::cell::RefCell::new(Vec::new()));
    heap.mutate(|mc| {
        for _ in 0..200 {
            let (heap, ledger, kept) = (mc.heap(), ledger.clone(), kept.clone());
            mc.alloc(on_drop(move || {
                let token = ledger.token();
                let made = heap.try_mutate(|mc| mc.root(mc.alloc(on_drop(|| drop(token)))));
                kept.borrow_mut().push(made.unwrap());
                heap.collect_generation(0);
            }));
        }
    });
    heap.collect();
    assert_eq!(ledger.live(), 200);
    kept.take();
    heap.collect();
    assert_eq!(ledger.live(), 0);
}

#[test]
fn a_destructor_finds_weak_references_to_the_dead_already_cleared() {
    let (heap, ran) = (verified(), Rc::new(Cell::new(false)));
    heap.mutate(|mc| {
        let (table, key) = (mc.alloc(ConditionalWeakTable::<u8, u8>::new()), mc.alloc(0));
        table.add(mc, key, 1).unwrap();
        let (table, handle, ran) = (mc.root(table), mc.weak_root(key), ran.clone());
        let pointer = mc.root(mc.alloc(mc.downgrade(key)));
        mc.alloc(on_drop(move || {
            assert!(handle.upgrade().is_none());
            assert!(pointer.with(|mc, pointer| pointer.upgrade(mc).is_none()));
            assert_eq!(table.with(|mc, table| table.iter(mc).count()), 0);
            ran.set(true);
        }));
    });
    heap.collect();
    assert!(ran.get());
}

#[derive(Trace)]
struct Phoenix<'gc> {
    nest: Gc<'gc, GcCell<'gc, Option<Gc<'gc, Phoenix<'gc>>>>>,
    child: Gc<'gc, Node<'gc>>,
}

impl<'gc> Finalize<'gc> for Phoenix<'gc> {
    fn finalize(this: Gc<'gc, Self>, mc: &Mutation<'gc>) {
        this.nest.set(mc, Some(this));
    }
}

#[test]
fn an_object_stored_by_its_finalizer_stays_valid() {
    at_every_point_of_a_collection(|advance| {
        let (heap, ledger) = (verified(), Ledger::default());
        let nest = heap.mutate(|mc| mc.root(mc.alloc(GcCell::<Option<Gc<Phoenix>>>::default())));
        age(&heap);
        nest.with(|mc, nest| {
            _ = mc.alloc_finalized(Phoenix { nest, child: chain(mc, &ledger, 2) })
        });
        advance(&heap);
        for generation in [0, 0, 1, 2] {
            heap.collect_generation(generation);
            assert_eq!(ledger.live(), 2);
        }
        assert!(nest.with(|mc, nest| nest.take(mc).unwrap().child.token.is_live()));
        heap.collect();
        assert_eq!(ledger.live(), 0, "a finalizer runs once");
    });
}

#[test]
fn pages_that_are_loaded_in_a_later_scope_do_not_pile_up() {
    type Page<'gc> = (Token, GcRefCell<'gc, Vec<u8>>);
    let (heap, ledger) = (Heap::new(), Ledger::default());
    for _ in 0..200 {
        let page: Root<Page<'static>> =
            heap.mutate(|mc| mc.root(mc.alloc((ledger.token(), GcRefCell::new(Vec::new())))));
        page.with(|mc, page| page.1.borrow_mut(mc).reserve(1 << 20));
        assert!(ledger.live() < 30);
    }
}
