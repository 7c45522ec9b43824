//! A JavaScript exception or a panic leaves Rust's frames without running their destructors. The heap
//! goes on collecting, and never frees or drops what is still in use.

#![cfg(target_family = "wasm")]

use std::cell::Cell;
use std::hint::black_box;
use std::rc::Rc;

use ephemeron::prelude::*;
use ephemeron::{GcVec, HeapBuilder};
use wasm_bindgen::prelude::*;
use wasm_bindgen::throw_val;
use wasm_bindgen_test::wasm_bindgen_test;

#[wasm_bindgen]
extern "C" {
    #[wasm_bindgen(catch, js_namespace = Reflect)]
    fn apply(code: &mut dyn FnMut(), this: &JsValue, args: Vec<JsValue>) -> Result<(), JsValue>;
}

/// Has JavaScript call `code` and catch what it throws. Then reuses the stack that it left.
fn throws(mut code: impl FnMut()) {
    assert_eq!(apply(&mut code, &JsValue::NULL, Vec::new()), Err("thrown".into()));
    black_box(&mut [0xA5_u8; 1 << 16]);
}

fn throw() {
    throw_val("thrown".into());
}

fn verified_heap() -> Heap {
    HeapBuilder::new().verify(true).build()
}

/// Collects, and overwrites whatever that freed.
fn reuse_memory(heap: &Heap) -> Collection {
    let outcome = heap.collect();
    heap.mutate(|mc| (0..10_000).for_each(|_| _ = black_box(mc.alloc(u64::MAX))));
    outcome
}

#[derive(Trace)]
struct CountsDrops {
    drops: Rc<Cell<u32>>,
    throws: bool,
}

impl Drop for CountsDrops {
    fn drop(&mut self) {
        self.drops.update(|drops| drops + 1);
        if self.throws {
            throw();
        }
    }
}

#[wasm_bindgen_test]
fn a_scope_that_is_thrown_out_of_ends_and_its_garbage_is_freed() {
    let (heap, drops) = (verified_heap(), Rc::new(Cell::new(0)));
    let kept = heap.mutate(|mc| mc.root(mc.alloc(7_u64)));
    throws(|| {
        heap.mutate(|mc| {
            mc.alloc(CountsDrops { drops: drops.clone(), throws: false });
            mc.after_scope(|| unreachable!("the scope did not return"));
            heap.mutate(|_| throw());
        });
    });
    assert_eq!((reuse_memory(&heap), drops.get()), (Collection::Done, 1));
    assert_eq!(kept.with(|_, kept| *kept), 7);
}

#[wasm_bindgen_test]
fn a_panic_ends_its_scope_too() {
    let heap = verified_heap();
    for _ in 0..3 {
        let mut panics = || heap.mutate(|mc| assert_eq!(*mc.alloc(1), 2));
        assert!(apply(&mut panics, &JsValue::NULL, Vec::new()).is_err());
        assert_eq!((heap.collect(), heap.stats().objects), (Collection::Done, 0));
    }
}

#[wasm_bindgen_test]
fn a_scope_stays_open_when_only_one_inside_it_is_thrown_out_of() {
    let heap = verified_heap();
    heap.mutate(|mc| {
        let number = mc.alloc(7_u64);
        throws(|| heap.mutate(|_| throw()));
        assert_eq!((reuse_memory(&heap), *number), (Collection::Deferred, 7));
    });
    assert_eq!(heap.stats().objects, 0);
}

#[wasm_bindgen_test]
fn a_handlers_exception_that_is_caught_in_the_scope_costs_nothing() {
    let heap = verified_heap();
    let (event, total): (Root<Event<u32>>, _) = heap.mutate(|mc| {
        let (event, total) = (mc.alloc(Event::<u32>::new()), mc.alloc(Cell::new(0)));
        event.listen(mc, total, |total, _, &n| if n == 0 { throw() } else { total.set(n) });
        throws(|| event.raise_from(mc, mc.alloc(1_u64), &0));
        (mc.root(event), mc.root(total))
    });
    assert_eq!(reuse_memory(&heap), Collection::Done);
    event.with(|mc, event| event.raise(mc, &5));
    assert_eq!(total.with(|_, total| total.get()), 5);
    drop(total);
    heap.collect();
    assert!(event.with(|mc, event| event.is_empty(mc)));
}

/// A value with no destructor cannot be left in a state that is unsafe to trace.
#[wasm_bindgen_test]
fn a_write_whose_guard_is_never_dropped_keeps_what_it_stored() {
    let heap = verified_heap();
    let cell: Root<GcRefCell<Option<Gc<u64>>>> =
        heap.mutate(|mc| mc.root(mc.alloc(GcRefCell::new(None::<Gc<u64>>))));
    heap.collect();
    let stored = cell.with(|mc, cell| {
        let value = mc.alloc(7_u64);
        throws(|| {
            let mut held = cell.borrow_mut(mc);
            *held = Some(value);
            throw();
        });
        mc.weak_root(value)
    });
    heap.collect_generation(0);
    reuse_memory(&heap);
    assert_eq!(stored.with(|_, value| *value), Some(7));
}

#[wasm_bindgen_test]
fn a_slice_that_was_never_finished_is_never_dropped() {
    let (heap, drops) = (verified_heap(), Rc::new(Cell::new(0)));
    let item = |index| {
        if index == 3 {
            throw();
        }
        CountsDrops { drops: drops.clone(), throws: false }
    };
    heap.mutate(|mc| throws(|| _ = mc.alloc_slice((0..8).map(item))));
    heap.collect();
    assert_eq!((heap.stats().objects, drops.get()), (0, 0));
}

#[wasm_bindgen_test]
fn a_destructor_that_throws_never_runs_again_and_does_not_stop_the_others() {
    let (heap, drops) = (verified_heap(), Rc::new(Cell::new(0)));
    let garbage =
        |throws| heap.mutate(|mc| _ = mc.alloc(CountsDrops { drops: drops.clone(), throws }));
    let kept = heap.mutate(|mc| mc.root(mc.alloc(7_u64)));
    [true, false, true].into_iter().for_each(garbage);
    throws(|| _ = heap.collect());
    assert_eq!(drops.get(), 3);
    garbage(false);
    assert_eq!((reuse_memory(&heap), drops.get()), (Collection::Done, 4));
    assert_eq!(kept.with(|_, kept| *kept), 7);
}

/// Sorting copies an item over another, and relies on a destructor to undo that if it is interrupted.
#[wasm_bindgen_test]
fn items_that_an_interrupted_sort_has_duplicated_are_not_dropped_twice() {
    use ephemeron::reactive::Property;
    use std::cell::RefCell;
    type Items = Vec<(u8, Rc<()>)>;

    fn third_throws() -> impl FnMut(&(u8, Rc<()>), &(u8, Rc<()>)) -> std::cmp::Ordering {
        let mut calls = 0;
        move |a, b| {
            calls += 1;
            if calls == 3 {
                throw();
            }
            a.0.cmp(&b.0)
        }
    }

    let sorts: [fn(&Mutation<'_>, Items); 4] = [
        |mc, items| mc.alloc(GcVec::from(items)).sort_by(mc, third_throws()),
        |mc, items| mc.alloc(GcRefCell::new(items)).borrow_mut(mc).sort_by(third_throws()),
        |mc, items| mc.alloc(RefCell::new(items)).borrow_mut().sort_by(third_throws()),
        |mc, items| Property::new(mc, items).update(mc, |items| items.sort_by(third_throws())),
    ];
    for sort in sorts {
        let (heap, items) = (verified_heap(), Vec::from([1, 2, 0].map(|key| (key, Rc::new(())))));
        // Spare counts, so that a second drop shows without freeing anything.
        let spares = [items.clone(), items.clone()];
        let mut items = Some(items);
        throws(|| heap.mutate(|mc| sort(mc, items.take().unwrap())));
        assert_eq!(reuse_memory(&heap), Collection::Done);
        assert!(spares[0].iter().all(|(_, count)| Rc::strong_count(count) >= 2));
    }
}
