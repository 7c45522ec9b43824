//! Scopes against pauses.

use ephemeron::{Collection, HeapBuilder};

use crate::{BOTH, Life, outcomes, spawn};

/// Catches: `State::can_pause` ignoring open scopes.
#[test]
fn a_collection_never_runs_inside_another_threads_scope() {
    let seen = outcomes(|heap| {
        let life = Life::default();
        let other = heap.downgrade();
        let collector = spawn(move || other.collect());
        heap.mutate(|mc| {
            mc.alloc(life.mortal());
            life.assert_goes_on();
        });
        let was_deferred = collector.join().unwrap() == Collection::Deferred;
        assert_eq!(heap.collect(), Collection::Done);
        assert_eq!(life.drops(), 1);
        was_deferred
    });
    assert_eq!(seen, BOTH);
}

/// Catches: `Gate::resume` not waking the threads that wait to enter.
#[test]
fn a_scope_that_joins_a_collecting_thread_does_not_deadlock() {
    let seen = outcomes(|heap| {
        let life = Life::default();
        heap.mutate(|mc| _ = mc.alloc(life.mortal()));
        let other = heap.downgrade();
        let collector = spawn(move || {
            let collection = other.collect();
            other.try_mutate(|_| collection == Collection::Deferred).unwrap()
        });
        let was_deferred = heap.mutate(|_| collector.join().unwrap());
        assert_eq!(life.drops(), 1, "a deferred collection runs when the last scope ends");
        was_deferred
    });
    assert_eq!(seen, BOTH);
}

/// Catches: `Gate::remove_helper` not waking the thread.
#[test]
fn a_background_collector_ends_whenever_it_is_dismissed() {
    let seen = outcomes(|_| {
        let (heap, life) = (HeapBuilder::new().build_shared(), Life::default());
        let collector = heap.collect_in_background().unwrap();
        heap.mutate(|mc| {
            mc.alloc(life.mortal());
            mc.alloc_str(&"x".repeat(400 << 10));
            life.assert_goes_on();
        });
        drop(collector);
        let ran_in_background = life.drops() == 1;
        heap.mutate(|_| ());
        assert_eq!(life.drops(), 1, "the pause that was due ran on one thread or the other");
        ran_in_background
    });
    assert_eq!(seen, BOTH);
}
