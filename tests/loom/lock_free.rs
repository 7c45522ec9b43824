//! `AtomicGc`, and the example's structures on two threads beside a collector.

#[path = "../../examples/lock_free.rs"]
#[allow(dead_code, reason = "its `main` is not needed")]
pub mod example;

use ephemeron::model;
use ephemeron::sync::{AtomicGc, Tagged, prelude::*};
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

/// Catches: `AtomicGc::fetch_or_tag` storing without an exchange.
#[test]
fn a_tag_either_stops_a_racing_exchange_or_lands_on_its_pointer() {
    let seen = outcomes(|heap| {
        let link = heap.mutate(|mc| mc.root(mc.alloc(AtomicGc::<u32>::default())));
        let theirs = link.clone();
        let tagger = spawn(move || theirs.with(|_, link| link.fetch_or_tag(1).tag()));
        let is_linked =
            link.with(|mc, it| it.compare_exchange(mc, None, Some(mc.alloc(7))).is_ok());
        assert_eq!(tagger.join().unwrap(), 0);
        link.with(|_, link| (is_linked, link.load().map(|it| *it), link.load_tagged().tag()))
    });
    assert_eq!(seen, [(false, None, 1), (true, Some(7), 1)]);
}

/// Catches: `AtomicGc::swap_tagged` without its barrier.
#[test]
fn every_tag_keeps_its_young_object_alive_from_an_old_cell() {
    let heap = ephemeron::Heap::new();
    let cell = heap.mutate(|mc| mc.root(mc.alloc(ephemeron::AtomicGc::<u8>::default())));
    for (tag, way) in (0..=Tagged::<u8>::MAX_TAG).flat_map(|tag| (0..3).map(move |it| (tag, it))) {
        (0..2).for_each(|_| _ = heap.collect());
        cell.with(|mc, cell| {
            let (old, new) = (cell.load_tagged(), Tagged::new(Some(mc.alloc(way)), tag));
            match way {
                0 => cell.store_tagged(mc, new),
                1 => assert_eq!(cell.swap_tagged(mc, new), old),
                _ => assert_eq!(cell.compare_exchange_tagged(mc, old, new), Ok(old)),
            }
            assert_eq!(cell.compare_exchange_tagged(mc, new.with_tag(tag ^ 1), old), Err(new));
        });
        heap.collect_generation(0);
        assert_eq!(cell.with(|_, it| (*it.load().unwrap(), it.load_tagged().tag())), (way, tag));
    }
}

#[test]
#[should_panic = "a tag from 0 to 7, and not for 8"]
fn a_tag_that_does_not_fit_is_refused() {
    Tagged::<u8>::new(None, 8);
}
