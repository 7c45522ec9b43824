//! `AtomicGc`, and the example's structures on two threads beside a collector.

#[path = "../../examples/lock_free.rs"]
#[allow(dead_code, reason = "its `main` is not needed")]
pub mod example;

use ephemeron::model;
use ephemeron::sync::{AtomicGc, prelude::*};
use example::{Bag, Queue, Stack};

use crate::{outcomes, spawn};

/// Catches: `AtomicGc::compare_exchange` as a load and then a store.
#[test]
fn racing_pushes_and_pops_lose_no_item_of_a_stack() {
    let report = model::check(|heap| {
        let stack = heap.mutate(|mc| mc.root(mc.alloc(Stack::default())));
        let trade = |stack: &Root<Stack<'static>>, item| {
            stack.with(|mc, stack| (stack.push(mc, item), stack.pop(mc).unwrap()).1)
        };
        let theirs = stack.clone();
        let other = spawn(move || trade(&theirs, 2));
        let popped = (trade(&stack, 1), other.join().unwrap());
        assert_eq!(stack.with(|mc, stack| stack.pop(mc)), None);
        popped
    });
    assert_eq!(report.outcomes(), [(1, 2), (2, 1)]);
    assert!(report.collected_between_steps() > 0);
}

/// Catches: `AtomicGc::compare_exchange` without its barrier.
#[test]
fn racing_pushes_and_pops_lose_no_item_of_a_queue() {
    let young = model::Checker::new().collector(|heap| _ = heap.collect_generation(0));
    let report = young.check(|heap| {
        let queue = heap.mutate(|mc| mc.root(mc.alloc(Queue::new(mc))));
        let theirs = queue.clone();
        let other = spawn(move || theirs.with(|mc, queue| queue.push(mc, 2)));
        let first = queue.with(|mc, queue| (queue.push(mc, 1), queue.pop(mc)).1);
        other.join().unwrap();
        heap.collect_generation(0);
        queue.with(|mc, queue| [first, queue.pop(mc), queue.pop(mc)])
    });
    assert_eq!(report.outcomes(), [[Some(1), Some(2), None], [Some(2), Some(1), None]]);
    assert!(report.collected_between_steps() > 0);
}

/// Catches: `AtomicGc::store_release` with `Relaxed`.
#[test]
fn an_object_is_whole_when_another_thread_loads_its_pointer() {
    let seen = outcomes(|heap| {
        let slot = heap.mutate(|mc| mc.root(mc.alloc(AtomicGc::<u32>::default())));
        let theirs = slot.clone();
        let writer =
            spawn(move || theirs.with(|mc, slot| slot.store_release(mc, Some(mc.alloc(7)))));
        let read = slot.with(|_, slot| slot.load_acquire().map(|number| *number));
        writer.join().unwrap();
        read
    });
    assert_eq!(seen, [None, Some(7)]);
}
