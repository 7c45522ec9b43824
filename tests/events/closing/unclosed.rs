//! A clean-up runs exactly once, also for an owner that nobody closes.

use std::cell::Cell;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use ephemeron::prelude::*;
use ephemeron::{Finalize, HeapBuilder, Leaf, Pacing, adopt, close, is_closed, on_close};

use crate::support::*;

fn cleaned(heap: &Heap, name: char) -> Root<Listener> {
    let root = listener(heap, name);
    root.with(|mc, owner| {
        on_close(mc, owner, |owner, mc| {
            assert!(is_closed(mc, owner));
            log(owner.0);
        });
    });
    root
}

#[test]
fn a_clean_up_runs_once_however_its_owner_ends() {
    let endings: [fn(&Heap, Root<Listener>); 5] = [
        |_, owner| owner.with(|mc, owner| close(mc, owner)),
        |heap, owner| _ = (drop(owner), heap.collect()),
        |heap, owner| _ = (drop(owner), heap.collect_generation(0)),
        |heap, owner| {
            drop(owner);
            while heap.collect_slice(2, 1) != Collection::Done {}
        },
        |heap, owner| {
            _ = (heap.collect(), heap.collect());
            assert_eq!(logged(), "", "the owner is alive");
            _ = (drop(owner), heap.collect());
        },
    ];
    for (way, end) in endings.into_iter().enumerate() {
        let heap = verified();
        end(&heap, cleaned(&heap, 'a'));
        assert_eq!(logged(), "a", "way {way}");
        heap.collect();
        drop(heap);
        assert_eq!(logged(), "", "way {way}");
    }
}

#[test]
fn one_collection_frees_a_dead_owner_and_what_its_clean_up_captured() {
    let (heap, count) = (verified(), Rc::new(()));
    heap.mutate(|mc| {
        let held = count.clone();
        on_close(mc, mc.alloc(Leaf(count.clone())), move |_, _| drop(held));
    });
    heap.collect();
    assert_eq!((Rc::strong_count(&count), heap.stats().objects), (1, 0));
}

#[test]
fn dropped_owners_are_cleaned_up_without_a_call_to_collect() {
    let (heap, runs) = (Heap::new(), Rc::new(Cell::new(0)));
    for made in 1..=50_000 {
        let counter = runs.clone();
        heap.mutate(|mc| on_close(mc, mc.alloc(made), move |_, _| counter.set(counter.get() + 1)));
        assert!(made - runs.get() < 10_000);
    }
    drop(heap);
    assert_eq!(runs.get(), 50_000);
}

#[test]
fn a_dead_parent_follows_its_dead_children_and_leaves_a_live_one_open() {
    for order in [[0, 1, 2], [2, 1, 0], [1, 0, 2]] {
        let heap = verified();
        let (top, live) = (listener(&heap, 't'), cleaned(&heap, 'l'));
        let mut dead = order.map(|depth| (depth, cleaned(&heap, ['0', '1', '2'][depth])));
        dead.sort_by_key(|(depth, _)| *depth);
        heap.mutate(|mc| {
            let [first, second, third] = dead.each_ref().map(|(_, root)| root.get(mc));
            let plain = mc.alloc(Listener('p'));
            let line = [top.get(mc), first, plain, second, third, live.get(mc)];
            line.windows(2).for_each(|pair| adopt(mc, pair[0], pair[1]));
        });
        drop(dead);
        heap.collect();
        assert_eq!(logged(), "210");
        top.with(|mc, top| close(mc, top));
        assert_eq!(logged(), "l");
    }
}

#[test]
fn a_long_line_of_dead_owners_is_closed_in_linear_work() {
    for is_top_first in [false, true] {
        let steps = |count| {
            let heap: Heap = HeapBuilder::new().pacing(Pacing::Manual).build();
            heap.mutate(|mc| {
                let mut line = Vec::from_iter((0..count).map(|_| mc.alloc(Listener('a'))));
                line.iter().for_each(|&owner| on_close(mc, owner, |owner, _| log(owner.0)));
                if !is_top_first {
                    line.reverse();
                }
                // The last adopts the first, so the line is also a cycle.
                (0..count).for_each(|at| adopt(mc, line[at], line[(at + 1) % count]));
            });
            heap.collect();
            assert_eq!(logged().len(), count);
            heap.stats().entry_steps
        };
        let (few, many) = (steps(500), steps(5_000));
        assert!(many < 15 * few, "{few} steps, then {many}");
    }
}

#[test]
fn an_owner_keeps_its_own_finalizer_and_suppressing_that_leaves_the_clean_up() {
    #[derive(Trace)]
    struct View;
    impl<'gc> Finalize<'gc> for View {
        fn finalize(_: Gc<'gc, Self>, _: &Mutation<'gc>) {
            log('f');
        }
    }
    for (suppresses, expected) in [(false, "cf"), (true, "c")] {
        let heap = verified();
        heap.mutate(|mc| {
            let view = mc.alloc_finalized(View);
            on_close(mc, view, |_, _| log('c'));
            if suppresses {
                mc.suppress_finalize(view);
            }
        });
        heap.collect();
        let mut ran = logged().into_bytes();
        ran.sort_unstable();
        assert_eq!(ran, expected.as_bytes());
    }
}

#[test]
fn dropping_the_heap_cleans_up_children_first_and_then_what_clean_ups_made() {
    let heap = verified();
    let [child, parent, other] = ['c', 'p', 'o'].map(|name| cleaned(&heap, name));
    heap.mutate(|mc| {
        adopt(mc, parent.get(mc), child.get(mc));
        on_close(mc, other.get(mc), |_, mc| on_close(mc, mc.alloc(0), |_, _| log('n')));
    });
    drop(heap);
    assert_eq!(logged(), "ocpn");
}

#[test]
fn dropping_the_heap_runs_a_clean_up_that_was_waiting_for_its_turn() {
    let heap: Heap = HeapBuilder::new().defer_finalizers(true).build();
    drop(cleaned(&heap, 'a'));
    heap.collect();
    assert_eq!(logged(), "");
    drop(heap);
    assert_eq!(logged(), "a");
}

#[test]
fn a_heap_that_is_dropped_inside_its_own_scope_cleans_up() {
    let heap = verified();
    cleaned(&heap, 'a').with(move |_, _| drop(heap));
    assert_eq!(logged(), "a");
}

#[test]
fn a_panicking_clean_up_stops_neither_the_others_nor_the_heap() {
    for drops_heap in [false, true] {
        let heap = verified();
        let owners = ['a', 'a', 'a'].map(|name| cleaned(&heap, name));
        owners[1].with(|mc, owner| on_close(mc, owner, |_, _| panic!("no disk")));
        drop(owners);
        let message = match drops_heap {
            true => panic_message(|| drop(heap)),
            false => panic_message(|| heap.collect()),
        };
        assert_eq!((message.as_str(), logged().as_str()), ("no disk", "aaa"));
    }
}

#[test]
fn owners_that_threads_close_or_drop_are_each_cleaned_up_once() {
    let (heap, runs) = (Heap::shared(), Arc::new(AtomicU32::new(0)));
    let make = |index: u32| {
        let runs = runs.clone();
        heap.mutate(|mc| {
            let owner = mc.alloc(index);
            on_close(mc, owner, move |_, _| _ = runs.fetch_add(1, Relaxed));
            if index.is_multiple_of(3) {
                close(mc, owner);
            }
        });
    };
    std::thread::scope(|scope| _ = [(); 2].map(|()| scope.spawn(|| (0..5_000).for_each(make))));
    drop(heap);
    assert_eq!(runs.load(Relaxed), 10_000);
}

#[test]
fn a_dead_child_with_no_clean_up_of_its_own_is_closed_with_its_dead_parent() {
    let heap = verified();
    heap.mutate(|mc| {
        let parent = mc.alloc(mc.alloc(Listener('c')));
        adopt(mc, parent, *parent);
        on_close(mc, parent, |child, mc| log(if is_closed(mc, *child) { 'c' } else { 'o' }));
    });
    heap.collect();
    assert_eq!(logged(), "c");
}

#[test]
fn a_child_that_its_finalizer_saved_for_reuse_stays_open_when_a_parent_dies() {
    #[derive(Trace)]
    struct Pooled(#[trace(skip)] Rc<Cell<Option<Root<Pooled>>>>);
    impl<'gc> Finalize<'gc> for Pooled {
        fn finalize(this: Gc<'gc, Self>, mc: &Mutation<'gc>) {
            this.0.set(Some(mc.root(this)));
        }
    }
    for is_adopted_again in [false, true] {
        let (heap, pool) = (verified(), Rc::new(Cell::new(None)));
        let parent = cleaned(&heap, 'p');
        parent.with(|mc, parent| adopt(mc, parent, mc.alloc_finalized(Pooled(pool.clone()))));
        heap.collect();
        let child = pool.take().unwrap();
        child.with(|mc, child| match is_adopted_again {
            true => adopt(mc, parent.get(mc), child),
            false => on_close(mc, child, |_, _| {}),
        });
        drop(parent);
        heap.collect();
        assert_eq!((logged().as_str(), child.with(is_closed)), ("p", false));
    }
}
